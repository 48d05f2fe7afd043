#include "suites/pool_suite.hpp"

namespace umf::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Host, PoolSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {private_os_kind(), anonymous_shared_os_kind(),
                                                     named_shared_os_kind(), fixed_kind(),
                                                     malloc_kind()})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(Untouchable, PoolSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {inaccessible_os_kind(), device_like_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
