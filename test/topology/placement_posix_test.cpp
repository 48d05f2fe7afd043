// These run on any number of nodes, and prove the most on four.
#include "pages.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"

#include <sched.h>

#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

namespace fs = std::filesystem;
using Nodes = std::set<unsigned>;

bool hwloc_is_loaded() {
    std::ifstream maps("/proc/self/maps");
    return std::string(std::istreambuf_iterator<char>(maps), {}).find("libhwloc") !=
           std::string::npos;
}

TEST(Hwloc, IsNotLoadedUntilPlacementIsAskedFor) {
    if (ran_in_new_process()) {
        return;
    }
    EXPECT_OK(try_allocate(make_shared_os_provider(), kMiB));
    const Memspace memspace = make_memspace({0});
    EXPECT_FALSE(hwloc_is_loaded());
    const bool is_installed = try_create({UMF_NUMA_MODE_LOCAL}) == kOk;
    EXPECT_EQ(hwloc_is_loaded(), is_installed);
}

TEST(Hwloc, CostsOnlyItsOwnFeaturesWhenItCannotBeLoaded) {
    const TemporaryFile folder;
    fs::create_directory(folder.path());
    std::ofstream(folder.path() + "/libhwloc.so.15") << "no library";
    const bool is_parent =
        ran_in_new_process({.environment = {{"LD_LIBRARY_PATH", folder.path()}}});
    fs::remove_all(folder.path());
    if (is_parent) {
        return;
    }
    EXPECT_EQ(try_create({UMF_NUMA_MODE_BIND, {0}}), kDependency);
    EXPECT_NE(std::string(umfxLastErrorText()).find("hwloc"), std::string::npos);
    EXPECT_EQ(umfMemspaceHostAllGet(), nullptr);
    EXPECT_OK(try_allocate(make_os_provider(), kMiB));
}

class Placed : public testing::Test {
protected:
    void SetUp() override {
        if (all_.empty() || policy_at(this).mode == -1) {
            GTEST_SKIP() << "this system has no hwloc, or refuses the NUMA calls";
        }
        ASSERT_TRUE(!in_guest() || all_.size() == 4);
    }

    unsigned node(size_t index) const { return all_[index % all_.size()]; }

    /// Each entry is one page: the nodes of its policy, on one of which it must lie.
    static void expect_pages(void* ptr, const std::set<int>& modes,
                             const std::vector<Nodes>& pages) {
        ASSERT_NE(ptr, nullptr);
        for (size_t index = 0; index < pages.size(); ++index) {
            SCOPED_TRACE(testing::Message() << "page " << index);
            void* page = offset_by(ptr, index * page_size());
            EXPECT_TRUE(modes.contains(policy_at(page).mode)) << policy_at(page).mode;
            EXPECT_EQ(policy_at(page).nodes, pages[index]);
            EXPECT_TRUE(pages[index].contains(node_at(page))) << node_at(page);
        }
    }

    static void expect_next(const Provider& provider, const std::set<int>& modes,
                            const std::vector<Nodes>& pages) {
        const size_t size = pages.size() * page_size() - 1;
        void* ptr = allocate(provider, size);
        expect_pages(ptr, modes, pages);
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
    }

    const Ids all_ = ids_of(umfMemspaceHostAllGet());
    const std::set<int> preferred_ = {MPOL_PREFERRED, MPOL_PREFERRED_MANY};
};

class NumaMode : public Placed, public testing::WithParamInterface<std::string> {
protected:
    static Provider make(const NumaConfig& numa) {
        return make_numa_provider(
            numa, {.visibility = GetParam() == "Private" ? UMF_MEM_MAP_PRIVATE : UMF_MEM_MAP_SHARED,
                   .shm_name = GetParam() == "Named" ? unique_name() : ""});
    }
};

TEST_P(NumaMode, BindAndPreferredReachEveryNode) {
    for (const unsigned id : all_) {
        expect_next(make({UMF_NUMA_MODE_BIND, {id}}), {MPOL_BIND}, {16, Nodes{id}});
        expect_next(make({UMF_NUMA_MODE_PREFERRED, {id}}), preferred_, {16, Nodes{id}});
    }
    expect_next(make({UMF_NUMA_MODE_BIND, {node(3), node(2)}}), {MPOL_BIND},
                {16, Nodes{node(2), node(3)}});
}

