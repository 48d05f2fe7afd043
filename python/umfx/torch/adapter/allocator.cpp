// PyTorch's allocator interface over the devices, and the functions that Python calls.
#include "device.hpp"

#include <c10/core/impl/GPUTrace.h>
#include <pthread.h>

namespace umf::torch {
namespace {

using c10::CachingAllocator::Stat;
using c10::cuda::CUDAStream;

void free_block(void* pointer);

// PyTorch's own allocator stays behind this one. It serves the pools that have an allocator of the
// user's, and keeps the settings and annotations that are no device's.
class Allocator final : public caching::CUDAAllocator {
public:
    explicit Allocator(CUDAAllocator& native) : native_(native) {}

    std::string name() override { return "umfx"; }
    bool initialized() override { return initialized_; }
    void init(int device_count) override {
        native_.init(device_count);
        while (std::ssize(devices_) < device_count) {
            devices_.emplace_back(static_cast<DeviceIndex>(devices_.size()));
        }
        initialized_ = true;
    }
    std::deque<Device>& devices() { return devices_; }
    // The driver is of no use in the child of a process that has started it.
    void note_fork() { inherited_ = initialized_; }

    c10::DataPtr allocate(size_t size) override {
        const DeviceIndex index = c10::cuda::current_device();
        void* pointer = take(index, size, c10::cuda::getCurrentCUDAStream(index));
        return pointer != nullptr || size == 0 ? owner_of(pointer, index) : native_.allocate(size);
    }
    void* raw_alloc(size_t size) override {
        return raw_alloc_with_stream(size, c10::cuda::getCurrentCUDAStream());
    }
    void* raw_alloc_with_stream(size_t size, cudaStream_t handle) override {
        const CUDAStream current = c10::cuda::getCurrentCUDAStream();
        const DeviceIndex index = current.device_index();
        void* pointer =
            take(index, size,
                 current == handle ? current : c10::cuda::getStreamFromExternal(handle, index));
        return pointer != nullptr ? pointer : native_.raw_alloc_with_stream(size, handle);
    }
    c10::DeleterFnPtr raw_deleter() const override { return free_block; }
    void raw_delete(void* pointer) override {
        if (pointer == nullptr || inherited_) {
            return;
        }
        if (Device* home = home_of(pointer); home == nullptr || !home->free(pointer)) {
            native_.raw_delete(pointer);
        } else if (const auto* sanitizer = c10::impl::GPUTrace::get_trace()) {
            (*sanitizer)->trace_gpu_memory_deallocation(c10::kCUDA, number_of(pointer));
        }
    }
    void recordStream(const c10::DataPtr& data, CUDAStream stream) override {
        if (data.get_deleter() != free_block) {
            native_.recordStream(data, stream);
        } else if (Device* home = home_of(data.get())) {
            home->record_stream(data.get(), stream, stream.device_index());
        }
    }
    void* getBaseAllocation(void* pointer, size_t* size) override {
        Device* home = home_of(pointer);
        if (home == nullptr) {
            return native_.getBaseAllocation(pointer, size);
        }
        if (size != nullptr) {
            *size = home->size_of(pointer);
        }
        return pointer;
    }
    void copy_data(void* to, const void* from, size_t size) const override {
        native_.copy_data(to, from, size);
    }
    void enable(bool value) override { native_.enable(value); }
    bool isEnabled() const override { return native_.isEnabled(); }

    // Limits.
    void emptyCache(MempoolId_t id) override {
        native_.emptyCache(id);
        for (Device& one : devices_) {
            one.empty_cache();
        }
    }
    double getMemoryFraction(DeviceIndex index) override { return device(index).fraction(); }
    void setMemoryFraction(double fraction, DeviceIndex index) override {
        native_.setMemoryFraction(fraction, index);
        device(index).set_fraction(fraction);
    }
    void cacheInfo(DeviceIndex index, size_t* largest) override {
        *largest = std::max(*largest, device(index).largest_available());
    }
    void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
        native_.attachOutOfMemoryObserver(observer);
        const std::lock_guard lock(mutex_);
        observers_.push_back(std::move(observer));
    }

