// The CUDA provider's virtual-memory mode.
#include "cuda/cuda_rig.hpp"
#include "support/builtin.hpp"
#include "support/party.hpp"

#include <umf/pools/pool_proxy.h>
#include <umf/pools/pool_scalable.h>

namespace umf::test {
namespace {

class CudaVirtualMemory : public GpuTest {
protected:
    void SetUp() override {
        GpuTest::SetUp();
        if (!IsSkipped()) {
            provider_ = make_virtual_provider(512 * kMiB);
        }
    }

    void* allocate(size_t size, size_t alignment = 0) {
        void* ptr = nullptr;
        EXPECT_OK(umfMemoryProviderAlloc(provider_.get(), size, alignment, &ptr));
        return ptr;
    }

    umf_result_t free(void* ptr, size_t size = 0) {
        return umfMemoryProviderFree(provider_.get(), ptr, size);
    }

    umf_result_t split(void* ptr, size_t total, size_t first) {
        return umfMemoryProviderAllocationSplit(provider_.get(), ptr, total, first);
    }

    umf_result_t merge(void* lower, void* upper, size_t total) {
        return umfMemoryProviderAllocationMerge(provider_.get(), lower, upper, total);
    }

    Provider provider_;
};

TEST_F(CudaVirtualMemory, MapsWholePagesOnDemandLowestAddressFirst) {
    EXPECT_EQ(mapped_bytes(provider_), 0U);
    void* first = allocate(3 * kCudaPage);
    void* second = allocate(1);
    void* third = allocate(kCudaPage);
    void* fourth = allocate(1);
    EXPECT_EQ(second, offset_by(first, 3 * kCudaPage));
    EXPECT_EQ(third, offset_by(second, kCudaPage));
    EXPECT_EQ(mapped_bytes(provider_), 6 * kCudaPage);
    EXPECT_OK(free(first));
    EXPECT_OK(free(third, kCudaPage));
    EXPECT_EQ(mapped_bytes(provider_), 2 * kCudaPage);
    EXPECT_EQ(allocate(kCudaPage), first);
    EXPECT_OK(free(fourth, 1));
    size_t peak = 0;
    EXPECT_OK(umfxCUDAMemoryProviderGetMappedBytes(provider_.get(), nullptr, &peak));
    EXPECT_EQ(peak, 6 * kCudaPage);
    rig_.expect_thread_state_kept();
}

TEST_F(CudaVirtualMemory, RefusesBadRequestsAndLosesNothing) {
    void* ptr = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), 0, 0, &ptr), kArg);
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), 64, 48, &ptr), kAlign);
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), SIZE_MAX, 0, &ptr), kOom);
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), 513 * kMiB, 0, &ptr), kOom);
    ptr = allocate(2 * kCudaPage, 64 * kMiB);
    EXPECT_EQ(address_of(ptr) % (64 * kMiB), 0U);
    EXPECT_EQ(free(offset_by(ptr, kCudaPage)), kArg);
    EXPECT_EQ(free(ptr, kCudaPage), kArg);
    EXPECT_EQ(split(ptr, 2 * kCudaPage, 4096), kArg);
    EXPECT_EQ(split(ptr, 3 * kCudaPage, kCudaPage), kArg);
    EXPECT_EQ(merge(ptr, offset_by(ptr, kCudaPage), 2 * kCudaPage), kArg);
    EXPECT_OK(free(ptr, 2 * kCudaPage));
    EXPECT_EQ(free(ptr), kArg);
    EXPECT_EQ(umfxCUDAMemoryProviderGetMappedBytes(make_os_provider().get(), nullptr, nullptr),
              kArg);
}

