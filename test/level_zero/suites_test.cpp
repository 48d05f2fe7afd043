// The suites of every pool, over Level Zero memory.
#include "level_zero/level_zero_rig.hpp"
#include "suites/ipc_suite.hpp"
#include "suites/pool_suite.hpp"

namespace umf::test {
namespace {

ProviderKind device_kind() {
    return ze_rig().provider_kind("device", UMF_MEMORY_TYPE_DEVICE);
}

ProviderKind host_kind() {
    return ze_rig().provider_kind("host", UMF_MEMORY_TYPE_HOST);
}

ProviderKind shared_kind() {
    return ze_rig().provider_kind("shared", UMF_MEMORY_TYPE_SHARED);
}

INSTANTIATE_TEST_SUITE_P(LevelZero, PoolSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {device_kind(), host_kind(), shared_kind()})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(LevelZero, IpcSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {device_kind(), host_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