    // Private pools.
    void createOrIncrefPool(DeviceIndex index, MempoolId_t id, CustomAllocator custom) override {
        if (custom != nullptr || device(index).is_custom(id)) {
            native_.createOrIncrefPool(index, id, custom);
            device(index).add_custom(id);
        } else {
            device(index).retain(id);
        }
    }
    void beginAllocateToPool(DeviceIndex index, MempoolId_t id, Device::Filter filter) override {
        device(index).begin_redirect(id, filter);
        device(index).is_custom(id) ? native_.beginAllocateToPool(index, id, filter)
                                    : device(index).retain(id);
    }
    void endAllocateToPool(DeviceIndex index, MempoolId_t id) override {
        device(index).end_redirect(id);
        if (device(index).is_custom(id)) {
            native_.endAllocateToPool(index, id);
        }
    }
    void releasePool(DeviceIndex index, MempoolId_t id) override {
        if (!device(index).is_custom(id)) {
            return device(index).release(id);
        }
        if (native_.getPoolUseCount(index, id) == 1) {
            device(index).remove_custom(id);
        }
        native_.releasePool(index, id);
    }
    int getPoolUseCount(DeviceIndex index, MempoolId_t id) override {
        return device(index).is_custom(id) ? native_.getPoolUseCount(index, id)
                                           : device(index).use_count(id);
    }
#if TORCH_VERSION_MINOR >= 11
    void setUseOnOOM(DeviceIndex index, MempoolId_t id, bool lends) override {
#else
    void setUseOnOOM(DeviceIndex index, MempoolId_t id) override {
        const bool lends = true;
#endif
        device(index).lend_when_full(id, lends && !device(index).is_custom(id));
    }
    // It guards against a fragmentation of whole segments, which a private heap does not have.
    void setNoSplit(DeviceIndex index, MempoolId_t id) override {
        if (device(index).is_custom(id)) {
            native_.setNoSplit(index, id);
        }
    }
    bool checkPoolLiveAllocations(DeviceIndex index, MempoolId_t id,
                                  const std::unordered_set<void*>& expected) override {
        if (device(index).is_custom(id)) {
            return native_.checkPoolLiveAllocations(index, id, expected);
        }
        const auto live = device(index).checkpoint(id);
        return live->blocks.size() == expected.size() &&
               std::all_of(expected.begin(), expected.end(),
                           [&](void* pointer) { return live->blocks.count(pointer) != 0; });
    }
    std::shared_ptr<caching::AllocatorState> getCheckpointState(DeviceIndex index,
                                                                MempoolId_t id) override {
        return device(index).is_custom(id) ? native_.getCheckpointState(index, id)
                                           : device(index).checkpoint(id);
    }
    caching::CheckpointDelta
    setCheckpointPoolState(DeviceIndex index,
                           std::shared_ptr<caching::AllocatorState> state) override {
        const auto* wanted = dynamic_cast<const Checkpoint*>(state.get());
        if (wanted == nullptr) {
            return native_.setCheckpointPoolState(index, state);
        }
        caching::CheckpointDelta delta;
        delta.ptrs_freed = device(index).restore(*wanted);
        for (const auto& [pointer, block] : wanted->blocks) {
            delta.dataptrs_allocd.push_back(owner_of(pointer, index));
        }
        return delta;
    }

    // Other GPUs and processes.
    void enablePeerAccess(DeviceIndex user, DeviceIndex home) override {
        native_.enablePeerAccess(user, home);
        device(home).allow_access(user);
    }
    // Only the peer call copies mapped memory between GPUs that can't reach each other's.
    cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                            cudaStream_t stream, bool /*peer_access*/) override {
        return to_device == from_device
                   ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream)
                   : cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
    }
    // Our blocks don't come here from Python; see _multiprocessing.py.
    caching::ShareableHandle shareIpcHandle(void* pointer) override {
        TORCH_CHECK(home_of(pointer) == nullptr,
                    "share this block with umfxIPCHandOver(), or through torch.multiprocessing");
        return native_.shareIpcHandle(pointer);
    }
    std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
        return native_.getIpcDevPtr(std::move(handle));
    }

    // Figures.
    caching::DeviceStats getDeviceStats(DeviceIndex index) override {
        caching::DeviceStats stats = native_.getDeviceStats(index);
        device(index).add_statistics(stats);
        return stats;
    }
    void resetAccumulatedStats(DeviceIndex index) override {
        native_.resetAccumulatedStats(index);
        device(index).for_each_figure(&Stat::reset_accumulated);
        device(index).reset_counts();
    }
    void resetPeakStats(DeviceIndex index) override {
        native_.resetPeakStats(index);
        device(index).for_each_figure(&Stat::reset_peak);
    }
    std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(DeviceIndex index) override {
        return native_.getExpandableSegmentSizes(index);
    }

    // History.
