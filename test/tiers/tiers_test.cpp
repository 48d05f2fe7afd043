#include "common.hpp"
#include "support/fence.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/storage.hpp"
#include "support/threads.hpp"

#include <umf/ext/hooks.h>
#include <umf/ext/persistence.h>

#include <cstring>
#include <random>

namespace umf::test {
namespace {

constexpr size_t kLimit = 2 * kMiB;

class Tiers : public testing::Test {
protected:
    void SetUp() override { ASSERT_OK(set_limit(fast_provider_, kLimit)); }

    void join(const umfx_tiered_pool_params_t& params = {}) {
        pool_ = make_tiered({fast_.get(), slow_.get()}, params);
    }

    void* allocate(size_t size) { return umfPoolMalloc(pool_.get(), size); }
    size_t tier_for(size_t size) { return tier_of(pool_, allocate(size)); }

    /// Gives the blocks of the first tier.
    std::vector<void*> fill(size_t size) {
        std::vector<void*> blocks;
        for (void* block = nullptr; (block = allocate(size)) && tier_of(pool_, block) == 0;) {
            blocks.push_back(block);
        }
        return blocks;
    }

    Provider fast_provider_ = make_os_provider();
    Provider slow_provider_ = make_shared_os_provider();
    Pool fast_ = make_scalable_pool(fast_provider_.get());
    Pool slow_ = make_scalable_pool(slow_provider_.get());
    Pool pool_;
};

class TiersBySize : public Tiers, public testing::WithParamInterface<size_t> {};

INSTANTIATE_TEST_SUITE_P(, TiersBySize, testing::Values(64, 3000, 40000, 200000));

TEST_P(TiersBySize, TheFirstTierIsFilledAndIsUsedAgainAtOnce) {
    join();
    const size_t size = GetParam();
    const std::vector<void*> blocks = fill(size);
    EXPECT_GE(blocks.size() * size, kLimit * 3 / 4);
    for (size_t round = 0; round < 5; ++round) {
        for (size_t spill = 0; spill < 50; ++spill) {
            ASSERT_EQ(tier_for(size), 1U);
        }
        ASSERT_OK(round % 2 == 0 ? umfPoolFree(pool_.get(), blocks[round])
                                 : umfFree(blocks[round]));
        ASSERT_EQ(tier_for(size), 0U);
    }
}

TEST_P(TiersBySize, RoomFromOtherSizesThreadsAndLimitsIsFoundAtOnce) {
    join();
    const std::vector<void*> blocks = fill(1000);
    fill(GetParam());
    on_another_thread([&] {
        for (void* block : blocks) {
            EXPECT_OK(umfPoolFree(pool_.get(), block));
        }
    });
    EXPECT_GE(fill(GetParam()).size() * GetParam(), kLimit / 2);
    ASSERT_OK(set_limit(fast_provider_, 2 * kLimit));
    EXPECT_EQ(tier_for(GetParam()), 0U);
}

TEST_F(Tiers, RoomThatAnotherProviderOfTheBudgetLeavesIsFoundAtOnce) {
    const Provider rival = make_os_provider();
    const OwnedBudget budget = cap(rival.get(), kLimit);
    ASSERT_OK(umfxMemoryProviderSetBudget(fast_provider_.get(), budget.get()));
    void* all = test::allocate(rival, kLimit);
    join();
    EXPECT_EQ(tier_for(100), 1U);
    ASSERT_OK(umfMemoryProviderFree(rival.get(), all, kLimit));
    EXPECT_EQ(tier_for(100), 0U);
}

TEST_F(Tiers, SpillingSeldomAsksTheFullTier) {
    const OwnedBudget budget = cap(fast_provider_.get(), 0);
    join();
    constexpr size_t kRequests = 100000;
    for (size_t count = 0; count < kRequests; ++count) {
        ASSERT_OK(umfPoolFree(pool_.get(), allocate(100)));
    }
    EXPECT_LT(stats_of(budget).refusals, kRequests / 100);
}

TEST_F(Tiers, ADeferredFreeMakesRoomWhenItsFenceEnds) {
    join();
    const std::vector<void*> blocks = fill(kLimit / 2);
    ManualFence fence;
    ASSERT_OK(fence.guard(pool_.get(), blocks[0]));
    EXPECT_EQ(tier_for(kLimit / 2), 1U);
    EXPECT_EQ(pending_blocks(pool_), 1U);
    fence.status = UMFX_FENCE_COMPLETE;
    EXPECT_EQ(tier_for(kLimit / 2), 0U);
}

TEST_F(Tiers, WithNoRoomAnywhereTheRequestFails) {
    ASSERT_OK(set_limit(slow_provider_, kLimit));
    join();
    EXPECT_EQ(allocate(2 * kLimit), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kOom);
    EXPECT_EQ(umfPoolCalloc(pool_.get(), SIZE_MAX / 2, 4), nullptr);
    EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 64, 24), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kAlign);
    EXPECT_EQ(tier_for(kLimit), 0U);
}