TEST_P(NumaMode, LocalFollowsTheProcessor) {
    std::thread([] {
        cpu_set_t allowed;
        ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
        for (const auto mode : {UMF_NUMA_MODE_LOCAL, UMF_NUMA_MODE_PREFERRED}) {
            const Provider provider = make({mode});
            for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
                if (!CPU_ISSET(cpu, &allowed)) {
                    continue;
                }
                cpu_set_t one{};
                CPU_SET(cpu, &one);
                unsigned local = 0;
                ASSERT_TRUE(sched_setaffinity(0, sizeof one, &one) == 0 &&
                            getcpu(nullptr, &local) == 0);
                void* ptr = allocate(provider, 1);
                EXPECT_NE(policy_at(ptr).mode, MPOL_DEFAULT);
                EXPECT_EQ(node_at(ptr), local);
                EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 1));
            }
        }
    }).join();
}

TEST_P(NumaMode, InterleaveTakesTheNodesInTurn) {
    const Provider provider = make({UMF_NUMA_MODE_INTERLEAVE, all_});
    const size_t count = 4 * all_.size();
    void* ptr = allocate(provider, count * page_size());
    expect_pages(ptr, {MPOL_INTERLEAVE}, {count, Nodes(all_.begin(), all_.end())});
    const size_t first = std::find(all_.begin(), all_.end(), node_at(ptr)) - all_.begin();
    for (size_t index = 0; index < count; ++index) {
        EXPECT_EQ(node_at(offset_by(ptr, index * page_size())), node(first + index));
    }
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, count * page_size()));
}

TEST_P(NumaMode, StripesFollowTheListFromOneAllocationToTheNext) {
    const Nodes a = {node(3)};
    const Nodes b = {node(0)};
    const Nodes c = {node(2)};
    const Provider provider =
        make({UMF_NUMA_MODE_INTERLEAVE, {node(3), node(0), node(2)}, page_size() + 1});
    expect_next(provider, {MPOL_BIND}, {a, a, b, b, c, c, a, a});
    expect_next(provider, {MPOL_BIND}, {b, b, c});
}

TEST_P(NumaMode, SplitSharesOutThePages) {
    const Nodes a = {node(3)};
    const Nodes b = {node(1)};
    const Nodes both = {node(1), node(3)};
    const Ids nodes = {node(3), node(1)};
    expect_next(make({UMF_NUMA_MODE_SPLIT, nodes}), {MPOL_BIND}, {a, a, both, b, b});
    constexpr unsigned kUnit = UINT32_MAX / 3;
    const Provider weighted =
        make({.mode = UMF_NUMA_MODE_SPLIT,
              .nodes = nodes,
              .partitions = {{kUnit, node(1)}, {3 * kUnit, node(3)}, {2 * kUnit, node(1)}}});
    expect_next(weighted, {MPOL_BIND}, {b, a, a, a, b, b});
    expect_next(weighted, {MPOL_BIND}, {both});
}

TEST_P(NumaMode, AnAbsentNodeFailsAtAllocationAndLeaksNothing) {
    for (const unsigned absent : {1000U, UINT32_MAX}) {
        const Provider provider = make({UMF_NUMA_MODE_SPLIT, {node(0), absent}});
        const Resources before = resources_in_use();
        for (int round = 0; round < 20; ++round) {
            EXPECT_EQ(try_allocate(provider, kMiB), kSpecific);
        }
        expect_native_error(provider, UMF_OS_RESULT_ERROR_BIND_FAILED,
                            "binding memory to NUMA node failed");
        EXPECT_TRUE(stayed_flat(before, resources_in_use()));
    }
}

INSTANTIATE_TEST_SUITE_P(Each, NumaMode, testing::Values("Private", "Anonymous", "Named"),
                         [](const auto& info) { return info.param; });

