#include "ctl/control.hpp"
#include "support/calls.hpp"
#include "support/fence.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf/ext/adopt.h>
#include <umf/ext/budget.h>

#include <random>

namespace umf::test {
namespace {

constexpr size_t kLimit = 16 * kMiB;

class Budget : public FreshLibrary {
protected:
    void SetUp() override {
        budget_ = make_budget(kLimit);
        provider_ = capped(make_os_provider());
    }

    void TearDown() override {
        provider_.reset();
        EXPECT_EQ(stats().used, 0U);
        FreshLibrary::TearDown();
    }

    Provider capped(Provider provider) {
        EXPECT_OK(umfxMemoryProviderSetBudget(provider.get(), budget_.get()));
        return provider;
    }

    umfx_budget_stats_t stats() { return stats_of(budget_); }

    void on_pressure(std::function<bool(size_t)> callback) {
        callback_ = std::move(callback);
        const auto call = [](void* self, size_t missing) {
            return static_cast<Budget*>(self)->callback_(missing) ? 1 : 0;
        };
        EXPECT_OK(umfxBudgetSetCallback(budget_.get(), call, this));
    }

    static std::vector<void*> fill(const Pool& pool, size_t size) {
        std::vector<void*> blocks;
        while (void* block =
                   blocks.size() * size <= kLimit ? umfPoolMalloc(pool.get(), size) : nullptr) {
            blocks.push_back(block);
        }
        return blocks;
    }

    static void free_all(const std::vector<void*>& blocks) {
        for (void* block : blocks) {
            EXPECT_OK(umfFree(block));
        }
    }

    OwnedBudget budget_;
    Provider provider_;
    std::function<bool(size_t)> callback_;
};

TEST_F(Budget, CapsEveryPoolAtEverySize) {
    for (const auto* ops : {umfProxyPoolOps(), umfDisjointPoolOps(), umfScalablePoolOps()}) {
        for (const size_t size : {16 * kKiB, 4 * kMiB}) {
            const Pool pool = make_pool(ops, provider_.get());
            EXPECT_EQ(fill(pool, size).size() * size, kLimit);
            EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOom);
            EXPECT_NE(std::string(umfxLastErrorText()).find("budget"), std::string::npos);
            EXPECT_EQ(umfPoolMalloc(pool.get(), kGiB), nullptr);
        }
    }
    EXPECT_EQ(get(provider_, "stats.peak_memory"), kLimit);
    EXPECT_EQ(stats().peak, kLimit);
    EXPECT_EQ(stats().refusals, 12U);
}

TEST_F(Budget, OtherPoolsGiveBackWhatTheyCacheBeforeTheCallbackRuns) {
    const Provider other = capped(make_os_provider());
    const Pool hoarder = make_disjoint_pool(other.get(), {.capacity = 100});
    const Pool keeper = make_scalable_pool(other.get());
    const Pool pool = make_pool(umfProxyPoolOps(), provider_.get());
    const IdleThread thread([&] {
        EXPECT_OK(umfFree(umfPoolMalloc(keeper.get(), 64)));
        free_all(fill(hoarder, kMiB));
        EXPECT_OK(umfFree(umfPoolMalloc(hoarder.get(), 64)));
    });
    on_pressure([](size_t /*missing*/) {
        ADD_FAILURE() << "trimming was enough";
        return false;
    });
    ASSERT_GT(stats().used, 0U);
    EXPECT_NE(umfPoolMalloc(pool.get(), kLimit), nullptr);
}

TEST_F(Budget, CollectsOtherPoolsDeferredFrees) {
    ManualFence fence;
    const Pool pool = make_scalable_pool(provider_.get());
    ASSERT_OK(fence.guard(pool.get(), umfPoolMalloc(pool.get(), kLimit)));
    void* block = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), kMiB, 0, &block), kOom);
    fence.status = UMFX_FENCE_COMPLETE;
    ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), kMiB, 0, &block));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), block, kMiB));
}

TEST_F(Budget, TheCallbackFreesUntilTheRequestFits) {
    RecordingPool recording;
    const Pool cache = make_disjoint_pool(provider_.get());
    const Pool custom = recording.create(provider_.get());
    std::vector<void*> blocks = fill(cache, kMiB);
    std::vector<size_t> missed;
    on_pressure([&](size_t missing) {
        missed.push_back(missing);
        EXPECT_EQ(umfPoolMalloc(cache.get(), kLimit), nullptr);
        EXPECT_OK(umfFree(blocks.back()));
        blocks.pop_back();
        return true;
    });
    void* block = umfPoolMalloc(custom.get(), 3 * kMiB);
    EXPECT_EQ(missed, (std::vector{3 * kMiB, 2 * kMiB, kMiB}));
    EXPECT_OK(umfFree(block));
}