TEST_F(CudaVirtualMemory, MergedAndSplitPiecesKeepTheirBytes) {
    void* lower = allocate(4 * kCudaPage);
    void* upper = allocate(kCudaPage);
    ASSERT_OK(merge(lower, upper, 5 * kCudaPage));
    void* tail = offset_by(lower, 3 * kCudaPage);
    rig_.access().fill(tail, 2 * kCudaPage, 1);
    ASSERT_OK(split(lower, 5 * kCudaPage, 3 * kCudaPage));
    EXPECT_OK(free(lower, 3 * kCudaPage));

    const size_t before = mapped_bytes(provider_);
    EXPECT_EQ(allocate(2 * kCudaPage), lower);
    EXPECT_EQ(mapped_bytes(provider_), before) << "pages that were still mapped are used again";
    rig_.access().fill(lower, 2 * kCudaPage, 2);
    EXPECT_TRUE(rig_.access().holds(tail, 2 * kCudaPage, 1));
    EXPECT_OK(free(lower));
    EXPECT_OK(free(tail));
    EXPECT_EQ(mapped_bytes(provider_), 0U);
}

TEST_F(CudaVirtualMemory, OnePageKeepsLittleOfALargeAllocationMapped) {
    void* ptr = allocate(256 * kMiB);
    ASSERT_OK(split(ptr, 256 * kMiB, kCudaPage));
    EXPECT_OK(free(offset_by(ptr, kCudaPage)));
    EXPECT_LE(mapped_bytes(provider_), 64 * kMiB);
}

TEST_F(CudaVirtualMemory, AFreeWaitsForWorkThatUsesTheMemory) {
    const SharedWord never;
    const SharedWord wrong;
    const Stream stream;
    void* ptr = allocate(kCudaPage);
    stream.fill(ptr, kCudaPage, 7);
    stream.stall(never, std::chrono::milliseconds(50));
    stream.count_other(ptr, kCudaPage, 8, wrong);
    EXPECT_OK(free(ptr));
    EXPECT_EQ(wrong.get(), kCudaPage / 4);
}

TEST_F(CudaVirtualMemory, NoPoolWaitsForTheDevice) {
    const SharedWord gate;
    const SharedWord ran;
    const Stream stream;
    for (const umf_pool_create_flags_t flags :
         {UMF_POOL_CREATE_FLAG_NONE, UMF_POOL_CREATE_FLAG_DISABLE_TRACKING}) {
        for (const auto* ops : {umfProxyPoolOps(), umfScalablePoolOps(), umfDisjointPoolOps()}) {
            umf_memory_pool_handle_t made = nullptr;
            ASSERT_OK(umfPoolCreate(ops, provider_.get(), nullptr, flags, &made));
            const Pool pool(made);
            gate.set(0);
            ran.set(0);
            stream.stall(gate);
            stream.fill(ran.address(), 4, 1);
            EXPECT_OK(umfPoolFree(made, umfPoolMalloc(made, 200 * kMiB)));
            umfPoolTrimMemory(made, 0);
            EXPECT_EQ(mapped_bytes(provider_), 0U);
            EXPECT_EQ(ran.get(), 0U);
            gate.set(1);
            stream.finish();
        }
    }
}

TEST_F(CudaVirtualMemory, AnotherDeviceGetsAccessToPresentAndLaterMemory) {
    EXPECT_OK(umfxCUDAMemoryProviderAllowAccess(provider_.get(), 0));
    EXPECT_EQ(umfxCUDAMemoryProviderAllowAccess(provider_.get(), 1000), kArg);
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's two devices";
    }
    const SharedWord word;
    const auto peer_reads = [&](void* ptr) {
        const Current peer(1);
        return cuMemcpyDtoH(word.address(), address_of(ptr), 4) == CUDA_SUCCESS;
    };
    void* present = offset_by(allocate(70 * kMiB), 69 * kMiB);
    EXPECT_FALSE(peer_reads(present));
    void* meanwhile = nullptr;
    EXPECT_TRUE(rig_.test_driver()->overlaps(
        "cuMemMap", [&] { meanwhile = allocate(1); },
        [&] { EXPECT_OK(umfxCUDAMemoryProviderAllowAccess(provider_.get(), 1)); }));
    EXPECT_TRUE(peer_reads(present));
    EXPECT_TRUE(peer_reads(meanwhile));
    EXPECT_TRUE(peer_reads(allocate(1)));
}

