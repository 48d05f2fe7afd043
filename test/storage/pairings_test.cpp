#include "suites/ipc_suite.hpp"
#include "suites/pool_suite.hpp"
#include "support/storage.hpp"

namespace umf::test {
namespace {

INSTANTIATE_TEST_SUITE_P(File, PoolSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {private_file_kind(), shared_file_kind()})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(File, IpcSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(), {shared_file_kind()})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(Dax, PoolSuite,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {fsdax_kind(), devdax_kind()})),
                         pairing_name);

// Starting processes is slow on an emulator. The pairs cover the other pools on these two.
INSTANTIATE_TEST_SUITE_P(Dax, IpcSuite,
                         testing::ValuesIn(pairings({scalable_pool_kind()},
                                                    {fsdax_kind(), devdax_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