TEST_F(Budget, ACallbackThatNeverHelpsIsGivenUpOn) {
    size_t calls = 0;
    on_pressure([&](size_t /*missing*/) { return ++calls != 0; });
    const Pool pool = make_scalable_pool(provider_.get());
    EXPECT_EQ(umfPoolAlignedMalloc(pool.get(), 64, 3), nullptr);
    EXPECT_EQ(calls, 0U);
    EXPECT_EQ(umfPoolMalloc(pool.get(), 2 * kLimit), nullptr);
    EXPECT_EQ(calls, 1024U);
}

TEST_F(Budget, ReallocMakesRoomToo) {
    const Pool hoarder = make_disjoint_pool(provider_.get(), {.capacity = 100});
    const Pool pool = make_scalable_pool(provider_.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    free_all(fill(hoarder, kMiB));
    EXPECT_NE(umfPoolRealloc(pool.get(), block, 8 * kMiB), nullptr);
}

TEST_F(Budget, ReachesThroughAWrappingProvider) {
    RecordingProvider recording(capped(make_os_provider()));
    const Provider wrapper = recording.create();
    const Pool pool = make_disjoint_pool(wrapper.get(), {.capacity = 100});
    free_all(fill(pool, kMiB));
    size_t calls = 0;
    on_pressure([&](size_t /*missing*/) { return ++calls == 0; });
    EXPECT_NE(umfPoolMalloc(pool.get(), kLimit), nullptr);
    EXPECT_EQ(calls, 0U);
    EXPECT_EQ(umfPoolMalloc(pool.get(), 1), nullptr);
    EXPECT_EQ(calls, 1U);
}

TEST_F(Budget, FollowsSplitsMergesAndFreesWithNoSize) {
    const Provider fixed = capped(make_fixed_provider(kMiB));
    void* lower = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(fixed.get(), 192 * kKiB, 0, &lower));
    void* middle = offset_by(lower, 64 * kKiB);
    void* upper = offset_by(lower, 128 * kKiB);
    EXPECT_NE(umfMemoryProviderFree(fixed.get(), middle, 4096), kOk);
    ASSERT_OK(umfMemoryProviderAllocationSplit(fixed.get(), lower, 192 * kKiB, 64 * kKiB));
    ASSERT_OK(umfMemoryProviderAllocationSplit(fixed.get(), middle, 128 * kKiB, 64 * kKiB));
    ASSERT_OK(umfMemoryProviderAllocationMerge(fixed.get(), lower, middle, 128 * kKiB));
    EXPECT_EQ(stats().used, 192 * kKiB);
    EXPECT_OK(umfMemoryProviderFree(fixed.get(), lower, 0));
    EXPECT_EQ(stats().used, 64 * kKiB);
    EXPECT_OK(umfMemoryProviderFree(fixed.get(), upper, 0));
    EXPECT_EQ(stats().used, 0U);
}

TEST_F(Budget, AFailedAllocationCostsNothing) {
    RecordingProvider recording;
    const Provider custom = capped(recording.create());
    recording.fail(Op::kAlloc, kUser);
    void* block = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(custom.get(), kMiB, 0, &block), kUser);
    EXPECT_EQ(umfMemoryProviderAlloc(custom.get(), SIZE_MAX, 0, &block), kOom);
    EXPECT_EQ(recording.count(Op::kAlloc), 1U);
    EXPECT_EQ(stats().peak, 0U);
}

TEST_F(Budget, TakesOverWhatAProviderHasGivenOut) {
    const Provider late = make_os_provider();
    const Pool pool = make_pool(umfProxyPoolOps(), late.get());
    void* large = umfPoolMalloc(pool.get(), kLimit);
    void* small = umfPoolMalloc(pool.get(), kMiB);
    EXPECT_EQ(umfxMemoryProviderSetBudget(late.get(), budget_.get()), kResources);
    EXPECT_OK(umfFree(large));
    EXPECT_OK(umfxMemoryProviderSetBudget(late.get(), budget_.get()));
    EXPECT_EQ(stats().used, kMiB);
    EXPECT_OK(umfxMemoryProviderSetBudget(late.get(), nullptr));
    EXPECT_EQ(stats().used, 0U);
    EXPECT_OK(umfFree(small));
}

