// A stream pool from C++. Only the streams and the work are CUDA's own calls.
#include <umf/ext/umf.hpp>

#include <cuda.h>

#include <iostream>

namespace {

void require(bool condition) {
    if (!condition) {
        throw std::runtime_error("a step went wrong");
    }
}

void run(CUstream stream) {
    constexpr std::size_t kSize = 1 << 20;
    const umfx::provider gpu = umfx::cuda_provider(0);
    const umfx::stream_pool pool(gpu);
    for (int step = 0; step < 100; ++step) {
        const umfx::stream_block scratch(pool, kSize, stream);
        require(cuMemsetD8Async(CUdeviceptr(scratch.data()), 0, kSize, stream) == CUDA_SUCCESS);
    } // The block is freed while the memset may still be queued.
    require(pool.stats().allocations == 100 && pool.stats().peak_live_bytes == kSize);

    const umfx::private_heap heap(pool, 1);
    umfx::stream_block apart(heap, kSize, stream);
    require(heap.stats().live_bytes == kSize && !apart.reset());

    // Any other pool frees after a stream, or an event.
    const umfx::pool plain(umfx::provider(umfx::cuda_options{}), umfx::disjoint_options{});
    umfx::free_after(plain, umfx::block(plain, kSize), stream);
    CUevent event = nullptr;
    require(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS);
    std::unique_ptr<CUevent_st, CUresult (*)(CUevent)> event_owner(event, cuEventDestroy);
    require(cuEventRecord(event, stream) == CUDA_SUCCESS);
    umfx::free_after(plain, umfx::block(plain, kSize), event, std::move(event_owner));
    require(cuStreamSynchronize(stream) == CUDA_SUCCESS && umfx::collect(plain) == 0);
}

} // namespace

int main() try {
    CUcontext context = nullptr;
    CUstream stream = nullptr;
    require(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
            cuCtxSetCurrent(context) == CUDA_SUCCESS &&
            cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
    run(stream);
    return cuStreamDestroy(stream) == CUDA_SUCCESS ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
