// The driver's rules that the provider keeps to. On a GPU, these check the test driver's claims.
#include "cuda/cuda_rig.hpp"
#include "gpu/bare_provider.hpp"

namespace umf::test {
namespace {

using CudaRules = GpuTest;

// Runs `body` during a capture on a blocking stream, and gives the capture's outcome.
CUresult capture_around(CUstreamCaptureMode mode, const std::function<void(CUstream)>& body) {
    const Stream stream(0, CU_STREAM_DEFAULT);
    const Current current;
    CUgraph graph = nullptr;
    EXPECT_CU(cuStreamBeginCapture(stream, mode));
    body(stream);
    const CUresult result = cuStreamEndCapture(stream, &graph);
    EXPECT_CU(graph != nullptr ? cuGraphDestroy(graph) : CUDA_SUCCESS);
    return result;
}

TEST_F(CudaRules, AnotherThreadsAllocationRuinsOnlyAGlobalCapture) {
    const Current current;
    for (const auto mode : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                            CU_STREAM_CAPTURE_MODE_RELAXED}) {
        CUdeviceptr block = 0;
        CUresult allocated = CUDA_SUCCESS;
        const CUresult captured = capture_around(mode, [&](CUstream) {
            std::thread([&] {
                const Current there;
                allocated = cuMemAlloc(&block, 64);
            }).join();
        });
        const bool global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        EXPECT_EQ(allocated, global ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS);
        EXPECT_EQ(captured, global ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
        EXPECT_CU(allocated == CUDA_SUCCESS ? cuMemFree(block) : CUDA_SUCCESS);
    }
}

TEST_F(CudaRules, TheLegacyStreamIsUnusableWhileABlockingStreamCaptures) {
    const SharedWord word;
    EXPECT_CU(capture_around(CU_STREAM_CAPTURE_MODE_RELAXED, [](CUstream stream) {
        CUstreamCaptureStatus status{};
        EXPECT_CU(cuStreamIsCapturing(stream, &status));
        EXPECT_EQ(cuStreamIsCapturing(nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }));
    const auto use_legacy = [&](CUstream) {
        EXPECT_EQ(cuMemsetD8Async(address_of(word.address()), 1, 1, nullptr),
                  CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    };
    EXPECT_EQ(capture_around(CU_STREAM_CAPTURE_MODE_RELAXED, use_legacy),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(CudaRules, NoProviderRuinsACaptureByAllocating) {
    auto every_kind = rig_.params_of_each_mode();
    every_kind.push_back(rig_.params(0, UMF_MEMORY_TYPE_HOST, nullptr));
    every_kind.push_back(rig_.params(0, UMF_MEMORY_TYPE_SHARED, nullptr));
    for (const auto& params : every_kind) {
        const Provider provider = make_provider(rig_.ops(), params.get());
        void* ptr = nullptr;
        EXPECT_CU(capture_around(CU_STREAM_CAPTURE_MODE_GLOBAL, [&](CUstream) {
            EXPECT_OK(umfMemoryProviderAlloc(provider.get(), 64, 0, &ptr));
            CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
            EXPECT_CU(cuThreadExchangeStreamCaptureMode(&mode));
            EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
        }));
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 64));
    }
}

TEST_F(CudaRules, FillsAndCopiesRuinNoCapture) {
    for (const auto& params : rig_.params_of_each_mode()) {
        const BareProvider provider(params);
        void* ptr = nullptr;
        ASSERT_OK(provider->alloc(128, 0).store(&ptr));
        rig_.access().fill(ptr, 64, 1);
        EXPECT_CU(capture_around(CU_STREAM_CAPTURE_MODE_GLOBAL, [&](CUstream) {
            EXPECT_OK(provider->copy(offset_by(ptr, 64), ptr, 64));
            EXPECT_OK(provider->fill_with_zeros({address_of(ptr), 64}));
        }));
        EXPECT_TRUE(rig_.access().holds(offset_by(ptr, 64), 64, 1));
        EXPECT_OK(provider->free(ptr, 128));
    }
}

TEST_F(CudaRules, ManagedMemoryIsLeftToTheDeviceWhereTheHostMayFault) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const Lacking concurrency(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    const BareProvider provider(rig_.params(0, UMF_MEMORY_TYPE_SHARED, nullptr));
    EXPECT_EQ(provider->traits().host_accessible, false);
}

TEST_F(CudaRules, PeerAccessDoesNotCoverMappedMemory) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's two devices";
    }
    const Provider provider = make_virtual_provider();
    const SharedWord word;
    void* ptr = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(provider.get(), kCudaPage, 0, &ptr));
    const Current peer(1);
    const auto read = [&] { return cuMemcpyDtoH(word.address(), address_of(ptr), 4); };
    EXPECT_CU(cuCtxEnablePeerAccess(primary_context(0), 0));
    EXPECT_EQ(read(), CUDA_ERROR_INVALID_VALUE);
    CUmemAccessDesc access{};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access.location.id = 1;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    EXPECT_CU(cuMemSetAccess(address_of(ptr), kCudaPage, &access, 1));
    EXPECT_CU(read());
    EXPECT_CU(cuCtxDisablePeerAccess(primary_context(0)));
}

} // namespace
} // namespace umf::test
