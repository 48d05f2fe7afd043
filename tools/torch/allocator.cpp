// libumf_torch.so: an allocator for torch.cuda.memory.CUDAPluggableAllocator, with one
// stream-ordered pool for each device. Failures are thrown, and PyTorch raises them in Python.
#include "torch_hooks.hpp"

#include <umf/ext/cuda_stream_pool.h>
#include <umf/ext/error.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace umf::torch {
namespace {

using Streams = std::vector<CUstream_st*>;

void check(umf_result_t result, const std::string& action) {
    if (result != UMF_RESULT_SUCCESS) {
        // Programs that retry with a smaller batch look for PyTorch's own first words.
        const bool full = result == UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        throw std::runtime_error(std::string(full ? "CUDA out of memory. " : "") +
                                 "libumf_torch can't " + action + ": " + umfxLastErrorText());
    }
}

class Allocator {
public:
    // Never destroyed: tensors are freed until the very end of the process.
    static Allocator& instance() {
        static auto* const allocator = new Allocator;
        return *allocator;
    }

    void* allocate(size_t size, int device, CUstream_st* stream) {
        umfx_cuda_stream_pool_handle_t pool = prepare(device);
        // This starts the thread's watch in time.
        current_stream(device);
        void* block = nullptr;
        if (const umf_result_t result = umfxCUDAStreamPoolMalloc(pool, size, stream, &block)) {
            check(result, "allocate " + std::to_string(size) + " bytes on device " +
                              std::to_string(device));
        }
        return block;
    }

    void free(void* block, int device, CUstream_st* stream) {
        // Programs rely on a block going to no stream but its own. They use it on another without
        // record_stream, and make its own wait only later.
        if (CUstream_st* current = current_stream(device).value_or(stream); current != stream) {
            record_stream(block, current);
        }
        std::unique_lock lock(mutex_);
        umfx_cuda_stream_pool_handle_t pool = devices_.at(device).pool;
        auto recorded = other_streams_.extract(block);
        lock.unlock();
        umf_result_t result = UMF_RESULT_SUCCESS;
        if (recorded) {
            Streams& streams = recorded.mapped();
            streams.push_back(stream);
            result =
                umfxCUDAStreamPoolFreeAfterStreams(pool, block, streams.data(), streams.size());
        } else {
            result = umfxCUDAStreamPoolFree(pool, block, stream);
        }
        if (result != UMF_RESULT_SUCCESS && result != kDriverHasShutDown) {
            std::fprintf(stderr, "libumf_torch can't free %p: %s\n", block, umfxLastErrorText());
        }
    }

    size_t peak_bytes(int device) {
        const std::lock_guard lock(mutex_);
        const auto found = devices_.find(device);
        size_t peak = 0;
        if (found != devices_.end()) {
            umfxCUDAMemoryProviderGetMappedBytes(found->second.provider, nullptr, &peak);
        }
        return peak;
    }

private:
    struct Device {
        umf_memory_provider_handle_t provider = nullptr;
        umfx_cuda_stream_pool_handle_t pool = nullptr;
    };

    // Only once PyTorch asks for memory is it sure to have made us its allocator.
    const CurrentStream& hook_into_pytorch() {
        static const CurrentStream current = install_hooks(
            [this](void* block, CUstream_st* stream) { record_stream(block, stream); },
            [this] { empty_cache(); });
        return current;
    }

    std::optional<CUstream_st*> current_stream(int device) {
        const CurrentStream& current = hook_into_pytorch();
        return current ? current(device) : std::nullopt;
    }

    umfx_cuda_stream_pool_handle_t prepare(int ordinal) {
        hook_into_pytorch();
        const std::lock_guard lock(mutex_);
        Device& device = devices_[ordinal];
        if (device.provider == nullptr) {
            check(umfxCUDAMemoryProviderCreate(ordinal, &device.provider), "use the device");
        }
        if (device.pool == nullptr) {
            check(umfxCUDAStreamPoolCreate(device.provider, &device.pool), "create a pool");
        }
        return device.pool;
    }

    // PyTorch also reports memory that it did not get from us, which we would never see freed.
    void record_stream(void* block, CUstream_st* stream) {
        umf_memory_pool_handle_t owner = nullptr;
        if (umfPoolByPtr(block, &owner) != UMF_RESULT_SUCCESS) {
            return;
        }
        const std::lock_guard lock(mutex_);
        Streams& streams = other_streams_[block];
        if (std::find(streams.begin(), streams.end(), stream) == streams.end()) {
            streams.push_back(stream);
        }
    }

    void empty_cache() {
        std::unique_lock lock(mutex_);
        const std::map<int, Device> devices = devices_;
        lock.unlock();
        for (const auto& [ordinal, device] : devices) {
            if (device.pool != nullptr) {
                check(umfxCUDAStreamPoolTrim(device.pool), "empty the cache");
            }
        }
    }

    static constexpr umf_result_t kDriverHasShutDown = UMF_RESULT_ERROR_OUT_OF_RESOURCES;

    std::mutex mutex_;
    std::map<int, Device> devices_;
    std::unordered_map<void*, Streams> other_streams_;
};

} // namespace
} // namespace umf::torch

using umf::torch::Allocator;

#pragma GCC visibility push(default)
extern "C" {

void* umf_torch_malloc(size_t size, int device, CUstream_st* stream) {
    return Allocator::instance().allocate(size, device, stream);
}

void umf_torch_free(void* block, size_t /*size*/, int device, CUstream_st* stream) {
    if (block != nullptr) {
        Allocator::instance().free(block, device, stream);
    }
}

// Stands in for torch.cuda.max_memory_reserved(), which PyTorch refuses for a plug-in.
size_t umf_torch_peak_reserved(int device) {
    return Allocator::instance().peak_bytes(device);
}
}
#pragma GCC visibility pop
