#include "suites/ipc_suite.hpp"

namespace umf::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Host, IpcSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(), {anonymous_shared_os_kind(),
                                                                        named_shared_os_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
