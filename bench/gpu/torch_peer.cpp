// PyTorch's caching allocator behind three C functions, so that only this file needs its headers.
#include <c10/cuda/CUDACachingAllocator.h>

namespace caching = c10::cuda::CUDACachingAllocator;

extern "C" {

void torch_peer_start() {
    caching::init(c10::cuda::device_count());
}

void* torch_peer_allocate(size_t size, cudaStream_t stream) {
    return caching::raw_alloc_with_stream(size, stream);
}

void torch_peer_free(void* block) {
    caching::raw_delete(block);
}
}
