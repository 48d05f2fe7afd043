// What only the CUDA provider does; test/gpu has the rules that it shares with Level Zero.
#include "cuda/cuda_rig.hpp"
#include "support/builtin.hpp"
#include "support/handle.hpp"

#include <umf/ext/deferred.h>

namespace umf::test {
namespace {

using CudaProvider = GpuTest;
using CudaProviderCalls = TestDriverTest;

umf_result_t try_create(const CudaParams& params) {
    umf_memory_provider_handle_t provider = nullptr;
    const umf_result_t result =
        umfMemoryProviderCreate(umfCUDAMemoryProviderOps(), params.get(), &provider);
    EXPECT_OK(umfMemoryProviderDestroy(provider));
    return result;
}

umf_result_t try_allocate(const Provider& provider, size_t size, size_t alignment = 0) {
    void* ptr = nullptr;
    const umf_result_t result = umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr);
    if (result == kOk) {
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
    }
    return result;
}

CudaParams default_params(umf_usm_memory_type_t type) {
    umf_cuda_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfCUDAMemoryProviderParamsCreate(&params));
    EXPECT_OK(umfCUDAMemoryProviderParamsSetMemoryType(params, type));
    return CudaParams(params);
}

TEST_F(CudaProvider, ParamsDefaultToTheCurrentContextAndDevice) {
    EXPECT_EQ(try_create(default_params(UMF_MEMORY_TYPE_DEVICE)), kArg);
    const int device = rig_.device_count() - 1;
    const Current current(device);
    const Provider provider =
        make_provider(rig_.ops(), default_params(UMF_MEMORY_TYPE_DEVICE).get());
    const Pool pool = make_disjoint_pool(provider.get());
    EXPECT_EQ(rig_.device_of(umfPoolMalloc(pool.get(), 64)), device);
}

TEST_F(CudaProvider, RefusesBadParams) {
    EXPECT_EQ(umfCUDAMemoryProviderParamsCreate(nullptr), kArg);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetContext(nullptr, nullptr), kArg);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetDevice(nullptr, 0), kArg);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetMemoryType(nullptr, UMF_MEMORY_TYPE_HOST), kArg);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetAllocFlags(nullptr, 0), kArg);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetName(nullptr, "x"), kArg);
    EXPECT_EQ(umfxCUDAMemoryProviderParamsSetVirtualMemory(nullptr, 0), kArg);
    EXPECT_OK(umfCUDAMemoryProviderParamsDestroy(nullptr));

    const CudaParams params = make_cuda_params(0, UMF_MEMORY_TYPE_HOST);
    EXPECT_EQ(umfCUDAMemoryProviderParamsSetName(params.get(), nullptr), kArg);
    EXPECT_OK(umfCUDAMemoryProviderParamsSetDevice(params.get(), -1));
    EXPECT_EQ(try_create(params), kArg);
    EXPECT_OK(umfCUDAMemoryProviderParamsSetDevice(params.get(), 0));
    EXPECT_OK(try_create(params));
    EXPECT_OK(umfxCUDAMemoryProviderParamsSetVirtualMemory(params.get(), 0));
    EXPECT_EQ(try_create(params), kArg) << "virtual memory is device memory";
}

TEST_F(CudaProvider, SizesAndFlagsReachTheDriver) {
    const Provider device = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_EQ(try_allocate(device, 0), kArg);
    EXPECT_EQ(try_allocate(device, size_t{1} << 45), kOom);
    for (const umf_usm_memory_type_t type : {UMF_MEMORY_TYPE_HOST, UMF_MEMORY_TYPE_SHARED}) {
        const CudaParams params = make_cuda_params(0, type);
        EXPECT_OK(umfCUDAMemoryProviderParamsSetAllocFlags(params.get(), 2));
        EXPECT_OK(try_allocate(make_provider(rig_.ops(), params.get()), 64));
        EXPECT_OK(umfCUDAMemoryProviderParamsSetAllocFlags(params.get(), 0x4000));
        EXPECT_EQ(try_allocate(make_provider(rig_.ops(), params.get()), 64), kArg);
    }
    rig_.expect_thread_state_kept();
}

TEST_F(CudaProvider, PagesAreTheDriversGranularity) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    size_t size = 0;
    EXPECT_OK(umfMemoryProviderGetMinPageSize(provider.get(), nullptr, &size));
    EXPECT_EQ(size, kCudaPage);
    EXPECT_OK(umfMemoryProviderGetRecommendedPageSize(provider.get(), 1, &size));
    EXPECT_EQ(size % kCudaPage, 0U);
    EXPECT_OK(umfMemoryProviderGetCacheLineSize(provider.get(), &size));
    EXPECT_EQ(size, 128U);
    EXPECT_EQ(try_allocate(provider, 64, 2 * kCudaPage), kUnsupported);
}