TEST_F(Budget, CountsAdoptedMemoryThatTheProviderWillFree) {
    const Provider other = make_os_provider();
    const Pool pool = make_pool(umfxAdoptionPoolOps(), provider_.get());
    void* block = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(other.get(), 2 * kLimit, 0, &block));
    EXPECT_EQ(umfxPoolAdopt(pool.get(), block, 2 * kLimit, UMFX_OWNERSHIP_TRANSFERRED), kOom);
    EXPECT_OK(umfxBudgetSetLimit(budget_.get(), 2 * kLimit));
    EXPECT_OK(umfxPoolAdopt(pool.get(), block, 2 * kLimit, UMFX_OWNERSHIP_TRANSFERRED));
    EXPECT_EQ(stats().used, 2 * kLimit);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(stats().used, 0U);
}

TEST_F(Budget, ALowerLimitTrimsOrIsRefused) {
    const Pool pool = make_disjoint_pool(provider_.get());
    ASSERT_NE(umfPoolMalloc(pool.get(), kMiB), nullptr);
    EXPECT_OK(umfFree(umfPoolMalloc(pool.get(), 2 * kMiB)));
    EXPECT_OK(umfxBudgetSetLimit(budget_.get(), kMiB));
    EXPECT_EQ(set("umf.provider.by_handle.{}.budget.limit", kKiB, provider_.get()), kResources);
    EXPECT_EQ(get(provider_, "budget.limit"), kMiB);
}

TEST_F(Budget, HasANameWhenMadeByPath) {
    const Provider provider = make_os_provider();
    const std::string root = "umf.provider.by_handle.{}.budget.";
    EXPECT_EQ(try_get(root + "used", provider.get()), kUnsupported);
    EXPECT_EQ(set_text(root + "name", "gpu", provider.get()), kArg);
    EXPECT_EQ(set("umf.budget.{}.limit", kMiB, "not plain"), kArg);
    EXPECT_OK(set("umf.budget.gpu.limit", kMiB));
    EXPECT_OK(set_text(root + "name", "gpu", provider.get()));
    EXPECT_EQ(get_text(root + "name", provider.get()), "gpu");
    umfx_budget_handle_t found = nullptr;
    ASSERT_OK(umfxBudgetFind("gpu", &found));
    EXPECT_OK(umfxBudgetSetLimit(found, 2 * kMiB));
    EXPECT_OK(umfxBudgetRelease(found));
    EXPECT_EQ(get(provider, "budget.limit"), 2 * kMiB);
    EXPECT_EQ(set("umf.budget.gpu.used", kMiB), kArg);
}

// The providers' own count is the witness, since it is kept apart from the budget's.
TEST_F(Budget, IsNeverExceededByThreads) {
    RecordingProvider recording;
    const Provider first = capped(recording.create());
    const Provider second = recording.create();
    const Pool pools[] = {make_scalable_pool(first.get()), make_disjoint_pool(second.get()),
                          make_pool(umfProxyPoolOps(), second.get())};
    std::atomic<bool> joined = false;
    on_threads(8, [&](size_t index) {
        std::mt19937 random(static_cast<unsigned>(index));
        std::array<void*, 8> held{};
        if (index == 0) {
            EXPECT_TRUE(eventually(
                [&] { return umfxMemoryProviderSetBudget(second.get(), budget_.get()) == kOk; }));
            joined = true;
        }
        for (size_t round = 0; round < rounds(600); ++round) {
            const bool capped_by_now = joined;
            void*& block = held[random() % (capped_by_now ? held.size() : 1)];
            EXPECT_TRUE(block == nullptr || umfFree(block) == kOk);
            block = umfPoolMalloc(pools[random() % 3].get(), size_t{4096} << (random() % 11));
            EXPECT_TRUE(!capped_by_now || recording.live_bytes() <= kLimit);
        }
        for (void* block : held) {
            EXPECT_TRUE(block == nullptr || umfFree(block) == kOk);
        }
    });
    EXPECT_EQ(stats().used, recording.live_bytes());
    EXPECT_LE(stats().peak, kLimit);
    EXPECT_GT(stats().refusals, 0U);
}

} // namespace
} // namespace umf::test
