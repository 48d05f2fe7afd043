// Whatever pins a range pins it alone and only while it lasts, and costs other work nothing.
#include "support/calls.hpp"
#include "support/fence.hpp"
#include "support/handle.hpp"
#include "support/minimal_provider.hpp"
#include "support/pattern.hpp"
#include "support/recording_provider.hpp"
#include "support/storage.hpp"

#include <umf/experimental/memory_properties.h>
#include <umf/ipc.h>

#include <future>
#include <thread>

namespace umf::test {
namespace {

TEST(Pinning, ExportsKeepOnlyTheirOwnPagesFromATrim) {
    const Provider provider = make_shared_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    const Pool reader = make_scalable_pool(provider.get());
    std::vector<void*> fillers;
    std::vector<void*> opened;
    for (uint64_t seed = 0; seed < 16; ++seed) {
        fillers.push_back(umfPoolMalloc(pool.get(), 16 * kMiB));
        void* block = umfPoolMalloc(pool.get(), 128 * kKiB);
        fill_pattern(block, 128 * kKiB, seed);
        opened.push_back(must_open(reader, export_handle(block)));
    }
    for (void* filler : fillers) {
        ASSERT_OK(umfPoolFree(pool.get(), filler));
    }
    ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
    EXPECT_LE(stats_of(pool).reserved_bytes, 4 * kMiB);
    for (uint64_t seed = 0; seed < opened.size(); ++seed) {
        EXPECT_TRUE(has_pattern(opened[seed], 128 * kKiB, seed));
        EXPECT_OK(umfCloseIPCHandle(opened[seed]));
    }
}

TEST(Pinning, AHoldOutlastsItsPoolWithItsOwnRangeAndThenEnds) {
    const Provider provider = make_shared_os_provider();
    const OwnedBudget budget = cap(provider.get(), kGiB);
    const Pool reader = make_scalable_pool(provider.get());
    Pool pool = make_scalable_pool(provider.get());
    ASSERT_NE(umfPoolMalloc(pool.get(), 64 * kMiB), nullptr);
    void* block = umfPoolMalloc(pool.get(), kMiB);
    fill_pattern(block, kMiB, 1);
    void* opened = must_open(reader, export_handle(block));
    pool.reset();
    EXPECT_GE(stats_of(budget).used, kMiB);
    EXPECT_LE(stats_of(budget).used, 2 * kMiB);
    EXPECT_TRUE(has_pattern(opened, kMiB, 1));
    ASSERT_OK(umfCloseIPCHandle(opened));
    EXPECT_OK(umfxBudgetSetLimit(budget.get(), 0));
}

TEST(Pinning, ANestedPoolLetsTheOuterOneReturnTheRest) {
    const Provider provider = make_os_provider();
    const Pool outer = make_scalable_pool(provider.get());
    const Provider lender = make_provider_over_pool(outer.get());
    const Pool inner = make_scalable_pool(lender.get());
    void* before = umfPoolMalloc(outer.get(), 40 * kMiB);
    void* nested = umfPoolMalloc(inner.get(), 100);
    void* after = umfPoolMalloc(outer.get(), 40 * kMiB);
    ASSERT_OK(umfPoolFree(outer.get(), before));
    ASSERT_OK(umfPoolFree(outer.get(), after));
    ASSERT_OK(umfPoolTrimMemory(outer.get(), 0));
    EXPECT_LE(stats_of(outer).reserved_bytes, 3 * kMiB);
    EXPECT_EQ(pool_of(nested), inner.get());
}

TEST(Pinning, PropertiesFollowTheirBlockThroughGrowthAndTrims) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    void* neighbour = umfPoolMalloc(pool.get(), 3 * kMiB);
    void* block = umfPoolMalloc(pool.get(), 100 * kKiB);
    umf_memory_properties_handle_t properties = nullptr;
    ASSERT_OK(umfGetMemoryPropertiesHandle(block, &properties));
    const auto read = [&](umf_memory_property_id_t id) {
        uint64_t value = 0;
        EXPECT_OK(umfGetMemoryProperty(properties, id, &value, sizeof value));
        return value;
    };
    const uint64_t id = read(UMF_MEMORY_PROPERTY_BUFFER_ID);
    ASSERT_NE(umfPoolMalloc(pool.get(), 30 * kMiB), nullptr);
    ASSERT_OK(umfPoolFree(pool.get(), neighbour));
    ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
    EXPECT_EQ(read(UMF_MEMORY_PROPERTY_BUFFER_ID), id);
    EXPECT_LT(address_of(block) - read(UMF_MEMORY_PROPERTY_BASE_ADDRESS),
              read(UMF_MEMORY_PROPERTY_BASE_SIZE));
}

TEST(Pinning, WhatAFileKeepsOfDeadPoolsStaysWithinItsBudget) {
    const TemporaryFile file;
    const Provider provider = make_file_provider(file.path());
    const OwnedBudget budget = cap(provider.get(), 16 * kMiB);
    size_t served = 0;
    for (int round = 0; round < 10; ++round) {
        const Pool pool = make_scalable_pool(provider.get());
        served += umfPoolMalloc(pool.get(), 4 * kMiB) != nullptr ? 1 : 0;
    }
    EXPECT_EQ(served, 4U);
}

TEST(Pinning, ARepeatedRefusalNeverReachesTheProvider) {
    RecordingProvider record;
    const Provider provider = record.create();
    const OwnedBudget budget = cap(provider.get(), 8 * kMiB);
    ManualFence stuck;
    const Pool other = make_scalable_pool(provider.get());
    const Pool pool = make_scalable_pool(provider.get());
    ASSERT_OK(stuck.guard(other.get(), umfPoolMalloc(other.get(), 6 * kMiB)));
    for (int round = 0; round < 1000; ++round) {
        ASSERT_EQ(umfPoolMalloc(pool.get(), 4 * kMiB), nullptr);
    }
    EXPECT_EQ(record.count(Op::kAlloc), 1U);
    EXPECT_EQ(record.count(Op::kFree), 0U);
}

class Backlog : public testing::Test {
protected:
    void defer_small_blocks(size_t count) {
        for (size_t index = 0; index < count; ++index) {
            ASSERT_OK(stuck_.guard(pool_.get(), umfPoolMalloc(pool_.get(), 64)));
        }
    }

