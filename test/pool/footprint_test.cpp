// The providers here give inaccessible memory, so all growth in resident memory is bookkeeping.
#include "support/pairing.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

class Footprint : public PairingTest {
protected:
    static size_t resident() { return resources_in_use().resident_bytes; }

    static void expect_below(size_t bytes, size_t limit) {
        if (!kSanitized) {
            EXPECT_LT(bytes, limit);
        }
    }
};

TEST_P(Footprint, TenThousandPoolsWorkAndEachIsSmall) {
    if (ran_in_new_process({.shows_output = true})) {
        return;
    }
    std::vector<Pool> pools(kSanitized ? 2000 : 10000);
    const size_t before = resident();
    for (Pool& pool : pools) {
        pool = pool_kind().make(provider_.get(), 0);
        ASSERT_TRUE(pool);
    }
    for (const Pool& pool : pools) {
        ASSERT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 64)));
        umfPoolTrimMemory(pool.get(), 0);
    }
    expect_below(resident() - before, pools.size() * 16 * kKiB);
    std::vector<void*> blocks;
    for (const Pool& pool : pools) {
        blocks.push_back(umfPoolMalloc(pool.get(), 64));
        ASSERT_EQ(pool_of(blocks.back()), pool.get()) << umfxLastErrorText();
    }
    for (size_t index = 0; index < pools.size(); ++index) {
        ASSERT_EQ(umfPoolFree(pools[(index + 1) % pools.size()].get(), blocks[index]), kArg);
        ASSERT_OK(umfPoolFree(pools[index].get(), blocks[index]));
    }
    std::cout << (resident() - before) / pools.size()
              << " bytes a pool, with its memory retained\n";
}

TEST_P(Footprint, CreatingAndDestroyingStaysFlat) {
    const auto cycle = [](size_t count) {
        for (size_t round = 0; round < count; ++round) {
            const Provider provider = provider_kind().make();
            const Pool pool = pool_kind().make(provider.get(), 0);
            EXPECT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
        }
    };
    cycle(10);
    const Resources before = resources_in_use();
    cycle(rounds(10000));
    EXPECT_TRUE(stayed_flat(before, resources_in_use(), {0, 2, 256 * kKiB}));
}

class Bookkeeping : public Footprint {
protected:
    void expect_under_three_percent(size_t size, size_t count) {
        if (kSanitized) {
            GTEST_SKIP() << "a sanitizer's own memory hides the library's";
        }
        if (ran_in_new_process()) {
            return;
        }
        const size_t before = resident();
        size_t allocated = 0;
        for (const size_t live : {count, 10 * count}) {
            for (; allocated < live; ++allocated) {
                ASSERT_NE(umfPoolMalloc(pool_.get(), size), nullptr);
            }
            EXPECT_LT(resident() - before, live * size * 3 / 100) << live << " blocks";
        }
    }
};

TEST_P(Bookkeeping, IsUnderThreePercentForTheSmallestBlocks) {
    expect_under_three_percent(64, 500000);
}

TEST_P(Bookkeeping, IsUnderThreePercentForPages) {
    expect_under_three_percent(4 * kKiB, 10000);
}

TEST_P(Bookkeeping, IsUnderThreePercentForLargeBlocks) {
    expect_under_three_percent(96 * kKiB, 1000);
}

INSTANTIATE_TEST_SUITE_P(Builtin, Footprint,
                         testing::ValuesIn(pairings(core_pool_kinds(), {inaccessible_os_kind()})),
                         pairing_name);
INSTANTIATE_TEST_SUITE_P(Builtin, Bookkeeping,
                         testing::ValuesIn(pairings({disjoint_pool_kind(), scalable_pool_kind()},
                                                    {inaccessible_os_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