TEST_F(Tiers, WeightsShareTheLiveBytes) {
    ASSERT_OK(set_limit(fast_provider_, kGiB));
    const unsigned weights[] = {3, 1};
    join({.weights = weights});
    std::mt19937 random(1);
    std::vector<void*> blocks(20000);
    for (size_t step = 0; step < 5 * blocks.size(); ++step) {
        void*& block = blocks[random() % blocks.size()];
        ASSERT_OK(umfPoolFree(pool_.get(), block));
        block = allocate(step % 1000 == 0 ? 100000 : 1 + random() % 4000);
    }
    EXPECT_NEAR(static_cast<double>(stats_of(fast_).live_bytes) /
                    static_cast<double>(stats_of(pool_).live_bytes),
                0.75, 0.04);
}

TEST_F(Tiers, AWeightedTierWithNoRoomIsPassedOver) {
    const unsigned weights[] = {1, 0};
    join({.weights = weights});
    EXPECT_EQ(fill(kLimit / 4).size(), 4U);
}

TEST_F(Tiers, LargeBlocksCanStartLowerDown) {
    const size_t sizes[] = {1000, kMiB};
    join({.max_block_sizes = sizes});
    EXPECT_EQ(tier_for(1001), 1U);
    void* block = allocate(1000);
    EXPECT_EQ(tier_of(pool_, block), 0U);
    EXPECT_EQ(tier_for(1001), 1U);
    EXPECT_EQ(tier_of(pool_, umfPoolRealloc(pool_.get(), block, 5000)), 1U);
    EXPECT_EQ(allocate(kMiB + 1), nullptr);
}

TEST_F(Tiers, ReallocCrossesTiersBothWays) {
    join();
    void* block = allocate(100000);
    fill_pattern(block, 100000, 1);
    block = umfxRealloc(block, 2 * kLimit);
    EXPECT_EQ(tier_of(pool_, block), 1U);
    EXPECT_TRUE(has_pattern(block, 100000, 1));
    EXPECT_EQ(umfPoolRealloc(pool_.get(), offset_by(block, 16), 10), nullptr);
    block = umfPoolRealloc(pool_.get(), block, 100000);
    EXPECT_EQ(tier_of(pool_, block), 0U);
    EXPECT_TRUE(has_pattern(block, 100000, 1));
    EXPECT_EQ(umfPoolRealloc(pool_.get(), block, 0), nullptr);
    EXPECT_EQ(stats_of(pool_).live_blocks, 0U);
}

