// Missing and impossible arguments give INVALID_ARGUMENT, and change nothing.
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"

#include <umf/experimental/memspace.h>
#include <umf/ext/adopt.h>
#include <umf/ext/budget.h>
#include <umf/ext/stats.h>
#include <umf/ext/topology.h>

namespace umf::test {
namespace {

using Memspace = Owned<umf_memspace_t, umfMemspaceDestroy>;

Memspace memspace_of(unsigned node) {
    umf_memspace_handle_t memspace = nullptr;
    EXPECT_OK(umfMemspaceCreateFromNumaArray(&node, 1, &memspace));
    return Memspace(memspace);
}

TEST(BadArguments, OfBudgets) {
    umfx_budget_handle_t budget = nullptr;
    umfx_budget_stats_t stats{};
    EXPECT_EQ(umfxBudgetCreate(kMiB, nullptr), kArg);
    EXPECT_EQ(umfxBudgetFind(nullptr, &budget), kArg);
    EXPECT_EQ(budget, nullptr);
    EXPECT_EQ(umfxBudgetSetLimit(nullptr, kMiB), kArg);
    EXPECT_EQ(umfxBudgetSetCallback(nullptr, nullptr, nullptr), kArg);
    EXPECT_EQ(umfxBudgetGetStats(nullptr, &stats), kArg);
    EXPECT_OK(umfxBudgetRelease(nullptr));

    ASSERT_OK(umfxBudgetCreate(kMiB, &budget));
    EXPECT_EQ(umfxBudgetGetStats(budget, nullptr), kArg);
    EXPECT_EQ(umfxMemoryProviderSetBudget(nullptr, budget), kArg);
    EXPECT_OK(umfxBudgetRelease(budget));
}

TEST(BadArguments, OfStatistics) {
    const Provider provider = make_os_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    umfx_pool_stats_t stats{};
    const umfx_block_visitor_t visitor = [](void*, void*, size_t) { return 0; };
    EXPECT_EQ(umfxPoolGetStats(nullptr, &stats), kArg);
    EXPECT_EQ(umfxPoolGetStats(pool.get(), nullptr), kArg);
    EXPECT_EQ(umfxForEachPool(nullptr, nullptr), kArg);
    EXPECT_EQ(umfxPoolForEachBlock(nullptr, visitor, nullptr), kArg);
    EXPECT_EQ(umfxPoolForEachBlock(pool.get(), nullptr, nullptr), kArg);
}

TEST(BadArguments, OfMemtargets) {
    const Memspace memspace = memspace_of(0);
    const umf_const_memtarget_handle_t target = umfMemspaceMemtargetGet(memspace.get(), 0);
    umf_memtarget_type_t type{};
    unsigned id = 0;
    size_t capacity = 0;
    uint64_t value = 0;
    EXPECT_EQ(umfMemtargetGetType(nullptr, &type), kArg);
    EXPECT_EQ(umfMemtargetGetType(target, nullptr), kArg);
    EXPECT_EQ(umfMemtargetGetId(nullptr, &id), kArg);
    EXPECT_EQ(umfMemtargetGetId(target, nullptr), kArg);
    EXPECT_EQ(umfMemtargetGetCapacity(nullptr, &capacity), kArg);
    EXPECT_EQ(umfMemtargetGetCapacity(target, nullptr), kArg);
    EXPECT_EQ(umfxMemtargetGetAttribute(nullptr, UMFX_MEMTARGET_CPU_COUNT, &value), kArg);
    EXPECT_EQ(umfxMemtargetGetAttribute(target, UMFX_MEMTARGET_CPU_COUNT, nullptr), kArg);
}

TEST(BadArguments, AnUnknownAttributeOfANode) {
    const umf_const_memtarget_handle_t target = umfMemspaceMemtargetGet(umfMemspaceHostAllGet(), 0);
    if (target == nullptr) {
        GTEST_SKIP() << "the library knows no NUMA nodes here";
    }
    uint64_t value = 0;
    EXPECT_EQ(umfxMemtargetGetAttribute(target, static_cast<umfx_memtarget_attribute_t>(3), &value),
              kArg);
}

TEST(BadArguments, OfMemspaces) {
    const Memspace memspace = memspace_of(0);
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    EXPECT_EQ(umfMemspaceMemtargetAdd(memspace.get(), nullptr), kArg);
    EXPECT_EQ(umfMemspaceMemtargetRemove(memspace.get(), nullptr), kArg);
    EXPECT_EQ(umfMemspaceMemtargetNum(memspace.get()), 1U);
    EXPECT_EQ(umfMemoryProviderCreateFromMemspace(nullptr, nullptr, &provider), kArg);
    EXPECT_EQ(umfMemoryProviderCreateFromMemspace(memspace.get(), nullptr, nullptr), kArg);
    EXPECT_EQ(umfPoolCreateFromMemspace(nullptr, nullptr, &pool), kArg);
    EXPECT_EQ(umfPoolCreateFromMemspace(memspace.get(), nullptr, nullptr), kArg);
    EXPECT_EQ(provider, nullptr);
    EXPECT_EQ(pool, nullptr);
}

TEST(BadArguments, OfPolicies) {
    umf_mempolicy_handle_t policy = nullptr;
    umf_mempolicy_split_partition_t partition{1, 0};
    ASSERT_OK(umfMempolicyCreate(UMF_MEMPOLICY_SPLIT, &policy));
    EXPECT_EQ(umfMempolicySetCustomSplitPartitions(nullptr, &partition, 1), kArg);
    EXPECT_EQ(umfMempolicySetCustomSplitPartitions(policy, nullptr, 1), kArg);
    EXPECT_OK(umfMempolicyDestroy(policy));
}

TEST(BadArguments, ABufferThatWrapsAroundMakesNoProvider) {
    umf_fixed_memory_provider_params_handle_t params = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    ASSERT_OK(umfFixedMemoryProviderParamsCreate(pointer_to(kGiB), SIZE_MAX, &params));
    EXPECT_EQ(umfMemoryProviderCreate(umfFixedMemoryProviderOps(), params, &provider), kArg);
    EXPECT_OK(umfFixedMemoryProviderParamsDestroy(params));
}

TEST(BadArguments, APoolsTableNeedsInitializeFinalizeAndAName) {
    const Provider provider = make_os_provider();
    RecordingPool record;
    std::array tables{RecordingPool::ops(), RecordingPool::ops(), RecordingPool::ops()};
    tables[0].initialize = nullptr;
    tables[1].finalize = nullptr;
    tables[2].get_name = nullptr;
    for (const umf_memory_pool_ops_t& table : tables) {
        umf_memory_pool_handle_t pool = nullptr;
        EXPECT_EQ(umfPoolCreate(&table, provider.get(), &record, 0, &pool), kArg);
    }
    EXPECT_TRUE(record.take_calls().empty());
}

TEST(BadArguments, APoolCannotDestroyItsStandIn) {
    RecordingProvider provider_record;
    const Provider provider = provider_record.create();
    RecordingPool record;
    const Pool pool = record.create(provider.get());
    EXPECT_EQ(umfMemoryProviderDestroy(record.provider()), kArg);
    EXPECT_EQ(provider_record.count(Op::kFinalize), 0U);
    EXPECT_OK(umfFree(umfPoolMalloc(pool.get(), kKiB)));
}

TEST(BadArguments, EveryBuiltinPoolFreesNullAndNeedsItsOutputs) {
    const Provider provider = make_os_provider();
    for (const umf_memory_pool_ops_t* ops :
         {umfDisjointPoolOps(), umfScalablePoolOps(), umfProxyPoolOps(), umfxAdoptionPoolOps()}) {
        const Pool pool = make_pool(ops, provider.get());
        void* state = nullptr;
        EXPECT_OK(umfPoolFree(pool.get(), nullptr));
        EXPECT_EQ(umfPoolMallocUsableSize(pool.get(), nullptr, nullptr), kArg);
        EXPECT_EQ(ops->get_name(nullptr, nullptr), kArg);
        EXPECT_EQ(ops->initialize(nullptr, nullptr, &state), kArg);
    }
}

TEST(BadArguments, ReallocOfAnAddressInsideABlockLeavesItLive) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    for (const size_t size : {size_t{100}, kMiB}) {
        void* block = umfPoolMalloc(pool.get(), size);
        EXPECT_EQ(umfPoolRealloc(pool.get(), offset_by(block, 16), 2 * size), nullptr);
        EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kArg);
        EXPECT_OK(umfPoolFree(pool.get(), block));
    }
}

} // namespace
} // namespace umf::test
