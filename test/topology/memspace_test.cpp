#include "numa.hpp"

#include <umf/ext/topology.h>

namespace umf::test {
namespace {

TEST(NumaParams, AreCheckedAtCreation) {
    const OsParams params = make_os_params();
    unsigned node = 0;
    EXPECT_EQ(umfOsMemoryProviderParamsSetNumaList(nullptr, &node, 1), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetNumaList(params.get(), nullptr, 1), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetNumaList(params.get(), &node, 65537), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetPartitions(params.get(), nullptr, 1), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetNumaMode(nullptr, UMF_NUMA_MODE_BIND), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetPartSize(nullptr, 1), kArg);
    EXPECT_EQ(umfxOsMemoryProviderParamsSetHugePages(nullptr, UMFX_HUGE_PAGES_DEFAULT), kArg);
    for (const NumaConfig& numa : std::vector<NumaConfig>{
             {static_cast<umf_numa_mode_t>(6), {0}},
             {UMF_NUMA_MODE_DEFAULT, {0}},
             {UMF_NUMA_MODE_LOCAL, {0}},
             {UMF_NUMA_MODE_BIND},
             {UMF_NUMA_MODE_INTERLEAVE},
             {UMF_NUMA_MODE_SPLIT},
             {UMF_NUMA_MODE_INTERLEAVE, {0}, SIZE_MAX},
             {UMF_NUMA_MODE_SPLIT, {0}, 0, {{0, 0}}},
             {UMF_NUMA_MODE_BIND, {0}, 0, {{1, 1}}},
             {.huge_pages = static_cast<umfx_huge_pages_t>(3)},
         }) {
        EXPECT_EQ(try_create(numa), kArg) << "mode " << numa.mode;
    }
}

TEST(Memspace, KeepsItsOrderAndItsTargetsIdentity) {
    const Memspace memspace = make_memspace({7, 3, 9});
    const Memspace other = make_memspace({3, 5});
    const auto target = [](const Memspace& of, unsigned index) {
        return umfMemspaceMemtargetGet(of.get(), index);
    };
    const auto* last = target(memspace, 2);
    EXPECT_EQ(target(memspace, 3), nullptr);
    EXPECT_EQ(umfMemspaceMemtargetAdd(memspace.get(), target(other, 0)), kArg);
    EXPECT_EQ(umfMemspaceMemtargetRemove(memspace.get(), target(other, 1)), kArg);
    EXPECT_OK(umfMemspaceMemtargetAdd(memspace.get(), target(other, 1)));
    const Memspace copy = clone_of(memspace.get());
    EXPECT_OK(umfMemspaceMemtargetRemove(memspace.get(), target(other, 0)));
    EXPECT_EQ(ids_of(memspace.get()), (Ids{7, 9, 5}));
    EXPECT_EQ(ids_of(copy.get()), (Ids{7, 3, 9, 5}));
    Ids wanted = {5, 9, 1};
    EXPECT_OK(umfMemspaceFilterById(memspace.get(), wanted.data(), wanted.size()));
    EXPECT_EQ(ids_of(memspace.get()), (Ids{9, 5}));
    EXPECT_EQ(target(memspace, 0), last);
    umf_memtarget_type_t type = UMF_MEMTARGET_TYPE_UNKNOWN;
    EXPECT_OK(umfMemtargetGetType(last, &type));
    EXPECT_EQ(type, UMF_MEMTARGET_TYPE_NUMA);
}

TEST(Memspace, AUserFilterSeesEverythingBeforeAnyChange) {
    const Memspace memspace = make_memspace({1, 2, 3, 4});
    const auto odd = [](umf_const_memspace_handle_t whole, umf_const_memtarget_handle_t target,
                        void* fatal) {
        EXPECT_EQ(umfMemspaceMemtargetNum(whole), 4U);
        unsigned id = 0;
        EXPECT_OK(umfMemtargetGetId(target, &id));
        return id == *static_cast<unsigned*>(fatal) ? -1 : static_cast<int>(id % 2);
    };
    unsigned fatal = 4;
    EXPECT_EQ(umfMemspaceUserFilter(memspace.get(), odd, &fatal), kUser);
    fatal = 0;
    EXPECT_OK(umfMemspaceUserFilter(memspace.get(), odd, &fatal));
    EXPECT_EQ(ids_of(memspace.get()), (Ids{1, 3}));
}

TEST(Memspace, BadInputIsRefusedAndAnEmptyOneIsNotBad) {
    umf_memspace_handle_t raw = nullptr;
    unsigned id = 0;
    EXPECT_EQ(umfMemspaceCreateFromNumaArray(&id, 0, &raw), kArg);
    EXPECT_EQ(umfMemspaceCreateFromNumaArray(nullptr, 1, &raw), kArg);
    EXPECT_EQ(umfMemspaceDestroy(nullptr), kArg);
    EXPECT_EQ(umfMemspaceClone(nullptr, &raw), kArg);
    EXPECT_EQ(umfMemspaceMemtargetNum(nullptr), 0U);
    EXPECT_EQ(umfMemspaceMemtargetGet(nullptr, 0), nullptr);
    ASSERT_OK(umfMemspaceNew(&raw));
    const Memspace empty(raw);
    EXPECT_EQ(ids_of(clone_of(raw).get()), Ids{});
    EXPECT_OK(umfMemspaceFilterById(raw, &id, 1));
    EXPECT_OK(umfMemspaceFilterByCapacity(raw, 0));
    EXPECT_EQ(umfMemspaceFilterById(raw, &id, 0), kArg);
    EXPECT_EQ(umfMemspaceFilterByCapacity(raw, -1), kArg);
    EXPECT_EQ(umfMemspaceUserFilter(raw, nullptr, nullptr), kArg);
    umf_memory_pool_handle_t pool = nullptr;
    EXPECT_EQ(umfPoolCreateFromMemspace(raw, nullptr, &pool), kArg);
}

TEST(Mempolicy, TakesOnlyTheSettingsOfItsKind) {
    umf_mempolicy_split_partition_t partition = {1, 0};
    const Mempolicy interleave = make_policy(UMF_MEMPOLICY_INTERLEAVE);
    const Mempolicy split = make_policy(UMF_MEMPOLICY_SPLIT);
    EXPECT_OK(umfMempolicySetInterleavePartSize(interleave.get(), 1));
    EXPECT_EQ(umfMempolicySetInterleavePartSize(split.get(), 1), kArg);
    EXPECT_OK(umfMempolicySetCustomSplitPartitions(split.get(), &partition, 1));
    EXPECT_EQ(umfMempolicySetCustomSplitPartitions(interleave.get(), &partition, 1), kArg);
    EXPECT_OK(umfMempolicyDestroy(nullptr));
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_EQ(umfMemoryProviderCreateFromMemspace(make_memspace({1}).get(), split.get(), &provider),
              kArg);
}

class Topology : public testing::Test {
protected:
    void SetUp() override {
        if (all_ == nullptr) {
            GTEST_SKIP() << umfxLastErrorText();
        }
    }