TEST_F(Tiers, AMoveKeepsContentsAndAlignmentOrChangesNothing) {
    join();
    void* block = umfPoolAlignedMalloc(pool_.get(), 3000, 1024);
    fill_pattern(block, 3000, 1);
    void* moved = nullptr;
    ASSERT_OK(umfxTieredPoolMove(pool_.get(), block, 0, &moved));
    EXPECT_EQ(moved, block);
    ASSERT_OK(umfxTieredPoolMove(pool_.get(), block, 1, &moved));
    EXPECT_EQ(tier_of(pool_, moved), 1U);
    EXPECT_EQ(address_of(moved) % 1024, 0U);
    EXPECT_EQ(umfxTieredPoolMove(pool_.get(), block, 1, &block), kArg);
    EXPECT_EQ(umfxTieredPoolMove(pool_.get(), moved, 2, &block), kArg);
    EXPECT_EQ(umfxTieredPoolMove(slow_.get(), moved, 0, &block), kArg);
    ASSERT_OK(set_limit(fast_provider_, 0));
    EXPECT_EQ(umfxTieredPoolMove(pool_.get(), moved, 0, &block), kOom);
    EXPECT_TRUE(has_pattern(moved, 3000, 1));
    EXPECT_EQ(stats_of(pool_).live_blocks, 1U);
}

TEST_F(Tiers, LookupStatisticsAndBadFreesAreThoseOfOnePool) {
    join({.name = "both"});
    void* small = allocate(kMiB);
    void* large = allocate(4 * kMiB);
    EXPECT_EQ(pool_of(small), pool_.get());
    EXPECT_EQ(pool_of(offset_by(large, 100)), pool_.get());
    EXPECT_EQ(usable_size(pool_, large), 4 * kMiB);
    size_t bytes = 0;
    EXPECT_OK(umfCtlGet("umf.pool.by_name.both.tiers.1.stats.live_bytes", &bytes, sizeof bytes));
    EXPECT_EQ(bytes, 4 * kMiB);
    EXPECT_EQ(umfCtlGet("umf.pool.by_name.both.tiers.2.stats.live_bytes", &bytes, sizeof bytes),
              kArg);
    EXPECT_EQ(stats_of(pool_).live_bytes, 5 * kMiB);
    EXPECT_EQ(umfPoolFree(pool_.get(), &bytes), kArg);
    EXPECT_OK(umfPoolFree(pool_.get(), large));
    EXPECT_EQ(umfPoolFree(pool_.get(), large), kArg);
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
    EXPECT_EQ(stats_of(pool_).reserved_bytes, kMiB);
    EXPECT_EQ(stats_of(pool_).peak_live_bytes, 5 * kMiB);
    pool_.reset();
    EXPECT_EQ(pool_of(small), fast_.get());
}

TEST_F(Tiers, ABlockOfASharedTierIsExportedAndOpened) {
    join();
    EXPECT_NE(try_export(allocate(100)), kOk);
    void* block = allocate(2 * kLimit);
    fill_pattern(block, 1000, 1);
    const HandleBytes handle = export_handle(block);
    size_t size = 0;
    EXPECT_OK(umfPoolGetIPCHandleSize(pool_.get(), &size));
    EXPECT_EQ(size, handle.size());
    void* opened = must_open(pool_, handle);
    ASSERT_OK(umfPoolFree(pool_.get(), block));
    EXPECT_EQ(stats_of(pool_).deferred_blocks, 1U);
    EXPECT_TRUE(has_pattern(opened, 1000, 1));
    EXPECT_OK(umfCloseIPCHandle(opened));
    EXPECT_EQ(pending_blocks(pool_), 0U);
}

