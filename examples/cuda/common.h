/* What the CUDA examples share. */
#ifndef EXAMPLE_CUDA_COMMON_H
#define EXAMPLE_CUDA_COMMON_H

#include "../ipc/common.h"

#include <cuda.h>
#include <umf/ext/cuda.h>
#include <umf/pools/pool_scalable.h>

static inline void check_cuda(CUresult result) {
    const char* text = "unknown CUDA error";
    cuGetErrorString(result, &text);
    require(result == CUDA_SUCCESS, text);
}

/* For the examples' own driver calls; the library needs no current context. */
static inline void use_device(CUdevice device) {
    CUcontext context;
    check_cuda(cuInit(0));
    check_cuda(cuDevicePrimaryCtxRetain(&context, device));
    check_cuda(cuCtxSetCurrent(context));
}

static inline umf_memory_pool_handle_t create_device_pool(int device) {
    umf_memory_provider_handle_t provider;
    check(umfxCUDAMemoryProviderCreate(device, &provider));
    umf_memory_pool_handle_t pool;
    check(umfPoolCreate(umfScalablePoolOps(), provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &pool));
    return pool;
}

static inline void write_on_device(void* block, size_t size, uint64_t mark) {
    uint64_t* words = malloc(size);
    require(words != NULL, "out of memory");
    write_pattern(words, size, mark);
    check_cuda(cuMemcpyHtoD((CUdeviceptr)block, words, size));
    check_cuda(cuCtxSynchronize());
    free(words);
}

static inline void verify_on_device(const void* block, size_t size, uint64_t mark) {
    uint64_t* words = malloc(size);
    require(words != NULL, "out of memory");
    check_cuda(cuMemcpyDtoH(words, (CUdeviceptr)block, size));
    verify_pattern(words, size, mark);
    free(words);
}

#endif
