// The sweep over NUMA placement, memspaces and huge pages. hwloc is given a made-up machine of two
// nodes, on which binding does nothing, so the same calls are made on any machine.
#include "hwloc_injection.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "sweep.hpp"
#include "topology/numa.hpp"

namespace umf::test {
namespace {

// Only the topology stays for good. This process never loads hwloc, so that each run does.
void sweep_on_two_nodes(const std::function<void()>& scenario) {
    const auto probe = start_forked([](Channel& parent) {
        parent.write_line(umfMemspaceHostAllGet() != nullptr ? "" : umfxLastErrorText());
    });
    if (const std::string reason = probe->channel().read_line().value_or(""); !reason.empty()) {
        GTEST_SKIP() << reason;
    }
    sweep([&] {
        set_environment("HWLOC_SYNTHETIC", "numa:2 pu:1");
        scenario();
        EXPECT_EQ(injection::live_hwloc_objects(), 1);
    });
}

struct Placing {
    std::string name;
    NumaConfig numa;
    bool shares = false;
};

void PrintTo(const Placing& placing, std::ostream* out) {
    *out << placing.name;
}

Source placed_source(const NumaConfig& numa, bool shares) {
    const OsConfig config{.visibility = shares ? UMF_MEM_MAP_SHARED : UMF_MEM_MAP_PRIVATE};
    return {umfOsMemoryProviderOps(), make_numa_params(numa, config), {}, shares};
}

using FailureSweepOfPlacement = testing::TestWithParam<Placing>;

TEST_P(FailureSweepOfPlacement, OverAWholeLife) {
    sweep_on_two_nodes([] {
        Source source = placed_source(GetParam().numa, GetParam().shares);
        source.check_idle = [](umf_memory_provider_handle_t provider, bool /*struck_in_destroy*/) {
            const char* text = nullptr;
            int32_t code = 0;
            EXPECT_OK(umfMemoryProviderGetLastNativeError(provider, &text, &code));
            if (failed_call().starts_with("hwloc_")) {
                EXPECT_EQ(code, failed_call().starts_with("hwloc_topology")
                                    ? UMF_OS_RESULT_ERROR_TOPO_DISCOVERY_FAILED
                                    : UMF_OS_RESULT_ERROR_BIND_FAILED);
            }
        };
        live_one_life(source, umfProxyPoolOps());
    });
}

INSTANTIATE_TEST_SUITE_P(
    Numa, FailureSweepOfPlacement,
    testing::Values(Placing{"Local", {UMF_NUMA_MODE_LOCAL}},
                    Placing{"Stripes", {UMF_NUMA_MODE_INTERLEAVE, {0, 1}, kMiB}},
                    Placing{"SharedSplit", {UMF_NUMA_MODE_SPLIT, {0, 1}}, true}),
    [](const auto& test) { return test.param.name; });

void use_a_memspace() {
    umf_const_memspace_handle_t largest_first = nullptr;
    umf_memspace_handle_t memspace = nullptr;
    umf_mempolicy_handle_t policy = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    std::array<umf_mempolicy_split_partition_t, 2> shares{{{1, 0}, {3, 1}}};
    make_room_for_error_text();
    STEP("get", [&] { return (largest_first = umfMemspaceHighestCapacityGet()) ? kOk : kOom; });
    STEP("clone", [&] { return umfMemspaceClone(largest_first, &memspace); });
    unsigned id = 1;
    STEP("filter by id", [&] { return umfMemspaceFilterById(memspace, &id, 1); });
    STEP("add", [&] {
        return umfMemspaceMemtargetAdd(memspace, umfMemspaceMemtargetGet(largest_first, 0));
    });
    STEP("filter by capacity", [&] { return umfMemspaceFilterByCapacity(memspace, 1); });
    EXPECT_EQ(ids_of(memspace), (Ids{1, 0}));
    STEP("create policy", [&] { return umfMempolicyCreate(UMF_MEMPOLICY_SPLIT, &policy); });
    STEP("set shares", [&] {
        return umfMempolicySetCustomSplitPartitions(policy, shares.data(), shares.size());
    });
    STEP("create pool", [&] { return umfPoolCreateFromMemspace(memspace, policy, &pool); });
    STEP("destroy policy", [&] { return umfMempolicyDestroy(policy); });
    STEP("destroy memspace", [&] { return umfMemspaceDestroy(memspace); });
    STEP("allocate", [&] { return umfPoolMalloc(pool, 64) != nullptr ? kOk : kOom; });
    STEP(
        "destroy pool", [&] { return umfPoolDestroy(pool); }, Retry::kNo);
}

TEST(FailureSweepOfAMemspace, FromItsFirstUseToAPool) {
    sweep_on_two_nodes(use_a_memspace);
}

TEST(FailureSweepOfHugePages, ThatAreTransparent) {
    if (size_t size = 0; umfxGetHugePageSize(UMFX_HUGE_PAGES_TRANSPARENT, &size) != kOk) {
        GTEST_SKIP() << umfxLastErrorText();
    }
    sweep([] {
        live_one_life(placed_source({.huge_pages = UMFX_HUGE_PAGES_TRANSPARENT}, false),
                      umfProxyPoolOps());
    });
}

} // namespace
} // namespace umf::test
