#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pairing.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

class ThreadCaches : public PairingTest {};

TEST_P(ThreadCaches, WhatAnIdleThreadHasCachedIsTakenBeforeMemoryRunsOut) {
    const Provider fixed = make_fixed_provider(2 * kMiB);
    const Pool pool = pool_kind().make(fixed.get(), 0);
    for (const size_t size : {size_t{256}, size_t{4096}}) {
        size_t fitted = 0;
        const IdleThread idle([&] {
            for (void* block : take_all(pool, size)) {
                EXPECT_OK(umfPoolFree(pool.get(), block));
                ++fitted;
            }
        });
        EXPECT_GE(fitted * size, 2 * kMiB - 128 * kKiB);
        const std::vector<void*> blocks = take_all(pool, size);
        EXPECT_EQ(blocks.size(), fitted);
        for (void* block : blocks) {
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
    }
}

TEST_P(ThreadCaches, TrimmingUnderBusyThreadsHandsOutNothingTwice) {
    const BusyThreads trimmer(1, [this](size_t) {
        EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
        std::this_thread::yield();
    });
    on_threads(3, [this](size_t thread) {
        std::array<std::pair<void*, uint64_t>, 16> live{};
        for (uint64_t round = 0; round < rounds(100000) && !HasFailure(); ++round) {
            auto& [block, seed] = live.at(round * 7 % live.size());
            ASSERT_TRUE(block == nullptr || has_pattern(block, 48, seed));
            ASSERT_OK(umfPoolFree(pool_.get(), block));
            seed = round * 3 + thread;
            block = allocate_filled(48 << (round % 3), seed);
        }
    });
}

TEST_P(ThreadCaches, ShortThreadsLeaveNothingBehind) {
    const auto come_and_go = [this](size_t count) {
        for (size_t index = 0; index < count; ++index) {
            on_another_thread([this] {
                for (const size_t size : {size_t{64}, size_t{1000}, size_t{20000}}) {
                    EXPECT_OK(umfPoolFree(pool_.get(), allocate_filled(size, 1)));
                }
            });
        }
    };
    come_and_go(20);
    const Resources before = resources_in_use();
    come_and_go(rounds(2000));
    // MinGW's threads library makes an event for a lock of its own when that is first contended.
    EXPECT_TRUE(stayed_flat(before, resources_in_use(), {kOnWindows ? 2U : 0U, 4, kMiB}));
}

TEST_P(ThreadCaches, AThreadOutlivesPoolsWhoseSuccessorsReuseTheirPlace) {
    for (uint64_t round = 0; round < 50; ++round) {
        std::promise<void> used;
        std::promise<void> replaced;
        std::jthread user([&] {
            EXPECT_OK(umfPoolFree(pool_.get(), allocate_filled(64, round)));
            used.set_value();
            replaced.get_future().wait();
            if (round % 2 == 0) {
                EXPECT_EQ(pool_of(allocate_filled(64, round)), pool_.get());
            }
        });
        used.get_future().wait();
        pool_.reset();
        pool_ = pool_kind().make(provider_.get(), 0);
        replaced.set_value();
    }
}

TEST_P(ThreadCaches, ThreadsEndWhileTheirPoolIsDestroyed) {
    RecordingProvider record;
    const Provider provider = record.create();
    for (size_t round = 0; round < rounds(400); ++round) {
        Pool pool = pool_kind().make(provider.get(), 0);
        std::promise<void> used;
        const std::jthread user([&] {
            EXPECT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 64)));
            used.set_value();
        });
        used.get_future().wait();
        pool.reset();
        ASSERT_EQ(record.live_bytes(), 0U);
    }
    EXPECT_EQ(record.stray_frees(), 0U);
}

TEST_P(ThreadCaches, AProducerAndAConsumerStayBounded) {
    RecordingProvider record;
    const Provider provider = record.create();
    const Pool pool = pool_kind().make(provider.get(), 0);
    std::vector<std::atomic<void*>> ring(1024);
    on_threads(2, [&](size_t thread) {
        for (size_t index = 0; index < rounds(200000); ++index) {
            std::atomic<void*>& slot = ring[index % ring.size()];
            while ((slot == nullptr) == (thread == 1)) {
                std::this_thread::yield();
            }
            if (thread == 0) {
                slot = umfPoolMalloc(pool.get(), 1024);
            } else {
                EXPECT_OK(umfPoolFree(pool.get(), slot.exchange(nullptr)));
            }
        }
    });
    EXPECT_LE(record.live_bytes(), 4 * kMiB);
}

INSTANTIATE_TEST_SUITE_P(Builtin, ThreadCaches,
                         testing::ValuesIn(pairings({disjoint_pool_kind(), scalable_pool_kind()},
                                                    {private_os_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