#if TORCH_VERSION_MINOR >= 11
    caching::SnapshotInfo snapshot(MempoolId_t id, bool with_traces) override {
        return with_ours(native_.snapshot(id, with_traces), id, with_traces);
    }
    void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most,
                       RecordContext when, bool clear,
                       const std::vector<std::string>& skipped) override {
        native_.recordHistory(enabled, gather, most, when, clear, skipped);
        History::Settings settings{enabled, gather, most, when, clear, {}};
        for (const std::string& action : skipped) {
            settings.skipped.set(c10::CachingDeviceAllocator::parseTraceEntryAction(action));
        }
        record_history(settings);
    }
#else
    caching::SnapshotInfo snapshot(MempoolId_t id) override {
        return with_ours(native_.snapshot(id), id, true);
    }
    void recordHistory(bool enabled, caching::CreateContextFn gather, size_t most,
                       RecordContext when, bool clear) override {
        native_.recordHistory(enabled, gather, most, when, clear);
        record_history({enabled, gather, most, when, clear, {}});
    }
#endif
    bool isHistoryEnabled() override {
        return native_.isHistoryEnabled();
    }
    void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& pairs) override {
        native_.recordAnnotation(pairs);
    }
    void pushCompileContext(std::string& label) override {
        History::labels().compilations.push_back(label);
    }
    void popCompileContext() override {
        if (auto& compilations = History::labels().compilations; !compilations.empty()) {
            compilations.pop_back();
        }
    }
    void setUserMetadata(const std::string& text) override {
        History::labels().metadata = text;
    }
    std::string getUserMetadata() override {
        return History::labels().metadata;
    }
    void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
        native_.attachAllocatorTraceTracker(tracker);
        for (Device& one : devices_) {
            one.attach(tracker);
        }
    }

#if TORCH_VERSION_MINOR >= 12
    void attachOomRejectionObserver(caching::OomRejectionObserver observer) override {
        native_.attachOomRejectionObserver(std::move(observer));
    }
#endif
#if TORCH_VERSION_MINOR >= 13
    void markCaptureBegin(DeviceIndex index) override {
        native_.markCaptureBegin(index);
    }
    void markCaptureEnd(DeviceIndex index) override {
        native_.markCaptureEnd(index);
    }
#endif
#if TORCH_VERSION_MINOR >= 14
    bool supportsUserMetadata() override {
        return true;
    }
#endif

