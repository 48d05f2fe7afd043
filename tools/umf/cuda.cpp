#include "gpus.hpp"

#include <cuda.h>
#include <umf/ext/cuda.h>
#include <umf/pools/pool_scalable.h>

#include <array>

#define CUDA(function, ...) UMF_TOOL_CALL(kCudaLibrary, function, __VA_ARGS__)

namespace umf::tool {
namespace {

std::vector<Gpu> list() {
    CUDA(cuInit, 0U);
    int count = 0;
    CUDA(cuDeviceGetCount, &count);
    std::vector<Gpu> gpus;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        CUdevice device = 0;
        std::array<char, 256> name{};
        size_t bytes = 0;
        CUDA(cuDeviceGet, &device, ordinal);
        CUDA(cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device);
        CUDA(cuDeviceTotalMem, &bytes, device);
        gpus.push_back({name.data(), bytes});
    }
    return gpus;
}

template <size_t kAddressSpace>
Memory make_memory() {
    CUdevice device = 0;
    CUcontext context = nullptr;
    CUDA(cuInit, 0U);
    CUDA(cuDeviceGet, &device, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CUDA(cuCtxSetCurrent, context);

    umf_cuda_memory_provider_params_handle_t params = nullptr;
    check(umfCUDAMemoryProviderParamsCreate(&params));
    const Owned<umf_cuda_memory_provider_params_t> owner(params,
                                                         umfCUDAMemoryProviderParamsDestroy);
    check(umfCUDAMemoryProviderParamsSetContext(params, context));
    check(umfCUDAMemoryProviderParamsSetDevice(params, device));
    check(umfCUDAMemoryProviderParamsSetMemoryType(params, UMF_MEMORY_TYPE_DEVICE));
    if (kAddressSpace != 0) {
        check(umfxCUDAMemoryProviderParamsSetVirtualMemory(params, kAddressSpace));
    }
    Memory memory(umfCUDAMemoryProviderOps(), params, umfScalablePoolOps());
    memory.write = [](void* to, const void* from, size_t size) {
        CUDA(cuMemcpyHtoD, reinterpret_cast<CUdeviceptr>(to), from, size);
        // That copy may still be on its way when it returns.
        CUDA(cuStreamSynchronize, nullptr);
    };
    memory.read = [](void* to, const void* from, size_t size) {
        CUDA(cuMemcpyDtoH, to, reinterpret_cast<CUdeviceptr>(from), size);
    };
    return memory;
}

} // namespace

GpuApi cuda_api() {
    return {"CUDA",
            kCudaLibrary,
            list,
            {{"cuda", "device memory, by the driver's IPC handles", make_memory<0>},
             {"cuda-vmm", "device virtual memory, by descriptors", make_memory<size_t{1} << 30>}}};
}

} // namespace umf::tool
