// The suites of every pool, over Level Zero memory.
#include "level_zero/level_zero_rig.hpp"
#include "suites/ipc_suite.hpp"
#include "suites/pool_suite.hpp"

namespace umf::test {
namespace {

ProviderKind kind(const char* name, umf_usm_memory_type_t type) {
    return ze_rig().provider_kind(name, type);
}

ProviderKind win32_kind() {
    ProviderKind win32 = kind("win32", UMF_MEMORY_TYPE_DEVICE);
    win32.make = [make = win32.make] {
        Provider provider = make();
        set_leaf(provider, kImportExportLeaf, 1);
        set_leaf(provider, kWin32HandlesLeaf, 1);
        return provider;
    };
    return win32;
}

// Every pool over device memory, and one pool over each of the other kinds.
std::vector<Pairing> device_pairings_and(std::initializer_list<Pairing> others) {
    std::vector<Pairing> all =
        pairings(core_pool_kinds(), {kind("device", UMF_MEMORY_TYPE_DEVICE)});
    all.insert(all.end(), others);
    return all;
}

INSTANTIATE_TEST_SUITE_P(LevelZero, PoolSuite,
                         testing::ValuesIn(device_pairings_and(
                             {{disjoint_pool_kind(), kind("host", UMF_MEMORY_TYPE_HOST)},
                              {scalable_pool_kind(), kind("shared", UMF_MEMORY_TYPE_SHARED)}})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(LevelZero, IpcSuite,
                         testing::ValuesIn(device_pairings_and(
                             {{scalable_pool_kind(), kind("host", UMF_MEMORY_TYPE_HOST)},
                              {disjoint_pool_kind(), win32_kind()}})),
                         pairing_name);

} // namespace
} // namespace umf::test