    ManualFence stuck_;
    ManualFence done_{.status = UMFX_FENCE_COMPLETE};
    Provider provider_ = make_os_provider();
    Pool pool_ = make_scalable_pool(provider_.get());
};

TEST_F(Backlog, OfSmallBlocksHidesNoLargeOneThatIsReady) {
    defer_small_blocks(20000);
    for (int round = 0; round < 200; ++round) {
        ASSERT_OK(done_.guard(pool_.get(), umfPoolMalloc(pool_.get(), 4 * kMiB)));
    }
    EXPECT_LE(stats_of(pool_).reserved_bytes, 24 * kMiB);
}

TEST_F(Backlog, AddsABoundedNumberOfQueriesToOtherWork) {
    defer_small_blocks(20000);
    stuck_.queries = 0;
    for (int round = 0; round < 100; ++round) {
        ASSERT_OK(umfPoolFree(pool_.get(), umfPoolMalloc(pool_.get(), kMiB)));
    }
    EXPECT_LE(stuck_.queries, 100 * 16);
}

TEST_F(Backlog, IsNotPolledWholeAtEveryRefusalHoweverLongThatTakes) {
    constexpr int kBacklog = 100000;
    constexpr int kRefusals = 1000;
    const OwnedBudget budget = cap(provider_.get(), 64 * kMiB);
    defer_small_blocks(kBacklog);
    stuck_.queries = 0;
    for (int round = 0; round < kRefusals; ++round) {
        ASSERT_EQ(umfPoolMalloc(pool_.get(), 128 * kMiB), nullptr);
    }
    EXPECT_LE(stuck_.queries / kBacklog, kRefusals / 2);
}

TEST(SlowProvider, HoldsUpNoThreadThatNeedsNothingOfIt) {
    static std::atomic<bool> stalls;
    static std::promise<void> entered;
    static std::promise<void> resumed;
    static const umf_memory_provider_ops_t usual = RecordingProvider::ops();
    umf_memory_provider_ops_t slow = usual;
    slow.ext_allocation_split = [](void* self, void* base, size_t total, size_t first) {
        if (stalls.exchange(false)) {
            entered.set_value();
            resumed.get_future().wait();
        }
        return usual.ext_allocation_split(self, base, total, first);
    };
    RecordingProvider record;
    const Provider provider = record.create(slow);
    const Pool pool = make_scalable_pool(provider.get());
    void* live = umfPoolMalloc(pool.get(), 300 * kKiB);
    void* other = umfPoolMalloc(pool.get(), 300 * kKiB);
    ASSERT_NE(umfPoolMalloc(pool.get(), 300 * kKiB), nullptr);
    stalls = true;
    const std::jthread trimmer([&] { EXPECT_OK(umfPoolTrimMemory(pool.get(), 0)); });
    entered.get_future().wait();
    EXPECT_OK(umfPoolFree(pool.get(), other));
    EXPECT_EQ(umfPoolMalloc(pool.get(), 200 * kKiB), other);
    EXPECT_EQ(pool_of(live), pool.get());
    EXPECT_GT(stats_of(pool).reserved_bytes, 0U);
    resumed.set_value();
}

} // namespace
} // namespace umf::test