TEST_F(Placed, PagesThatAConsumerTouchesFirstFollowTheOwnersMode) {
    const Provider provider =
        make_numa_provider({UMF_NUMA_MODE_BIND, {node(3)}}, {.visibility = UMF_MEM_MAP_SHARED});
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    const HandleBytes handle = export_handle(umfPoolMalloc(pool.get(), 8 * page_size()));
    EXPECT_TRUE(passes_in_forked_child([&] {
        void* seen = nullptr;
        size_t size = 0;
        ASSERT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &seen, &size));
        expect_pages(seen, {MPOL_BIND}, {8, Nodes{node(3)}});
    }));
}

TEST_F(Placed, AKernelWithoutNumaIsToleratedAndARefusalIsNot) {
    const Provider provider = make_numa_provider({UMF_NUMA_MODE_BIND, {node(0)}});
    for (const int error : {ENOSYS, EPERM}) {
        EXPECT_TRUE(passes_in_forked_child([&] {
            ASSERT_TRUE(refuse_system_calls({SYS_mbind}, error));
            EXPECT_EQ(try_allocate(provider, kMiB), error == ENOSYS ? kOk : kSpecific);
        }));
    }
}

Provider provider_from(umf_const_memspace_handle_t memspace, const Mempolicy& policy = {}) {
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_OK(umfMemoryProviderCreateFromMemspace(memspace, policy.get(), &provider));
    return Provider(provider);
}

TEST_F(Placed, EachPolicyBecomesTheModeOfItsName) {
    const Memspace memspace = make_memspace({node(3), node(2)});
    const Nodes a = {node(3)};
    const Nodes b = {node(2)};
    const Nodes both = {node(2), node(3)};
    expect_next(provider_from(memspace.get()), {MPOL_BIND}, {both});
    expect_next(provider_from(memspace.get(), make_policy(UMF_MEMPOLICY_BIND)), {MPOL_BIND},
                {both});
    expect_next(provider_from(make_memspace({node(3)}).get(), make_policy(UMF_MEMPOLICY_PREFERRED)),
                preferred_, {a});
    const Mempolicy interleave = make_policy(UMF_MEMPOLICY_INTERLEAVE);
    expect_next(provider_from(memspace.get(), interleave), {MPOL_INTERLEAVE}, {both});
    EXPECT_OK(umfMempolicySetInterleavePartSize(interleave.get(), 1));
    expect_next(provider_from(memspace.get(), interleave), {MPOL_BIND}, {a, b, a});
    const Mempolicy split = make_policy(UMF_MEMPOLICY_SPLIT);
    umf_mempolicy_split_partition_t partitions[] = {{2, node(2)}, {1, node(3)}};
    EXPECT_OK(umfMempolicySetCustomSplitPartitions(split.get(), partitions, 2));
    expect_next(provider_from(memspace.get(), split), {MPOL_BIND}, {b, b, a});
}

TEST_F(Placed, TwoPredefinedMemspacesAreSpecialAndTheirCopiesAreNot) {
    const Nodes every(all_.begin(), all_.end());
    const Provider unplaced = provider_from(umfMemspaceHostAllGet());
    void* ptr = allocate(unplaced, 1);
    EXPECT_EQ(policy_at(ptr).mode, MPOL_DEFAULT);
    EXPECT_OK(umfMemoryProviderFree(unplaced.get(), ptr, 1));
    expect_next(provider_from(clone_of(umfMemspaceHostAllGet()).get()), {MPOL_BIND}, {every});
    const auto* largest = umfMemspaceHighestCapacityGet();
    expect_next(provider_from(largest), {MPOL_BIND}, {Nodes{ids_of(largest).at(0)}});
    expect_next(provider_from(clone_of(largest).get()), {MPOL_BIND}, {every});
}

TEST_F(Placed, APoolFromAMemspaceIsAFullHeapOnItsNodes) {
    umf_memory_pool_handle_t raw = nullptr;
    ASSERT_OK(umfPoolCreateFromMemspace(make_memspace({node(2)}).get(), nullptr, &raw));
    const Pool pool(raw);
    void* small = umfPoolCalloc(raw, 10, 10);
    expect_pages(small, {MPOL_BIND}, {Nodes{node(2)}});
    void* large = umfPoolRealloc(raw, small, 3 * kMiB);
    expect_pages(large, {MPOL_BIND}, {64, Nodes{node(2)}});
    EXPECT_OK(umfFree(large));
}

} // namespace
} // namespace umf::test
