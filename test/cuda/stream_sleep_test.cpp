// Sleep and wake of the stream-ordered pool.
#include "cuda/stream_pool_rig.hpp"
#include "sharing/actors.hpp"
#include "support/party.hpp"

#include <umf/ext/error.h>
#include <umf/ext/ipc.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 12 * kMiB;

class CudaStreamSleep : public StreamPoolTest {
protected:
    umf_result_t sleep(umfx_cuda_sleep_t contents = UMFX_CUDA_SLEEP_SAVE) {
        return umfxCUDAStreamPoolSleep(pool_.get(), contents);
    }
    umf_result_t wake() { return umfxCUDAStreamPoolWake(pool_.get()); }
};

TEST_F(CudaStreamSleep, PointersAndGraphsWorkAfterWaking) {
    const SharedWord never;
    const SharedWord damaged;
    const Stream stream;
    void* weights = allocate(kSize, stream);
    void* dropped = allocate(64, stream);
    const Graph graph(stream, [&] {
        void* scratch = allocate(kSize, stream);
        stream.fill(scratch, kSize, 2);
        stream.count_other(scratch, kSize, 2, damaged);
        stream.count_other(weights, kSize, 1, damaged);
        EXPECT_OK(free(scratch, stream));
    });
    stream.stall(never, std::chrono::milliseconds(50));
    stream.fill(weights, kSize, 1);
    for (const auto contents : {UMFX_CUDA_SLEEP_SAVE, UMFX_CUDA_SLEEP_DISCARD}) {
        ASSERT_OK(sleep(contents));
        EXPECT_OK(sleep(UMFX_CUDA_SLEEP_DISCARD));
        EXPECT_EQ(mapped_bytes(provider_), 0U);
        void* ptr = nullptr;
        EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 64, stream, &ptr), kUnsupported);
        EXPECT_EQ(try_export(weights), kUnsupported);
        EXPECT_OK(free(std::exchange(dropped, nullptr), stream));
        trim();
        ASSERT_OK(wake());
        EXPECT_OK(wake());
        if (contents == UMFX_CUDA_SLEEP_DISCARD) {
            stream.fill(weights, kSize, 1);
        }
        graph.launch(stream);
        stream.finish();
        EXPECT_EQ(damaged.get(), 0U);
    }
    EXPECT_OK(sleep());
}

TEST_F(CudaStreamSleep, ItIsRefusedWhileAPeerHasABlockOpen) {
    pool_.reset();
    provider_.reset();
    serve_if_peer({scalable_pool_kind(), virtual_memory_kind()});
    start(make_virtual_provider());
    void* ptr = allocate(kSize, nullptr);
    rig_.access().fill(ptr, kMiB, 1);
    const Block block = exported(ptr, kMiB, 1);
    Peer peer;
    const Block seen = peer.open(block);
    EXPECT_EQ(sleep(), UMF_RESULT_ERROR_OUT_OF_RESOURCES);
    EXPECT_NE(std::string(umfxLastErrorText()).find("process " + std::to_string(peer.id())),
              std::string::npos);
    EXPECT_TRUE(peer.reads({block})) << "the refusal has cost the handle nothing";
    peer.close(seen);
    ASSERT_OK(sleep());
    ASSERT_OK(wake());
    EXPECT_TRUE(peer.refuses(block));
    rig_.access().fill(ptr, kMiB, 2);
    EXPECT_TRUE(peer.reads({exported(ptr, kMiB, 2)}));
}

TEST_F(CudaStreamSleep, ItIsRefusedWhileABlockIsOnItsWayAndLosesNothing) {
    const SharedWord damaged;
    const Stream stream;
    for (const bool freed : {false, true}) {
        void* block = allocate(kSize, stream);
        stream.fill(block, kSize, 1);
        stream.finish();
        umf_ipc_handle_t handle = nullptr;
        size_t length = 0;
        ASSERT_OK(umfxIPCHandOver(block, &handle, &length));
        EXPECT_OK(freed ? free(block, stream) : kOk);
        EXPECT_EQ(sleep(), UMF_RESULT_ERROR_OUT_OF_RESOURCES);
        EXPECT_NE(std::string(umfxLastErrorText()).find("hand-over"), std::string::npos);
        EXPECT_OK(freed ? kOk : try_export(block));
        void* opened = nullptr;
        size_t size = 0;
        ASSERT_OK(umfxIPCOpenThrough(plain_pool(), handle, length, &opened, &size));
        stream.count_other(opened, kSize, 1, damaged);
        stream.finish();
        EXPECT_OK(umfCloseIPCHandle(opened));
        EXPECT_OK(umfPutIPCHandle(handle));
        EXPECT_OK(sleep());
        ASSERT_OK(wake());
    }
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamSleep, AChannelGivesItsSpareBlocksBackAndWorksAfterwards) {
    const SharedWord damaged;
    const Stream stream;
    const umfx::receiver in(shared_name(), {0, 0, plain_pool()});
    const umfx::sender out(shared_name());
    for (uint32_t value = 1; value <= 2; ++value) {
        void* block = nullptr;
        ASSERT_OK(umfxChannelAllocate(out.get(), plain_pool(), kSize, kLong.count(), &block));
        stream.fill(block, kSize, value);
        stream.finish();
        ASSERT_OK(
            umfxChannelSend(out.get(), block, kSize, nullptr, 0, UMFX_SEND_GIVE, kLong.count()));
        EXPECT_EQ(sleep(), UMF_RESULT_ERROR_OUT_OF_RESOURCES);
        umfx_message_t message;
        ASSERT_OK(umfxChannelReceive(in.get(), &message, kLong.count()));
        stream.count_other(message.block, kSize, value, damaged);
        stream.finish();
        EXPECT_OK(umfxChannelRelease(message.block));
        EXPECT_OK(sleep());
        ASSERT_OK(wake());
        EXPECT_EQ(stats().live_blocks, 0U);
    }
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamSleep, AFailureAtAnyCallLosesNothing) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const TestDriver& driver = *rig_.test_driver();
    const Current current;
    void* block = allocate(4 * kMiB, nullptr);
    void* end = offset_by(block, 2 * kMiB - 64);
    bool failed = true;
    for (size_t nth = 1; failed; ++nth) {
        rig_.access().fill(end, 128, nth);
        driver.fail(nullptr, nth, CUDA_ERROR_OUT_OF_MEMORY);
        sleep();
        if (wake() != kOk) {
            EXPECT_EQ(stats().asleep, 1);
            EXPECT_OK(wake());
        }
        failed = driver.failed_call() != nullptr;
        const std::string call = failed ? driver.failed_call() : "";
        driver.fail(nullptr, 0, 0);
        ASSERT_TRUE(rig_.access().holds(end, 128, nth)) << call;
    }
    pool_.reset();
    provider_.reset();
    rig_.free_what_a_failed_release_kept();
}

TEST_F(CudaStreamSleep, AWakeOnAFullDeviceCanBeTriedAgain) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's small device";
    }
    void* block = allocate(kSize, nullptr);
    rig_.access().fill(block, kSize, 1);
    ASSERT_OK(sleep());
    {
        const Capacity capacity(kSize / 2);
        EXPECT_EQ(wake(), kOom);
        EXPECT_EQ(mapped_bytes(provider_), 0U);
    }
    ASSERT_OK(wake());
    EXPECT_TRUE(rig_.access().holds(block, kSize, 1));
}

TEST_F(CudaStreamSleep, ItNeedsVirtualMemory) {
    start(rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE));
    EXPECT_EQ(sleep(), kArg);
    EXPECT_OK(wake());
}

} // namespace
} // namespace umf::test