private:
    static uintptr_t number_of(void* pointer) {
        return reinterpret_cast<uintptr_t>(pointer);
    }
    static c10::DataPtr owner_of(void* pointer, DeviceIndex index) {
        return {pointer, pointer, free_block, {c10::kCUDA, index}};
    }

    Device& device(DeviceIndex index) {
        TORCH_CHECK(index >= 0 && index < std::ssize(devices_), "Invalid device argument ",
                    int{index}, ": did you call init?");
        return devices_[static_cast<size_t>(index)];
    }

    Device* home_of(const void* pointer) {
        umf_memory_pool_handle_t pool = nullptr;
        if (pointer != nullptr && umfPoolByPtr(pointer, &pool) == UMF_RESULT_SUCCESS) {
            for (Device& one : devices_) {
                if (one.has(pool)) {
                    return &one;
                }
            }
        }
        return nullptr;
    }

    // NULL leaves the request to PyTorch's own allocator.
    void* take(DeviceIndex index, size_t size, CUDAStream stream) {
        if (size == 0 || !native_.isEnabled()) {
            return nullptr;
        }
        try {
            void* pointer = device(index).allocate(size, stream, is_external(stream));
            if (const auto* sanitizer = c10::impl::GPUTrace::get_trace(); sanitizer && pointer) {
                (*sanitizer)->trace_gpu_memory_allocation(c10::kCUDA, number_of(pointer));
            }
            return pointer;
        } catch (const Device::Shortage& shortage) {
            // With no lock held, since they take snapshots.
            for (const auto& observer : observers()) {
                observer(index, size, shortage.allowed, shortage.free);
            }
            C10_THROW_ERROR(OutOfMemoryError, shortage.text);
        }
    }

    std::vector<caching::OutOfMemoryObserver> observers() {
        const std::lock_guard lock(mutex_);
        return observers_;
    }

    caching::SnapshotInfo with_ours(caching::SnapshotInfo info, MempoolId_t id, bool with_traces) {
        for (Device& one : devices_) {
            one.add_to_snapshot(id, with_traces, info);
        }
        return info;
    }

    void record_history(const History::Settings& settings) {
        for (Device& one : devices_) {
            one.record_history(settings);
        }
    }

    CUDAAllocator& native_;
    // PyTorch calls init() before anything that reads it.
    std::deque<Device> devices_;
    std::atomic<bool> initialized_{false};
    bool inherited_ = false;
    std::mutex mutex_;
    std::vector<caching::OutOfMemoryObserver> observers_;
};

// Never destroyed: tensors are freed until the very end of the process.
Allocator* installed = nullptr;

void free_block(void* pointer) {
    installed->raw_delete(pointer);
}

// NULL for success, else a text that lasts until the thread's next failure.
const char* run_for_python(const std::function<void()>& action) {
    thread_local std::string failure;
    try {
        action();
        return nullptr;
    } catch (const c10::Error& error) {
        failure = error.what_without_backtrace();
    } catch (const std::exception& error) {
        failure = error.what();
    }
    return failure.c_str();
}

} // namespace
} // namespace umf::torch

using namespace umf::torch;

#pragma GCC visibility push(default)
extern "C" {

const char* umfx_torch_install() {
    return run_for_python([] {
        caching::CUDAAllocator& native = *caching::get();
        TORCH_CHECK(!native.initialized(),
                    "CUDA has started; call umfx.torch.install() before its first use");
        TORCH_CHECK(native.name() == "native", "PyTorch has been given the allocator '",
                    native.name(), "' already; choose either that or umfx.torch");
        TORCH_CHECK(pthread_atfork(nullptr, nullptr, [] { installed->note_fork(); }) == 0,
                    "out of host memory");
        installed = new Allocator(native);
        caching::allocator = installed;
        c10::SetAllocator(c10::kCUDA, installed);
    });
}

const char* umfx_torch_sleep(int discard) {
    return run_for_python([&] {
        for (Device& device : installed->devices()) {
            device.sleep(discard != 0 ? UMFX_CUDA_SLEEP_DISCARD : UMFX_CUDA_SLEEP_SAVE);
        }
    });
}

const char* umfx_torch_wake() {
    return run_for_python([] {
        for (Device& device : installed->devices()) {
            device.wake();
        }
    });
}
}
#pragma GCC visibility pop
