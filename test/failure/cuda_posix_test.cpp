// The sweep over the CUDA provider's own system calls and bookkeeping, on the stand-in driver.
// test/gpu fails the driver's calls.
#include "drivers/core/control.h"
#include "sweep.hpp"

#include <cuda.h>
#include <umf/ext/cuda.h>

namespace umf::test {
namespace {

void live_on_device(bool virtual_memory) {
    CUcontext context = nullptr;
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    umf_cuda_memory_provider_params_handle_t params = nullptr;
    ASSERT_OK(umfCUDAMemoryProviderParamsCreate(&params));
    ASSERT_OK(umfCUDAMemoryProviderParamsSetMemoryType(params, UMF_MEMORY_TYPE_DEVICE));
    ASSERT_OK(virtual_memory ? umfxCUDAMemoryProviderParamsSetVirtualMemory(params, 0) : kOk);
    live_one_life({.ops = umfCUDAMemoryProviderOps(),
                   .params = {params, umfCUDAMemoryProviderParamsDestroy},
                   .shares = true,
                   .access = MemoryAccess::none()},
                  umfScalablePoolOps());
    EXPECT_EQ(testDriverLiveObjects(nullptr), 0U);
    EXPECT_EQ(testDriverMisuses(), 0U);
}

TEST(FailureSweepOfCuda, InPlainMode) {
    sweep([] { live_on_device(false); });
}

TEST(FailureSweepOfCuda, InVirtualMemoryMode) {
    sweep([] { live_on_device(true); });
}

} // namespace
} // namespace umf::test