TEST_F(CudaProvider, OnlyDeviceMemoryIsExported) {
    for (const umf_usm_memory_type_t type : {UMF_MEMORY_TYPE_HOST, UMF_MEMORY_TYPE_SHARED}) {
        const Provider provider = rig_.make_provider(0, type);
        const Pool pool = make_disjoint_pool(provider.get());
        EXPECT_EQ(try_export(umfPoolMalloc(pool.get(), 64)), kUnsupported);
    }
}

TEST_F(CudaProvider, TheExporterOpensItsOwnHandleAtTheOriginalAddress) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    EXPECT_EQ(must_open(pool, export_handle(block)), block);
    EXPECT_EQ(pool_of(block), pool.get());
    EXPECT_OK(umfCloseIPCHandle(block));
}

TEST_F(CudaProvider, FreeAfterStreamOutlivesTheStream) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 4096);
    const SharedWord gate;
    {
        const Stream stream;
        stream.stall(gate);
        EXPECT_EQ(umfxCUDAFreeAfterStream(pool.get(), offset_by(block, 8), stream), kArg);
        EXPECT_OK(umfxCUDAFreeAfterStream(pool.get(), block, stream));
        rig_.expect_thread_state_kept();
    }
    EXPECT_EQ(pending_blocks(pool), 1U);
    gate.set(1);
    const Current current;
    EXPECT_CU(cuCtxSynchronize());
    EXPECT_EQ(pending_blocks(pool), 0U);
}

TEST_F(CudaProviderCalls, AMisalignedResultIsFreed) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_EQ(try_allocate(provider, 64, 4096), kAlign);
    EXPECT_EQ(driver().live("memory"), 0U);
}

TEST_F(CudaProviderCalls, DriverResultsAreTranslatedAndTheContextRestored) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Current other(1);
    for (const auto& [given, expected] : {std::pair{CUDA_ERROR_OUT_OF_MEMORY, kOom},
                                          {CUDA_ERROR_INVALID_VALUE, kArg},
                                          {CUDA_ERROR_INVALID_HANDLE, kArg},
                                          {CUDA_ERROR_DEINITIALIZED, kResources},
                                          {CUDA_SUCCESS, kOk},
                                          {CUDA_ERROR_UNKNOWN, kSpecific}}) {
        driver().fail("cuMemAlloc_v2", 1, given);
        EXPECT_EQ(try_allocate(provider, 64), expected);
        CUcontext current = nullptr;
        EXPECT_CU(cuCtxGetCurrent(&current));
        EXPECT_EQ(current, primary_context(1));
    }
    const char* text = nullptr;
    int32_t code = 0;
    EXPECT_OK(umfMemoryProviderGetLastNativeError(provider.get(), &text, &code));
    EXPECT_EQ(code, CUDA_ERROR_UNKNOWN);
    EXPECT_STREQ(text, "CUDA_ERROR_UNKNOWN - unknown error");
}

// The results of which cuda.h 13.0 says that the process must be restarted.
TEST_F(CudaProviderCalls, EachErrorThatEndsAContextReleasesFencedBlocks) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Pool pool = make_disjoint_pool(provider.get());
    const SharedWord gate;
    const Stream stream;
    stream.stall(gate);
    for (const int error : {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
        EXPECT_OK(umfxCUDAFreeAfterStream(pool.get(), umfPoolMalloc(pool.get(), 64), stream));
        driver().fail("cuEventQuery", 1, error);
        size_t pending = 1;
        EXPECT_EQ(umfxPoolCollect(pool.get(), &pending), kUser) << error;
        EXPECT_EQ(pending, 0U) << error;
    }
    gate.set(1);
    stream.finish();
}

TEST_F(CudaProviderCalls, TheContextIsNotSetWhenItIsCurrent) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Current current;
    const size_t before = driver().calls("cuCtxSetCurrent");
    EXPECT_OK(try_allocate(provider, 64));
    EXPECT_EQ(driver().calls("cuCtxSetCurrent"), before);
}

TEST_F(CudaProviderCalls, AProviderForADeviceReleasesItsPrimaryContext) {
    const auto references = [&] {
        return driver().calls("cuDevicePrimaryCtxRetain") -
               driver().calls("cuDevicePrimaryCtxRelease_v2");
    };
    primary_context(0);
    const size_t before = references();
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_EQ(umfxCUDAMemoryProviderCreate(2, &provider), kArg);
    EXPECT_EQ(umfxCUDAMemoryProviderCreate(-1, &provider), kArg);
    EXPECT_EQ(umfxCUDAMemoryProviderCreate(0, nullptr), kArg);
    ASSERT_OK(umfxCUDAMemoryProviderCreate(1, &provider));
    EXPECT_EQ(references(), before + 1);
    {
        const Pool pool = make_disjoint_pool(provider);
        EXPECT_EQ(rig_.device_of(umfPoolMalloc(pool.get(), 64)), 1);
    }
    EXPECT_OK(umfMemoryProviderDestroy(provider));
    EXPECT_EQ(references(), before);
    rig_.expect_thread_state_kept();
}

} // namespace
} // namespace umf::test
