// What the scalable pool keeps, strands and touches, over private and shared memory.
#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pairing.hpp"
#include "support/process.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <algorithm>
#include <cstring>
#include <list>
#include <random>
#include <utility>

namespace umf::test {
namespace {

class Resident : public PairingTest {
protected:
    void SetUp() override {
        if (kSanitized || kOnWindows) {
            GTEST_SKIP() << "needs the kernel's own count of resident memory";
        }
        PairingTest::SetUp();
        start_ = resources_in_use().resident_bytes;
    }

    size_t growth() const { return std::max(resources_in_use().resident_bytes, start_) - start_; }

    std::vector<void*> make_peak(size_t bytes, size_t size) {
        std::vector<void*> blocks(bytes / size);
        for (void*& block : blocks) {
            block = std::memset(umfPoolMalloc(pool_.get(), size), 1, size);
        }
        std::shuffle(blocks.begin(), blocks.end(), std::mt19937(1));
        return blocks;
    }

    bool light_work_brings_growth_below(size_t bytes) {
        return eventually([&] {
            for (int round = 0; round < 50; ++round) {
                EXPECT_OK(umfPoolFree(pool_.get(), umfPoolMalloc(pool_.get(), 32)));
            }
            return growth() < bytes;
        });
    }

    size_t start_ = 0;
};

TEST_P(Resident, APeakGoesBackAroundItsSurvivorsAndFromIdleThreads) {
    std::vector<void*> blocks;
    const IdleThread builder([&] {
        blocks = make_peak(128 * kMiB, 3000);
        for (; blocks.size() > 500; blocks.pop_back()) {
            EXPECT_OK(umfPoolFree(pool_.get(), blocks.back()));
        }
    });
    EXPECT_TRUE(light_work_brings_growth_below(16 * kMiB)) << growth();
    for (const void* block : blocks) {
        const auto* bytes = static_cast<const char*>(block);
        ASSERT_EQ(std::count(bytes, bytes + 3000, 1), 3000);
    }
}

TEST_P(Resident, CallocOfFreshMemoryTouchesNothingAndOfUsedMemoryClearsIt) {
    void* fresh = umfPoolCalloc(pool_.get(), 128, kMiB);
    ASSERT_NE(fresh, nullptr);
    EXPECT_LT(growth(), 4 * kMiB);
    std::memset(fresh, 1, 6 * kMiB);
    ASSERT_OK(umfPoolFree(pool_.get(), fresh));
    EXPECT_TRUE(is_zeroed(umfPoolCalloc(pool_.get(), 8, kMiB), 8 * kMiB));
}

TEST_P(Resident, AGrowingBufferIsCopiedLittleAndNeverHeldTwice) {
    constexpr size_t kStep = 64 * kKiB;
    constexpr size_t kFinal = 96 * kMiB;
    void* buffer = nullptr;
    size_t moved_bytes = 0;
    for (size_t size = kStep; size <= kFinal; size += kStep) {
        void* grown = umfPoolRealloc(pool_.get(), buffer, size);
        ASSERT_NE(grown, nullptr);
        moved_bytes += std::exchange(buffer, grown) != grown ? size : 0;
        fill_pattern(offset_by(buffer, size - kStep), kStep, size);
        // A neighbour keeps it from simply growing in place.
        ASSERT_TRUE(size % (8 * kMiB) != 0 || umfPoolMalloc(pool_.get(), 100 * kKiB) != nullptr);
    }
    EXPECT_LE(moved_bytes, 6 * kFinal);
    EXPECT_LT(growth(), kFinal * 3 / 2);
    for (size_t size = kStep; size <= kFinal; size += kStep) {
        ASSERT_TRUE(has_pattern(offset_by(buffer, size - kStep), kStep, size));
    }
}

TEST_P(Resident, ADipInSteadyChurnKeepsTheMemoryButItsEndDoesNot) {
    void* base = umfPoolMalloc(pool_.get(), 8 * kMiB);
    std::vector<void*> blocks(12);
    const auto replace = [&](size_t size) {
        for (void*& block : blocks) {
            EXPECT_OK(umfPoolFree(pool_.get(), block));
            block = size != 0 ? umfPoolMalloc(pool_.get(), size) : nullptr;
        }
    };
    for (int round = 0; round < 20; ++round) {
        replace(10 * kMiB);
    }
    replace(0);
    EXPECT_GE(stats_of(pool_).reserved_bytes, 128 * kMiB);
    EXPECT_OK(umfPoolFree(pool_.get(), base));
    EXPECT_LE(stats_of(pool_).reserved_bytes, 32 * kMiB);
}

TEST_P(Resident, AVastRunGoesBackAtOnceUntilItHasProvedToBeNeededAgain) {
    constexpr size_t kVast = kGiB + 200 * kMiB;
    const auto is_kept = [&] {
        void* block = umfPoolMalloc(pool_.get(), kVast);
        EXPECT_NE(block, nullptr);
        EXPECT_OK(umfPoolFree(pool_.get(), block));
        return stats_of(pool_).reserved_bytes >= kVast;
    };
    EXPECT_FALSE(is_kept());
    int kept = 0;
    for (int round = 0; round < 20; ++round) {
        kept += is_kept() ? 1 : 0;
    }
    EXPECT_GE(kept, 10);
    EXPECT_TRUE(eventually([&] {
        EXPECT_OK(umfPoolFree(pool_.get(), umfPoolMalloc(pool_.get(), 100 * kKiB)));
        return stats_of(pool_).reserved_bytes < kVast / 4;
    }));
}

const auto kScalableOverHostMemory = testing::ValuesIn(
    pairings({scalable_pool_kind()}, {private_os_kind(), anonymous_shared_os_kind()}));
INSTANTIATE_TEST_SUITE_P(Builtin, Resident, kScalableOverHostMemory, pairing_name);

class Frugality : public PairingTest {};

TEST_P(Frugality, ASmallBudgetHoldsBlocksOfEverySize) {
    cap(provider_.get(), kMiB);
    for (size_t size = 8; size <= 64 * kKiB; size *= 2) {
        EXPECT_NE(umfPoolMalloc(pool_.get(), size), nullptr) << size;
    }
    EXPECT_GE(fill_up(pool_, 20 * kKiB), 600 * kKiB);
}

TEST_P(Frugality, EqualBlocksOfAnySizeStrandAtMostAQuarter) {
    for (const size_t size :
         {size_t{257}, size_t{4097}, 33 * kKiB, 65 * kKiB, 700 * kKiB, kMiB + 1, 2 * kMiB + 1}) {
        const Pool pool = pool_kind().make(provider_.get(), 0);
        const size_t count = 40 * kMiB / size;
        for (size_t index = 0; index < count; ++index) {
            ASSERT_NE(umfPoolMalloc(pool.get(), size), nullptr);
        }
        ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
        EXPECT_LE(stats_of(pool).reserved_bytes / 4 * 3, count * size) << size;
    }
}

TEST_P(Frugality, ThreadsCacheWithinABudgetEachAndTogether) {
    const std::function<void()> use_every_size = [&] {
        for (size_t size = 64; size <= 64 * kKiB; size += size / 4) {
            std::array<void*, 128> blocks{};
            for (void*& block : blocks) {
                block = umfPoolMalloc(pool_.get(), size);
            }
            for (void* block : blocks) {
                EXPECT_OK(umfPoolFree(pool_.get(), block));
            }
        }
    };
    std::list<IdleThread> threads;
    threads.emplace_back(use_every_size);
    EXPECT_LE(stats_of(pool_).cached_bytes, 4 * kMiB);
    while (threads.size() < 60) {
        threads.emplace_back(use_every_size);
    }
    EXPECT_LE(stats_of(pool_).cached_bytes, 64 * kMiB + threads.size() * 32 * kKiB);
}

INSTANTIATE_TEST_SUITE_P(Builtin, Frugality, kScalableOverHostMemory, pairing_name);

TEST(Caches, GrowWithTheLiveBlocksOfAThreadThatHasInheritedSlabs) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    const auto allocate = [&](size_t size) { return umfPoolMalloc(pool.get(), size); };
    ASSERT_OK(umfPoolFree(pool.get(), allocate(64)));
    // It leaves a hole in every slab, so this thread takes them all over with their live blocks.
    std::vector<void*> blocks(16384);
    on_another_thread([&] {
        std::generate(blocks.begin(), blocks.end(), [&] { return allocate(8 * kKiB); });
        for (size_t index = 0; index < blocks.size(); index += 8) {
            EXPECT_OK(umfPoolFree(pool.get(), blocks[index]));
        }
    });
    for (size_t index = 0; index < blocks.size(); index += 8) {
        blocks[index] = allocate(8 * kKiB);
    }
    for (void*& block : blocks) {
        ASSERT_OK(umfPoolFree(pool.get(), std::exchange(block, nullptr)));
    }
    std::minstd_rand random(1);
    size_t most_cached = 0;
    for (size_t step = 0; step < 30000; ++step) {
        void*& block = blocks[random() % 2048];
        ASSERT_OK(umfPoolFree(pool.get(), block));
        block = allocate(1 + random() % (64 * kKiB));
        if (step > 10000 && step % 256 == 0) {
            most_cached = std::max(most_cached, stats_of(pool).cached_bytes);
        }
    }
    EXPECT_GT(most_cached, 4 * kMiB);
}

TEST(FixedBuffer, IsUsedToItsLastPageWhateverItsAlignmentAndPast) {
    const size_t page = page_size();
    const size_t size = 5 * kMiB + 3 * page;
    const auto pages = map_pages(size + page, Access::kReadWrite);
    const Provider provider = make_fixed_provider(offset_by(pages.get(), page), size);
    const Pool pool = make_scalable_pool(provider.get());
    for (const size_t earlier : {size_t{48}, size_t{9000}, 300 * kKiB}) {
        EXPECT_GE(fill_up(pool, earlier), size * 7 / 8) << earlier;
        EXPECT_EQ(fill_up(pool, size), size) << earlier;
    }
}

} // namespace
} // namespace umf::test
