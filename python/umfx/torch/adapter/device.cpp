// The blocks of one device.
#include "device.hpp"

#include "thread_end.hpp"

#include <c10/core/DeviceGuard.h>

#include <algorithm>

namespace umf::torch {
namespace {

constexpr umf_result_t kFull = UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
constexpr umf_result_t kDriverHasShutDown = UMF_RESULT_ERROR_OUT_OF_RESOURCES;

// A tensor's destructor can't throw. After a kernel's fault every free fails, so one report is all.
void report_failed_free(umf_result_t result) {
    static std::atomic<bool> reported{false};
    if (result != UMF_RESULT_SUCCESS && result != kDriverHasShutDown && !reported.exchange(true)) {
        std::fprintf(stderr, "umfx.torch can't free memory: %s\n", umfxLastErrorText());
    }
}

std::optional<c10::cuda::CUDAStream> current_stream(DeviceIndex index) {
    return unless_thread_has_ended([=] { return c10::cuda::getCurrentCUDAStream(index); });
}

bool is_captured(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return stream != nullptr && (cudaStreamIsCapturing(stream, &status) != cudaSuccess ||
                                 status != cudaStreamCaptureStatusNone);
}

} // namespace

Device::~Device() {
    report_failed_free(pool_ != nullptr ? umfxCUDAStreamPoolDestroy(pool_) : UMF_RESULT_SUCCESS);
    report_failed_free(provider_ != nullptr ? umfMemoryProviderDestroy(provider_)
                                            : UMF_RESULT_SUCCESS);
    umfxBudgetRelease(budget_);
}

void Device::start() {
    if (plain_pool_ != nullptr) {
        return;
    }
    const c10::DeviceGuard guard({c10::kCUDA, index_});
    const c10::cuda::CUDAStreamCaptureModeGuard relaxed(cudaStreamCaptureModeRelaxed);
    size_t free = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total_bytes_));
    if (provider_ == nullptr) {
        check(umfxCUDAMemoryProviderCreate(index_, &provider_), "use the device");
    }
    apply_cap();
    if (pool_ == nullptr) {
        check(umfxCUDAStreamPoolCreate(provider_, &pool_), "create a pool");
    }
    umf_memory_pool_handle_t plain = nullptr;
    check(umfxCUDAStreamPoolGetPool(pool_, &plain), "create a pool");
    plain_pool_ = plain;
}

// Without a fraction there is no budget of ours, so one from UMF_CONF stays.
void Device::apply_cap() {
    if (budget_ == nullptr) {
        if (fraction_ >= 1) {
            return;
        }
        check(umfxBudgetCreate(SIZE_MAX, &budget_), "cap the memory");
        check(umfxMemoryProviderSetBudget(provider_, budget_), "cap the memory");
    }
    const auto wanted = static_cast<size_t>(fraction_ * static_cast<double>(total_bytes_));
    umfx_budget_stats_t now{};
    check(umfxBudgetGetStats(budget_, &now), "cap the memory");
    above_fraction_ = now.used > wanted;
    if (const size_t limit = std::max(wanted, now.used); limit != now.limit) {
        check(umfxBudgetSetLimit(budget_, limit), "cap the memory");
    }
}

void Device::set_fraction(double fraction) {
    const Lock lock(mutex_);
    fraction_ = fraction;
    start();
    apply_cap();
}

double Device::fraction() {
    const Lock lock(mutex_);
    return fraction_;
}

void* Device::allocate(size_t size, cudaStream_t stream, bool external) {
    Block block{size, 0, stream, external, history_.gather(RecordContext::STATE)};
    // This starts the thread's watch in time.
    current_stream(index_);
    const Lock lock(mutex_);
    const auto redirect = std::find_if(redirects_.rbegin(), redirects_.rend(),
                                       [&](const auto& one) { return one.second(stream); });
    if (redirect != redirects_.rend()) {
        block.heap = redirect->first;
        if (custom_.count(block.heap) != 0) {
            return nullptr;
        }
    }
    start();
    if (above_fraction_) {
        apply_cap();
    }
    if (external) {
        release_orphans(stream);
    }
    void* pointer = nullptr;
    const umf_result_t result = take(block, &pointer);
    if (result == kFull) {
        throw describe_shortage(block);
    }
    check(result, "allocate");
    add_block(pointer, std::move(block));
    return pointer;
}

umf_result_t Device::take(Block& block, void** pointer) {
    const auto from = [&](uint64_t heap) {
        return umfxCUDAStreamPoolMallocFromHeap(pool_, heap, block.requested, block.stream,
                                                pointer);
    };
    umf_result_t result = from(block.heap);
    if (result != kFull || !redirects_.empty()) {
        return result;
    }
    if (!orphans_.empty()) {
        release_orphans(std::nullopt);
        ++stats_.num_alloc_retries;
        result = from(0);
    }
    for (auto lender = lenders_.begin(); result == kFull && lender != lenders_.end(); ++lender) {
        result = from(*lender);
        block.heap = result != kFull ? *lender : 0;
    }
    return result;
}

bool Device::free(void* pointer) {
    const Context context = history_.gather(RecordContext::ALL);
    const Lock lock(mutex_);
    const auto place = blocks_.find(pointer);
    if (place == blocks_.end()) {
        return false;
    }
    give_back(place, context);
    return true;
}

