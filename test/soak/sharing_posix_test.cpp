// Kills the stages of a pipeline and the creators of a name at random. Every process checks every
// byte that it is shown, and one that finds a fault exits, which the next kill reveals.
#include "sharing/actors.hpp"

#include <random>
#include <thread>

namespace umf::test {
namespace {

size_t size_of(uint64_t frame) {
    return 64 + frame * 7919 % (200 * kKiB);
}

uint64_t checked_frame(const umfx::message& message) {
    const uint64_t frame = std::stoull(message.header());
    if (message.size() != size_of(frame) || !has_pattern(message.data(), message.size(), frame)) {
        throw std::runtime_error("frame " + message.header() + " is damaged");
    }
    return frame;
}

void send_frame(const umfx::sender& out, const umfx::pool& pool, uint64_t frame) {
    umfx::block block = out.allocate(pool, size_of(frame));
    fill_pattern(block.get(), block.size(), frame);
    out.send(std::move(block), std::to_string(frame), std::chrono::milliseconds(10));
}

void play_parts() {
    const std::string name = shared_name();
    play("source", [&](Channel& /*test*/) {
        const umfx::pool pool = shared_pool();
        const umfx::sender out(name + "1", {0, 8, nullptr});
        for (uint64_t frame = 0;; ++frame) {
            send_frame(out, pool, frame);
        }
    });
    play("stage", [&](Channel& /*test*/) {
        const umfx::receiver in(name + "1", {UMFX_CHANNEL_OUTLAST_SENDERS, 0, nullptr});
        const umfx::sender out(name + "2", {0, 8, nullptr});
        for (std::map<uint64_t, uint64_t> next;;) {
            auto message = in.receive();
            const uint64_t frame = checked_frame(*message);
            ASSERT_GE(frame, std::exchange(next[message->sender_id()], frame + 1));
            out.send(std::move(*message), std::to_string(frame));
        }
    });
    play("server", [&](Channel& /*test*/) {
        for (const umfx::pool pool = shared_pool();;) {
            const auto named =
                umfx::named_block::open_or_create(name, [&] { return patterned(pool, kMiB, 1); });
            scribble(pool, 4 * kKiB);
            ASSERT_TRUE(has_pattern(named.data(), kMiB, 1));
        }
    });
}

TEST(SharingSoak, ShowsNoWrongByteAndLosesCountOfNothing) {
    play_parts();
    const char* seconds = std::getenv("UMF_SOAK_SECONDS");
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::seconds(seconds != nullptr ? std::stoi(seconds) : 4);
    const std::vector<std::string> parts = {"source", "source", "stage", "stage",
                                            "server", "server", "server"};
    std::vector<Actor> actors(parts.begin(), parts.end());
    const umfx::pool pool = shared_pool();
    umfx::sender out(shared_name() + "1", {0, 8, nullptr});
    const umfx::receiver in(shared_name() + "2", {UMFX_CHANNEL_OUTLAST_SENDERS, 0, nullptr});
    const auto drain = [&] {
        for (int count = 0; count < 64; ++count) {
            const auto message = in.try_receive();
            if (!message) {
                return;
            }
            checked_frame(*message);
        }
    };
    std::mt19937 random(1);
    uint64_t frame = 0;
    while (std::chrono::steady_clock::now() < end || in.stats().messages < 100) {
        for (auto steps = random() % 30; steps != 0; --steps) {
            send_frame(out, pool, frame++);
            drain();
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        const size_t victim = random() % actors.size();
        ASSERT_TRUE(actors[victim].was_killed_running()) << parts[victim];
        actors[victim] = Actor(parts[victim]);
    }
    for (Actor& actor : actors) {
        EXPECT_TRUE(actor.was_killed_running());
    }
    EXPECT_TRUE(eventually([&] { return drain(), in.stats().waiting == 0; }));
    EXPECT_EQ(in.stats().lost, 0U);
    const umfx_channel_stats_t sent = out.stats();
    EXPECT_EQ(sent.blocks + sent.waiting + sent.receivers + sent.dropped, 0U);
    EXPECT_LE(sent.lost, sent.messages);
    EXPECT_FALSE(out.reset());
    EXPECT_TRUE(all_comes_back(pool.get()));
    EXPECT_EQ(stats_of(pool.get()).live_blocks, 0U);
    EXPECT_EQ(umfx::named_block(shared_name(), kLong, UMFX_NAME_CREATE).data(), nullptr);
}

} // namespace
} // namespace umf::test
