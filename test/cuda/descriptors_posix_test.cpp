// The descriptors of virtual memory.
#include "cuda/stream_pool_rig.hpp"
#include "sharing/actors.hpp"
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

TEST_F(CudaWeights, HandOversNamesAndChannelsWorkBeyondTheDescriptorsThatAreKept) {
    constexpr size_t kSize = 32 * kMiB;
    constexpr rlim_t kLimit = 1024;
    const SharedWord damaged;
    const Stream stream;
    if (role() == "consumer") {
        const auto check = [&](const void* block, uint32_t value) {
            stream.count_other(block, kSize, value, damaged);
            stream.finish();
        };
        const auto test = Channel::from_standard_streams();
        const HandleBytes handle = from_text(test->read_line().value_or(""));
        void* opened = nullptr;
        size_t size = 0;
        ASSERT_OK(umfxIPCOpenThrough(plain_pool(), handle.data(), handle.size(), &opened, &size));
        check(opened, 1);
        EXPECT_OK(umfCloseIPCHandle(opened));
        check(umfx::named_block(shared_name(), kLong, 0, plain_pool()).data(), 2);
        const umfx::receiver in(shared_name() + "-channel", {0, 0, plain_pool()});
        test->write_line("listening");
        umfx_message_t message;
        ASSERT_OK(umfxChannelReceive(in.get(), &message, kLong.count()));
        check(message.block, 3);
        EXPECT_OK(umfxChannelRelease(message.block));
        EXPECT_EQ(damaged.get(), 0U);
        return;
    }
    const auto filled = [&](uint32_t value) {
        void* block = allocate(kSize, stream);
        stream.fill(block, kSize, value);
        stream.finish();
        return block;
    };
    rlimit before{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    const rlimit tight{kLimit, before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
    for (size_t chunks = 0; chunks < kLimit / 4; chunks += kSize / kCudaPage) {
        EXPECT_OK(try_export(allocate(kSize, stream)));
    }
    umfx_named_block_t* named = nullptr;
    EXPECT_OK(umfxNamePublish(shared_name().c_str(), filled(2), kSize, nullptr, 0, &named));
    Actor consumer("consumer");
    void* given = filled(1);
    const HandleBytes handle = hand_over(given);
    EXPECT_OK(free(given, stream));
    trim();
    consumer.tell(to_text(handle));
    EXPECT_EQ(consumer.hear(), "listening");
    const umfx::sender out(shared_name() + "-channel");
    EXPECT_OK(
        umfxChannelSend(out.get(), filled(3), kSize, nullptr, 0, UMFX_SEND_GIVE, kLong.count()));
    EXPECT_TRUE(consumer.ends_well());
    EXPECT_OK(umfxNameClose(named));
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
}

} // namespace
} // namespace umf::test