void Device::give_back(Blocks::iterator place, const Context& context) {
    void* pointer = place->first;
    Block block = std::move(place->second);
    blocks_.erase(place);
    if (context) {
        block.context = context;
    }
    count(pointer, block, false);
    const auto current = current_stream(index_);
    const bool at_home = current && current->stream() == block.stream;
    const bool orphan = block.on_external_stream && !at_home;
    // PyTorch's allocator gives a block to no stream but its own. Programs, FSDP among them, rely
    // on that: they use it on another without record_stream, and make its own wait only later.
    if (current && !at_home && !(orphan && is_external(*current)) && !is_captured(*current)) {
        report_failed_free(umfxCUDAStreamPoolRecordStream(pool_, pointer, *current));
    }
    // An orphan's stream may be gone, so it waits for the default one instead.
    for (const DeviceIndex other : block.used_by_default_streams) {
        if (orphan) {
            report_failed_free(umfxCUDAStreamPoolRecordStream(pool_, pointer, nullptr));
        }
        if (orphan || !is_captured(block.stream)) {
            order_after_default_stream(other, orphan ? nullptr : block.stream);
        }
    }
    if (orphan) {
        orphans_[block.stream].push_back(pointer);
    } else {
        report_failed_free(umfxCUDAStreamPoolFree(pool_, pointer, block.stream));
    }
}

// Those of one stream that exists, or else all, after a wait for the device.
void Device::release_orphans(std::optional<cudaStream_t> only) {
    if (only) {
        if (const auto found = orphans_.extract(*only)) {
            for (void* pointer : found.mapped()) {
                report_failed_free(umfxCUDAStreamPoolFree(pool_, pointer, *only));
            }
        }
    } else if (!orphans_.empty()) {
        const c10::DeviceGuard guard({c10::kCUDA, index_});
        C10_CUDA_CHECK(cudaDeviceSynchronize());
        for (const auto& [stream, pointers] : std::exchange(orphans_, {})) {
            for (void* pointer : pointers) {
                report_failed_free(umfPoolFree(plain_pool_, pointer));
            }
        }
    }
}

size_t Device::size_of(void* pointer) {
    const Lock lock(mutex_);
    const auto place = blocks_.find(pointer);
    return place != blocks_.end() ? place->second.size() : 0;
}

void Device::record_stream(void* pointer, cudaStream_t stream, DeviceIndex of_device) {
    const Lock lock(mutex_);
    const auto place = blocks_.find(pointer);
    if (place == blocks_.end()) {
        return;
    }
    if (stream == nullptr && of_device != index_) {
        auto& devices = place->second.used_by_default_streams;
        if (std::find(devices.begin(), devices.end(), of_device) == devices.end()) {
            devices.push_back(of_device);
        }
    } else if (place->second.stream != stream) {
        check(umfxCUDAStreamPoolRecordStream(pool_, pointer, stream), "record the stream");
    }
}

// The pool takes NULL for its own device's stream, so another's gets to it as an event.
void Device::order_after_default_stream(DeviceIndex other, cudaStream_t stream) const {
    cudaEvent_t event = nullptr;
    c10::DeviceGuard guard({c10::kCUDA, other});
    C10_CUDA_CHECK_WARN(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    C10_CUDA_CHECK_WARN(cudaEventRecord(event, nullptr));
    guard.set_index(index_);
    C10_CUDA_CHECK_WARN(cudaStreamWaitEvent(stream, event, 0));
    C10_CUDA_CHECK_WARN(cudaEventDestroy(event));
}

// A redirect may stand for a capture, which the pool's own wait leaves intact, but ours would ruin.
void Device::empty_cache() {
    const Lock lock(mutex_);
    if (pool_ != nullptr) {
        if (redirects_.empty()) {
            release_orphans(std::nullopt);
        }
        check(umfxCUDAStreamPoolTrim(pool_), "empty the cache");
        ++stats_.num_sync_all_streams;
        note_ranges();
    }
}

size_t Device::largest_available() {
    const Lock lock(mutex_);
    start();
    umfx_cuda_stream_pool_stats_t now{};
    check(umfxCUDAStreamPoolGetStats(pool_, &now), "read the pool's figures");
    const auto allowed = static_cast<size_t>(fraction_ * static_cast<double>(total_bytes_));
    const size_t room = allowed - std::min(allowed, now.reserved_bytes);
    return std::max(now.largest_free_bytes, std::min(room, now.device_free_bytes));
}

void Device::allow_access(DeviceIndex other) {
    const Lock lock(mutex_);
    start();
    check(umfxCUDAMemoryProviderAllowAccess(provider_, other), "let another GPU use this one");
}

void Device::sleep(umfx_cuda_sleep_t contents) {
    const Lock lock(mutex_);
    if (pool_ != nullptr) {
        TORCH_CHECK(redirects_.empty(), "umfx.torch can't sleep during a capture or use_mem_pool");
        release_orphans(std::nullopt);
        check(umfxCUDAStreamPoolSleep(pool_, contents), "sleep");
        note_ranges();
    }
}

void Device::wake() {
    const Lock lock(mutex_);
    if (pool_ != nullptr) {
        const umf_result_t result = umfxCUDAStreamPoolWake(pool_);
        TORCH_CHECK_WITH(OutOfMemoryError, result != kFull,
                         "CUDA out of memory. umfx.torch stays asleep: ", umfxLastErrorText());
        check(result, "wake");
        note_ranges();
    }
}

} // namespace umf::torch
