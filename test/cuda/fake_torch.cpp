#include "fake_torch.hpp"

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
// NOLINTEND(readability-identifier-naming)

const FakeTorchHooks* fake_torch_take_plug_in() {
    using namespace torch::cuda::CUDAPluggableAllocator;
    current = std::make_shared<CUDAPluggableAllocator>();
    return &current->hooks;
}
