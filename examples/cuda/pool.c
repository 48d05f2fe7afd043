/* A pool of GPU memory, and then stream-ordered allocation. */
#include "common.h"

#include <umf/ext/cuda_stream_pool.h>

enum { DEVICE = 0, SIZE = 1 << 20 };

static void use_a_pool(void) {
    umf_memory_pool_handle_t pool = create_device_pool(DEVICE);
    void* block = umfPoolMalloc(pool, SIZE);
    require(block != NULL, umfxLastErrorText());
    write_on_device(block, SIZE, 1);
    verify_on_device(block, SIZE, 1);
    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
}

static void allocate_in_stream_order(CUstream stream) {
    umf_memory_provider_handle_t provider;
    check(umfxCUDAMemoryProviderCreate(DEVICE, &provider));
    umfx_cuda_stream_pool_handle_t pool;
    check(umfxCUDAStreamPoolCreate(provider, &pool));

    for (int step = 0; step < 100; ++step) {
        void* scratch;
        check(umfxCUDAStreamPoolMalloc(pool, SIZE, stream, &scratch));
        check_cuda(cuMemsetD8Async((CUdeviceptr)scratch, 0, SIZE, stream));
        check(umfxCUDAStreamPoolFree(pool, scratch, stream)); /* the memset may still be queued */
    }

    size_t peak;
    check(umfxCUDAMemoryProviderGetMappedBytes(provider, NULL, &peak));
    printf("100 steps with 1 MiB of scratch space each took %u MiB\n", (unsigned)(peak >> 20));
    check(umfxCUDAStreamPoolDestroy(pool));
    check(umfMemoryProviderDestroy(provider));
}

int main(void) {
    use_device(DEVICE);
    use_a_pool();

    CUstream stream;
    check_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    allocate_in_stream_order(stream);
    check_cuda(cuStreamDestroy(stream));
    return EXIT_SUCCESS;
}