TEST_F(Tiers, UnfitTiersAreRefusedAndATierOutlivesItsPool) {
    const Pool untracked =
        make_scalable_pool(slow_provider_.get(), {}, UMF_POOL_CREATE_FLAG_DISABLE_TRACKING);
    const auto create = [](const std::vector<umf_memory_pool_handle_t>& tiers,
                           const umfx_tiered_pool_params_t& params = {}) {
        umf_memory_pool_handle_t made = nullptr;
        return umfxTieredPoolCreate(tiers.data(), tiers.size(), &params, &made);
    };
    const unsigned zeros[] = {0, 0};
    EXPECT_EQ(create({}), kArg);
    EXPECT_EQ(create({fast_.get(), nullptr}), kArg);
    EXPECT_EQ(create({fast_.get(), fast_.get()}, {.owns_tiers = true}), kArg);
    EXPECT_EQ(create({fast_.get(), untracked.get()}), kArg);
    EXPECT_EQ(create({fast_.get(), slow_.get()}, {.weights = zeros}), kArg);
    join({.owns_tiers = true});
    EXPECT_EQ(create({pool_.get()}), kArg);
    EXPECT_EQ(create({slow_.get()}), kArg);
    EXPECT_EQ(umfPoolDestroy(fast_.release()), kArg);
    void* block = umfPoolMalloc(slow_.release(), 100);
    pool_.reset();
    EXPECT_EQ(pool_of(block), nullptr);
}

TEST_F(Tiers, ThreadsKeepTheirBytesOverPoolsOfEveryKind) {
    const TemporaryFile file;
    const Provider middle_provider = make_fixed_provider(kLimit);
    const Provider last_provider = make_file_provider(file.path());
    const Pool middle = make_disjoint_pool(middle_provider.get(), {.max_poolable_size = 4096});
    const Pool last = make_scalable_pool(last_provider.get());
    const Pool pool = make_tiered({fast_.get(), middle.get(), last.get()});
    on_threads(3, [&](size_t thread) {
        std::mt19937 random(static_cast<unsigned>(thread));
        std::vector<std::pair<void*, size_t>> blocks(300);
        for (size_t step = 0; step < 4000; ++step) {
            const size_t slot = random() % blocks.size();
            auto& [block, size] = blocks[slot];
            const size_t wanted = 1 + random() % (step % 16 == 0 ? 150000 : 6000);
            ASSERT_TRUE(has_pattern(block, size, slot));
            if (step % 3 == 0) {
                ASSERT_OK(umfPoolFree(pool.get(), block));
                ASSERT_NE(block = umfPoolCalloc(pool.get(), 1, wanted), nullptr);
                ASSERT_TRUE(is_zeroed(block, wanted));
            } else {
                ASSERT_NE(block = umfPoolRealloc(pool.get(), block, wanted), nullptr);
                ASSERT_TRUE(wanted < size || has_pattern(block, size, slot));
            }
            fill_pattern(block, size = wanted, slot);
        }
    });
    EXPECT_NE(stats_of(middle).live_blocks, 0U);
    uint64_t offset = 0;
    void* block = umfPoolMalloc(pool.get(), 2 * kLimit);
    EXPECT_OK(umfxPoolOffsetOf(pool.get(), block, &offset));
    EXPECT_OK(umfxPoolPersist(pool.get(), block, 100));
}

// Memory that says that the host can't reach it, as a device's does, above memory that it can.
TEST_F(Tiers, TheProviderCopiesWhatTheHostCannot) {
    size_t copied = 0;
    const Provider device = wrap(fast_provider_);
    const umfx_provider_traits_t traits = {
        .host_accessible = UMFX_TRAIT_NO,
        .copy =
            [](void* count, void* to, const void* from, size_t size) {
                *static_cast<size_t*>(count) += size;
                std::memcpy(to, from, size);
                return kOk;
            },
        .context = &copied};
    ASSERT_OK(umfxMemoryProviderSetTraits(device.get(), &traits));
    const Pool first = make_disjoint_pool(device.get());
    const Pool pool = make_tiered({first.get(), slow_.get()});
    void* block = umfPoolMalloc(pool.get(), 4096);
    fill_pattern(block, 4096, 1);
    ASSERT_OK(umfxTieredPoolMove(pool.get(), block, 1, &block));
    ASSERT_OK(umfxTieredPoolMove(pool.get(), block, 0, &block));
    EXPECT_EQ(copied, 2 * 4096U);
    EXPECT_TRUE(has_pattern(block, 4096, 1));
}

} // namespace
} // namespace umf::test
