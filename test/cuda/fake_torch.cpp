#include "fake_torch.hpp"

#include <cstdint>
#include <memory>

// The names and parameter types are PyTorch's, since the plug-in finds them by their mangled form.
// NOLINTBEGIN(readability-identifier-naming)
namespace torch::cuda::CUDAPluggableAllocator {

struct CUDAPluggableAllocator {
    void set_record_stream_fn(std::function<void(void*, CUstream_st*)> hook);
    void set_reset_fn(std::function<void()> hook);

    FakeTorchHooks hooks;
};

namespace {
std::shared_ptr<CUDAPluggableAllocator> current;
}

void CUDAPluggableAllocator::set_record_stream_fn(std::function<void(void*, CUstream_st*)> hook) {
    hooks.record_stream = std::move(hook);
}

void CUDAPluggableAllocator::set_reset_fn(std::function<void()> hook) {
    hooks.empty_cache = std::move(hook);
}

std::shared_ptr<CUDAPluggableAllocator> getCurrentAllocator() {
    return current;
}

} // namespace torch::cuda::CUDAPluggableAllocator

namespace c10::cuda {

struct CUDAStream {
    CUstream_st* stream() const;

    int64_t device;
    CUstream_st* handle;
};

CUstream_st* CUDAStream::stream() const {
    return handle;
}

CUDAStream getCurrentCUDAStream(int8_t device) {
    return {device, torch::cuda::CUDAPluggableAllocator::current->hooks.current_stream};
}

} // namespace c10::cuda
// NOLINTEND(readability-identifier-naming)

FakeTorchHooks* fake_torch_take_plug_in() {
    using namespace torch::cuda::CUDAPluggableAllocator;
    current = std::make_shared<CUDAPluggableAllocator>();
    return &current->hooks;
}
