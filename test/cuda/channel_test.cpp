#include "cuda_rig.hpp"
#include "sharing/actors.hpp"

#include <umf/ext/cuda_channel.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 4 * kMiB;

// An actor that is to end well returns from the test, since the driver checks for leaks at exit.
class CudaChannel : public testing::Test {
protected:
    void send(const umfx::sender& out, uint32_t value) {
        void* block = nullptr;
        ASSERT_OK(umfxChannelAllocate(out.get(), pool_.get(), kSize, kLong.count(), &block));
        stream_.fill(block, kSize, value);
        EXPECT_OK(umfxCUDAChannelSend(out.get(), block, kSize, &value, sizeof value, UMFX_SEND_GIVE,
                                      kLong.count(), stream_));
    }

    umf_result_t check_next(const umfx::receiver& in) {
        umfx_message_t message;
        const umf_result_t result =
            umfxCUDAChannelReceive(in.get(), &message, kLong.count(), stream_);
        if (uint32_t value = 0; result == kOk) {
            std::memcpy(&value, message.header, sizeof value);
            stream_.count_other(message.block, message.size, value, wrong_words_);
            EXPECT_OK(umfxCUDAChannelRelease(message.block, stream_));
        }
        return result;
    }

    umfx::receiver open_receiver() { return umfx::receiver(shared_name(), {0, 0, pool_.get()}); }

    Current current_;
    Provider provider_ = make_virtual_provider();
    Pool pool_ = make_scalable_pool(provider_.get());
    SharedWord gate_;
    SharedWord wrong_words_;
    Stream stream_;
};

TEST_F(CudaChannel, OrdersKernelsWhileNeitherHostWaits) {
    if (role() == "sender") {
        const auto test = Channel::from_standard_streams();
        const umfx::sender out(shared_name());
        send(out, 1);
        stream_.finish();
        test->read_line();
        stream_.stall(gate_, kLong);
        send(out, 2);
        test->read_line();
        gate_.set(1);
        stream_.finish();
        test->write_line("filled");
        test->read_line();
        // The receiver's kernel has not run yet, so this must be another block.
        send(out, 3);
        stream_.finish();
        return;
    }
    const umfx::receiver in = open_receiver();
    Actor sender("sender");
    EXPECT_OK(check_next(in));
    stream_.finish();
    sender.tell();
    stream_.stall(gate_, kLong);
    EXPECT_OK(check_next(in));
    EXPECT_EQ(cuStreamQuery(stream_), CUDA_ERROR_NOT_READY);
    sender.tell();
    EXPECT_EQ(sender.hear(), "filled");
    EXPECT_TRUE(sender.ends_well());
    gate_.set(1);
    EXPECT_OK(check_next(in));
    EXPECT_EQ(check_next(in), kNoSenders);
    stream_.finish();
    EXPECT_EQ(wrong_words_.get(), 0U);
}

TEST_F(CudaChannel, KeepsABlockThatHasComeBackExportedForReuse) {
    const umfx::receiver in = open_receiver();
    const umfx::sender out(shared_name());
    send(out, 1);
    EXPECT_OK(check_next(in));
    stream_.finish();
    // Allocating another size frees the spare blocks that can't be reused.
    void* block = nullptr;
    EXPECT_EQ(out.stats().blocks, 0U);
    EXPECT_OK(umfxChannelAllocate(out.get(), pool_.get(), 2 * kSize, 0, &block));
    EXPECT_EQ(stats_of(pool_.get()).exported_blocks, 2U);
    EXPECT_OK(umfFree(block));
}

TEST_F(CudaChannel, AsksForAnOpenerAndLosesNothing) {
    const umfx::receiver in(shared_name());
    const umfx::sender out(shared_name(), {UMFX_CHANNEL_LATEST, 0, nullptr});
    send(out, 7);
    stream_.finish();
    EXPECT_EQ(check_next(in), UMFX_RESULT_NEEDS_OPENER);
    EXPECT_OK(umfxChannelSetOpener(in.get(), pool_.get()));
    EXPECT_OK(check_next(in));
    stream_.finish();
    EXPECT_EQ(wrong_words_.get(), 0U);
}

TEST_F(CudaChannel, DeliversAfterTheSenderHasDestroyedItsPoolAndExited) {
    if (role() == "sender") {
        for (uint32_t value = 0; value < 3; ++value) {
            send(umfx::sender(shared_name()), value);
        }
        stream_.finish();
        pool_.reset();
        provider_.reset();
        return;
    }
    const umfx::receiver in = open_receiver();
    EXPECT_TRUE(Actor("sender").ends_well());
    while (check_next(in) == kOk) {
    }
    stream_.finish();
    EXPECT_EQ(in.stats().messages, 3U);
    EXPECT_EQ(wrong_words_.get(), 0U);
}

TEST_F(CudaChannel, FreesAStreamThatWaitsForAKilledSender) {
    play("sender", [&](Channel& test) {
        const umfx::sender out(shared_name());
        send(out, 1);
        stream_.finish();
        stream_.stall(gate_, std::chrono::seconds(5));
        send(out, 2);
        test.read_line();
    });
    const umfx::receiver in = open_receiver();
    Actor sender("sender");
    EXPECT_OK(check_next(in));
    EXPECT_OK(check_next(in));
    sender.kill();
    EXPECT_TRUE(eventually([&] { return cuStreamQuery(stream_) == CUDA_SUCCESS; }));
    EXPECT_EQ(in.stats().lost, 1U);
}

TEST_F(CudaChannel, NamesADeviceBlockPastItsPublishersDeath) {
    const auto hold = [&](Channel& test) {
        umfx::named_block named(shared_name(), kLong, UMFX_NAME_CREATE, pool_.get());
        if (named.data() == nullptr) {
            void* block = umfPoolMalloc(pool_.get(), kSize);
            stream_.fill(block, kSize, 7);
            stream_.finish();
            EXPECT_OK(umfxNameComplete(named.get(), block, kSize, nullptr, 0));
        }
        test.write_line("open");
        test.read_line();
    };
    play("holder", hold);
    Actor publisher("holder");
    ASSERT_EQ(publisher.hear(), "open");
    Actor heir("holder");
    ASSERT_EQ(heir.hear(), "open");
    publisher.kill();
    const umfx::named_block named(shared_name(), kLong, 0, pool_.get());
    stream_.count_other(named.data(), kSize, 7, wrong_words_);
    stream_.finish();
    EXPECT_EQ(wrong_words_.get(), 0U);
    heir.kill();
}

} // namespace
} // namespace umf::test