TEST_F(CudaVirtualMemory, AFailureAtAnyCallOfAnAllocationLeavesNothingMapped) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const TestDriver& driver = *rig_.test_driver();
    const Current current;
    for (size_t nth = 1;; ++nth) {
        void* ptr = nullptr;
        driver.fail(nullptr, nth, CUDA_ERROR_OUT_OF_MEMORY);
        const umf_result_t result = umfMemoryProviderAlloc(provider_.get(), 70 * kMiB, 0, &ptr);
        if (driver.failed_call() == nullptr) {
            EXPECT_OK(result);
            EXPECT_GT(nth, 9U);
            break;
        }
        EXPECT_EQ(result, kOom) << driver.failed_call();
        EXPECT_EQ(mapped_bytes(provider_) + driver.live("memory"), 0U) << driver.failed_call();
    }
    driver.fail(nullptr, 0, 0);
}

TEST_F(CudaVirtualMemory, NoSlowCallOfTheDriverHoldsAnAllocationUp) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const auto life_of_a_block = [&] {
        void* ptr = allocate(40 * kMiB);
        size_t size = 0;
        EXPECT_OK(umfMemoryProviderGetIPCHandleSize(provider_.get(), &size));
        HandleBytes blob(size);
        EXPECT_OK(umfMemoryProviderGetIPCHandle(provider_.get(), ptr, 40 * kMiB, blob.data()));
        EXPECT_OK(free(ptr));
    };
    for (const char* slow :
         {"cuMemAddressReserve", "cuMemCreate", "cuMemMap", "cuMemSetAccess",
          "cuMemExportToShareableHandle", "cuMemFreeHost", "cuMemUnmap", "cuMemRelease"}) {
        void* meanwhile = nullptr;
        EXPECT_TRUE(rig_.test_driver()->overlaps(slow, life_of_a_block, [&] {
            meanwhile = allocate(kCudaPage);
            rig_.access().fill(meanwhile, kCudaPage, 1);
        }));
        EXPECT_TRUE(rig_.access().holds(meanwhile, kCudaPage, 1)) << slow;
        EXPECT_OK(free(meanwhile));
        EXPECT_EQ(mapped_bytes(provider_), 0U) << slow;
    }
}

TEST_F(CudaVirtualMemory, BlocksAreFitForRdmaWhereTheDeviceOffersIt) {
    const Current current;
    int offered = 0;
    int capable = 0;
    EXPECT_CU(cuDeviceGetAttribute(&offered,
                                   CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0));
    EXPECT_CU(cuPointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                                    address_of(allocate(1))));
    EXPECT_EQ(capable != 0, offered != 0);
}

TEST_F(CudaVirtualMemory, ADeviceWithNeitherHandlesNorRdmaStillAllocates) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const Lacking rdma(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    const Lacking descriptors(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
    const Lacking nt_handles(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED);
    provider_ = make_virtual_provider();
    const Pool pool = make_disjoint_pool(provider_.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(try_export(block), kUnsupported);
}

TEST_F(CudaVirtualMemory, AHandleCoversOnlyThePagesUnderItsBlock) {
    const Pairing pairing{scalable_pool_kind(), virtual_memory_kind()};
    provider_.reset();
    serve_if_peer(pairing);

    Peer producer;
    producer.share(40 * kMiB, 1);
    const Block wide = producer.share(70 * kMiB + 1, 2);
    const Block narrow = producer.share(kMiB, 3);
    LocalParty consumer(pairing);
    const Block seen = consumer.open(narrow);
    EXPECT_TRUE(consumer.holds(seen));
    if (rig_.test_driver() != nullptr) {
        EXPECT_LE(rig_.test_driver()->live("import"), 2U);
    }
    consumer.close(seen);
    EXPECT_TRUE(consumer.reads({wide}));
}

TEST_F(CudaVirtualMemory, EachModeOpensTheOthersHandles) {
    provider_.reset();
    serve_if_peer({scalable_pool_kind(), virtual_memory_kind()});
    Peer in_virtual_mode;
    LocalParty plain({scalable_pool_kind(), rig_.provider_kind("Cuda", UMF_MEMORY_TYPE_DEVICE)});
    EXPECT_TRUE(plain.reads({in_virtual_mode.share(kMiB, 1)}));
    EXPECT_TRUE(in_virtual_mode.reads({plain.share(kMiB, 2)}));
    in_virtual_mode.trim_imports();
}

} // namespace
} // namespace umf::test
