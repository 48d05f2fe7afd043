#include "actors.hpp"

#include <set>
#include <thread>

#ifdef _WIN32
#include <windows.h>
#else
#include <poll.h>
#endif

namespace umf::test {
namespace {

using std::chrono::milliseconds;

constexpr size_t kSize = 40 * kKiB;
constexpr milliseconds kTry{0};

bool becomes_ready(intptr_t handle, milliseconds limit) {
#ifdef _WIN32
    return WaitForSingleObject(pointer_to(static_cast<uintptr_t>(handle)),
                               static_cast<DWORD>(limit.count())) == WAIT_OBJECT_0;
#else
    pollfd watched{static_cast<int>(handle), POLLIN, 0};
    return poll(&watched, 1, static_cast<int>(limit.count())) == 1;
#endif
}

void send_frame(const umfx::sender& out, const umfx::pool& pool, uint64_t frame) {
    umfx::block block =
        frame % 3 == 0 ? umfx::block(pool, kSize) : out.allocate(pool, kSize, kLong);
    fill_pattern(block.get(), kSize, frame);
    const std::string header = std::to_string(frame);
    EXPECT_TRUE(frame % 2 == 0 ? out.send(std::move(block), header, kLong)
                               : out.send(block, header, kLong));
}

uint64_t checked_frame(const umfx::message& message) {
    const uint64_t frame = std::stoull(message.header());
    EXPECT_TRUE(message.size() == kSize && has_pattern(message.data(), kSize, frame)) << frame;
    return frame;
}

void expect_frames_and_the_end(const umfx::receiver& in, uint64_t count) {
    uint64_t next = 0;
    while (const auto message = in.receive(kLong)) {
        ASSERT_EQ(checked_frame(*message), next++);
    }
    EXPECT_EQ(next, count);
}

TEST(Channel, DeliversEachSendersMessagesInOrder) {
    constexpr uint64_t kFrames = 500;
    play("sender", [](Channel& test) {
        const umfx::pool pool = shared_pool();
        const umfx::sender out(shared_name());
        test.write_line("open");
        for (uint64_t frame = 0; frame < kFrames; ++frame) {
            send_frame(out, pool, frame);
        }
    });
    Actor early("sender");
    ASSERT_EQ(early.hear(), "open");
    const umfx::receiver in(shared_name());
    Actor late("sender");
    ASSERT_EQ(late.hear(), "open");
    std::map<uint64_t, uint64_t> next;
    while (const auto message = in.receive(kLong)) {
        ASSERT_EQ(checked_frame(*message), next[message->sender_id()]++);
    }
    EXPECT_EQ(in.stats().messages, 2 * kFrames);
    EXPECT_TRUE(early.ends_well() && late.ends_well());
}

TEST(Channel, GivesEachMessageToOneReceiverOrToAll) {
    const umfx::pool pool = shared_pool();
    const umfx::receiver receivers[] = {umfx::receiver(shared_name()),
                                        umfx::receiver(shared_name())};
    for (const uint32_t flags : {UMFX_CHANNEL_DEFAULT, UMFX_CHANNEL_TO_ALL}) {
        const umfx::sender out(shared_name(), {flags, 0, nullptr});
        for (uint64_t frame = 0; frame < 20; ++frame) {
            send_frame(out, pool, frame);
        }
        std::set<uint64_t> seen;
        for (const umfx::receiver& in : receivers) {
            EXPECT_EQ(in.stats().waiting, flags != 0 ? 20U : 10U);
            while (const auto message = in.try_receive()) {
                seen.insert(checked_frame(*message));
            }
            fill_pattern(out.allocate(pool, kSize).get(), kSize, 999);
        }
        EXPECT_EQ(seen.size(), 20U);
    }
    EXPECT_TRUE(all_comes_back(pool.get()));
    EXPECT_EQ(stats_of(pool.get()).live_blocks, 0U);
}

TEST(Channel, KeepsRelatedMessagesWithOneReceiver) {
    umfx::receiver receivers[] = {umfx::receiver(shared_name()), umfx::receiver(shared_name())};
    const umfx::sender out(shared_name(), {0, 2, nullptr});
    const auto follow = [&] {
        return umfxChannelSend(out.get(), nullptr, 0, "b", 1, UMFX_SEND_SAME_RECEIVER, 0);
    };
    EXPECT_TRUE(out.send("a", kLong));
    EXPECT_OK(follow());
    EXPECT_EQ(follow(), UMFX_RESULT_TIMED_OUT);
    const size_t chosen = receivers[0].stats().waiting != 0 ? 0 : 1;
    EXPECT_EQ(receivers[chosen].stats().waiting, 2U);
    EXPECT_FALSE(receivers[chosen].reset());
    EXPECT_OK(follow());
    EXPECT_EQ(out.stats().lost, 3U);
    EXPECT_EQ(receivers[1 - chosen].stats().waiting, 0U);
}

TEST(Channel, WaitsForAReceiverAndForRoomAndSaysSoThroughItsHandles) {
    const umfx::sender out(shared_name(), {0, 2, nullptr});
    const intptr_t room = out.wait_handle();
    EXPECT_FALSE(out.send("a", milliseconds(20)));
    EXPECT_FALSE(becomes_ready(room, kTry));
    const umfx::receiver in(shared_name());
    const intptr_t news = in.wait_handle();
    EXPECT_TRUE(becomes_ready(room, kLong));
    EXPECT_FALSE(in.try_receive());
    EXPECT_FALSE(becomes_ready(news, kTry));
    const std::string longest(UMFX_CHANNEL_MAX_HEADER, 'b');
    EXPECT_TRUE(out.send("", kTry) && out.send(longest, kTry));
    EXPECT_FALSE(out.send("c", kTry));
    EXPECT_TRUE(becomes_ready(news, kLong));
    EXPECT_EQ(in.try_receive()->header(), "");
    EXPECT_TRUE(becomes_ready(room, kLong));
    std::thread blocked([&] { EXPECT_TRUE(out.send("c", kLong) && out.send("d", kLong)); });
    for (const std::string& header : {longest, std::string("c"), std::string("d")}) {
        EXPECT_EQ(in.receive(kLong)->header(), header);
    }
    blocked.join();
}

TEST(Channel, CanKeepOnlyTheLatestAndCountsTheRest) {
    const umfx::pool pool = shared_pool();
    const umfx::sender out(shared_name(), {UMFX_CHANNEL_LATEST, 0, nullptr});
    send_frame(out, pool, 2);
    const umfx::receiver in(shared_name());
    std::thread camera([&] {
        for (uint64_t frame = 1; frame <= 2000; ++frame) {
            send_frame(out, pool, frame);
        }
    });
    for (uint64_t last = 0; last != 2000;) {
        const uint64_t frame = checked_frame(*in.receive(kLong));
        EXPECT_GT(frame, std::exchange(last, frame));
    }
    camera.join();
    send_frame(out, pool, 1);
    send_frame(out, pool, 2);
    EXPECT_EQ(checked_frame(*in.try_receive()), 2U);
    EXPECT_EQ(out.stats().dropped + in.stats().messages, 2003U);
    EXPECT_TRUE(all_comes_back(pool.get()));
}

TEST(Channel, LetsAReceiverKeepAnyNumberOfBlocksPastBothCloses) {
    const umfx::pool pool = shared_pool();
    std::vector<umfx::message> kept;
    {
        const umfx::receiver in(shared_name(), {UMFX_CHANNEL_READ_ONLY, 0, nullptr});
        const umfx::sender out(shared_name());
        for (uint64_t frame = 0; frame < 1000; ++frame) {
            send_frame(out, pool, frame);
            kept.push_back(*in.try_receive());
        }
    }
    scribble(pool, kSize);
    EXPECT_EQ(access_at(kept[0].data()), Access::kRead);
    for (const umfx::message& message : kept) {
        checked_frame(message);
    }
    kept.clear();
    EXPECT_TRUE(all_comes_back(pool.get()));
}

TEST(Channel, HasAnAllocationWaitForBlocksUnderABudget) {
    const umfx::pool pool = shared_pool(16 * kMiB);
    const umfx::receiver in(shared_name());
    const umfx::sender out(shared_name());
    void* block = nullptr;
    EXPECT_EQ(umfxChannelAllocate(out.get(), pool.get(), kGiB, UMFX_FOREVER, &block), kOom);
    umf_result_t result = kOk;
    while ((result = umfxChannelAllocate(out.get(), pool.get(), 4 * kMiB, 20, &block)) == kOk) {
        ASSERT_OK(umfxChannelSend(out.get(), block, 4 * kMiB, nullptr, 0, UMFX_SEND_GIVE, 0));
    }
    EXPECT_EQ(result, kTimedOut);
    std::thread consumer([&] { EXPECT_TRUE(in.receive(kLong) && in.receive(kLong)); });
    const umfx::block reused = out.allocate(pool, 4 * kMiB, kLong);
    EXPECT_OK(umfxPoolMallocWait(pool.get(), 4 * kMiB, 0, kLong.count(), &block));
    consumer.join();
    EXPECT_OK(umfFree(block));
}

TEST(Channel, DeliversWhatAKilledSenderHadSent) {
    play("sender", [](Channel& test) {
        const umfx::pool pool = shared_pool();
        const umfx::sender out(shared_name());
        for (uint64_t frame = 0; frame < 30; ++frame) {
            send_frame(out, pool, frame);
        }
        test.write_line("sent");
        test.read_line();
    });
    const umfx::receiver in(shared_name());
    Actor sender("sender");
    ASSERT_EQ(sender.hear(), "sent");
    sender.kill();
    expect_frames_and_the_end(in, 30);
}

TEST(Channel, GetsAKilledReceiversBlocksBackAndCountsWhatItMissed) {
    play("receiver", [](Channel& test) {
        const umfx::receiver in(shared_name());
        const auto kept = in.receive(kLong);
        test.write_line("received");
        test.read_line();
    });
    const umfx::pool pool = shared_pool();
    const umfx::sender out(shared_name());
    Actor receiver("receiver");
    for (uint64_t frame = 0; frame < 10; ++frame) {
        EXPECT_TRUE(out.send(patterned(pool, kSize, frame), "", kLong));
    }
    ASSERT_EQ(receiver.hear(), "received");
    EXPECT_EQ(stats_of(pool.get()).deferred_blocks, 10U);

    // One that takes nothing holds up only its own messages.
    const umfx::receiver other(shared_name());
    for (int round = 0; round < 200; ++round) {
        ASSERT_TRUE(out.send("", kTry) && other.try_receive());
    }
    receiver.kill();
    EXPECT_TRUE(all_comes_back(pool.get()));
    EXPECT_EQ(out.stats().lost, 9U);
}

TEST(Channel, DeliversWhatAKilledStageHadPassedOn) {
    const std::string second = shared_name() + "2";
    play("stage", [&](Channel& test) {
        const umfx::receiver in(shared_name());
        const umfx::sender out(second);
        for (int count = 0; count < 30; ++count) {
            auto message = in.receive(kLong);
            EXPECT_TRUE(out.send(std::move(*message), message->header(), kLong));
        }
        test.write_line("passed on");
        test.read_line();
    });
    const umfx::pool pool = shared_pool();
    const umfx::sender out(shared_name());
    const umfx::receiver in(second);
    Actor stage("stage");
    for (uint64_t frame = 0; frame < 30; ++frame) {
        send_frame(out, pool, frame);
    }
    ASSERT_EQ(stage.hear(), "passed on");
    stage.kill();
    EXPECT_EQ(out.stats().blocks, 0U);
    fill_pattern(out.allocate(pool, kSize).get(), kSize, 999);
    scribble(pool, kSize);
    expect_frames_and_the_end(in, 30);
    EXPECT_TRUE(all_comes_back(pool.get()));
}

TEST(Channel, RefusesBadInputAndSendsNothing) {
    const umfx::pool pool = shared_pool();
    const umfx::pool unshared(umfx::provider::os());
    const umfx::sender out(shared_name());
    const umfx::block block(pool, kSize);
    const std::string text(UMFX_CHANNEL_MAX_HEADER + 1, 't');
    EXPECT_EQ(umfxChannelSend(out.get(), text.data(), 1, nullptr, 0, 0, UMFX_FOREVER), kArg);
    const umfx::receiver in(shared_name());
    EXPECT_EQ(umfxChannelSend(out.get(), block.get(), kGiB, nullptr, 0, 0, 0), kArg);
    EXPECT_EQ(umfxChannelSend(out.get(), block.data() + 1, 1, nullptr, 0, UMFX_SEND_GIVE, 0), kArg);
    EXPECT_EQ(umfxChannelSend(out.get(), nullptr, 0, text.data(), text.size(), 0, 0), kArg);
    EXPECT_EQ(umfxChannelSend(in.get(), nullptr, 0, nullptr, 0, 0, 0), kArg);
    EXPECT_THROW(out.send(umfx::block(unshared, kSize)), std::system_error);
    EXPECT_THROW(umfx::sender(shared_name(), {0, 4097, nullptr}), std::system_error);
    EXPECT_THROW(umfx::sender(shared_name(), {64, 0, nullptr}), std::system_error);
    EXPECT_FALSE(in.try_receive());
    EXPECT_EQ(out.stats().blocks, 0U);
}

} // namespace
} // namespace umf::test
