// The descriptors of virtual memory.
#include "cuda/stream_pool_rig.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"

#include <sys/resource.h>
#include <unistd.h>

namespace umf::test {
namespace {

using CudaDescriptors = GpuTest;

TEST_F(CudaDescriptors, AKeptOneOutlivesItsHandleAndAnImportIsNotExportedAgain) {
    constexpr auto kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    const Current current;
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    kind.requestedHandleTypes = kType;
    CUmemGenericAllocationHandle handle = 0;
    int kept = -1;
    int again = -1;
    EXPECT_CU(cuMemCreate(&handle, kCudaPage, &kind, 0));
    EXPECT_CU(cuMemExportToShareableHandle(&kept, handle, kType, 0));
    EXPECT_CU(cuMemRelease(handle));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the API takes a descriptor as a pointer.
    EXPECT_CU(
        cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(intptr_t{kept}), kType));
    EXPECT_NE(cuMemExportToShareableHandle(&again, handle, kType, 0), CUDA_SUCCESS);
    EXPECT_CU(cuMemRelease(handle));
    EXPECT_EQ(close(kept), 0);
}

class CudaWeights : public StreamPoolTest {
protected:
    void share_with_a_thousand_descriptors(size_t blocks, size_t size, size_t chunks_in_each) {
        const Capacity capacity(64 * 1024 * kMiB);
        pool_.reset();
        provider_.reset();
        serve_if_peer({scalable_pool_kind(), virtual_memory_kind()});
        start(make_virtual_provider());
        if (stats().device_free_bytes < (blocks + 4) * size) {
            GTEST_SKIP() << "needs " << (blocks + 4) * size / kMiB << " MiB of device memory";
        }
        rlimit before{};
        ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
        // The test driver keeps one of its own for each chunk.
        const size_t drivers = rig_.test_driver() != nullptr ? blocks * chunks_in_each : 0;
        const rlimit tight{1024 + drivers, before.rlim_max};
        ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
        {
            Peer consumer;
            std::vector<Block> opened;
            for (uint64_t index = 0; index < blocks && !HasFailure(); ++index) {
                void* end = offset_by(allocate(size, nullptr), size - 64);
                rig_.access().fill(end, 64, index);
                opened.push_back(consumer.open(exported(end, 64, index)));
            }
            for (const Block& block : opened) {
                EXPECT_TRUE(consumer.holds(block));
                consumer.close(block);
            }
        }
        EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    }
};

TEST_F(CudaWeights, FortyGiBAreExportedAndOpenedWithAThousandDescriptors) {
    share_with_a_thousand_descriptors(160, 256 * kMiB, 4);
}

TEST_F(CudaWeights, SoAreTensorsOnMoreChunksThanThereAreDescriptors) {
    share_with_a_thousand_descriptors(80, 32 * kMiB, 16);
}

} // namespace
} // namespace umf::test