    static size_t capacity_of(umf_const_memspace_handle_t memspace, unsigned index) {
        size_t capacity = 0;
        EXPECT_OK(umfMemtargetGetCapacity(umfMemspaceMemtargetGet(memspace, index), &capacity));
        return capacity;
    }

    umf_const_memspace_handle_t all_ = umfMemspaceHostAllGet();
};

TEST_F(Topology, PredefinedMemspacesAreTheLibrarys) {
    EXPECT_EQ(umfMemspaceHostAllGet(), all_);
    auto* changeable = const_cast<umf_memspace_handle_t>(all_);
    EXPECT_EQ(umfMemspaceDestroy(changeable), kArg);
    EXPECT_EQ(umfMemspaceFilterByCapacity(changeable, INT64_MAX), kArg);
    EXPECT_FALSE(ids_of(all_).empty());
}

TEST_F(Topology, CapacitiesOrderAndFilterTheNodes) {
    const auto* ordered = umfMemspaceHighestCapacityGet();
    ASSERT_EQ(umfMemspaceMemtargetNum(ordered), umfMemspaceMemtargetNum(all_));
    for (unsigned index = 1; index < umfMemspaceMemtargetNum(ordered); ++index) {
        EXPECT_GE(capacity_of(ordered, index - 1), capacity_of(ordered, index));
    }
    const Memspace copy = clone_of(ordered);
    const auto largest = static_cast<int64_t>(capacity_of(ordered, 0));
    EXPECT_OK(umfMemspaceFilterByCapacity(copy.get(), largest));
    EXPECT_EQ(ids_of(copy.get()).at(0), ids_of(ordered).at(0));
    EXPECT_OK(umfMemspaceFilterByCapacity(copy.get(), largest + 1));
    EXPECT_EQ(ids_of(copy.get()), Ids{});

    size_t capacity = 0;
    const Memspace absent = make_memspace({UINT32_MAX});
    EXPECT_EQ(umfMemtargetGetCapacity(umfMemspaceMemtargetGet(absent.get(), 0), &capacity), kArg);
}

TEST_F(Topology, TheGuestsFiguresAreTheOnesThatItWasGiven) {
    if (!in_guest()) {
        GTEST_SKIP() << "scripts/test guest runs this";
    }
    ASSERT_EQ(ids_of(all_), (Ids{0, 1, 2, 3}));
    EXPECT_EQ(ids_of(umfMemspaceHighestBandwidthGet()), (Ids{2, 1}));
    EXPECT_EQ(ids_of(umfMemspaceLowestLatencyGet()), (Ids{0, 1}));
    EXPECT_EQ(ids_of(umfMemspaceHighestCapacityGet()).front(), 3U);
    EXPECT_EQ(ids_of(umfMemspaceHighestCapacityGet()).back(), 2U);
    // Size in MiB, bandwidth in GiB/s, and latency in ns.
    constexpr uint64_t kFigures[4][3] = {
        {768, 100, 80}, {768, 100, 80}, {512, 400, 100}, {1024, 20, 300}};
    for (unsigned node = 0; node < 4; ++node) {
        SCOPED_TRACE(node);
        const auto attribute = [&](umfx_memtarget_attribute_t which) {
            uint64_t value = 0;
            EXPECT_OK(
                umfxMemtargetGetAttribute(umfMemspaceMemtargetGet(all_, node), which, &value));
            return value;
        };
        // The kernel keeps some of each node for itself.
        EXPECT_LE(capacity_of(all_, node), kFigures[node][0] * kMiB);
        EXPECT_GT(capacity_of(all_, node), (kFigures[node][0] - 128) * kMiB);
        EXPECT_EQ(attribute(UMFX_MEMTARGET_BANDWIDTH), kFigures[node][1] * 1024);
        EXPECT_EQ(attribute(UMFX_MEMTARGET_LATENCY), kFigures[node][2]);
        EXPECT_EQ(attribute(UMFX_MEMTARGET_CPU_COUNT), 1U);
    }
}

} // namespace
} // namespace umf::test
