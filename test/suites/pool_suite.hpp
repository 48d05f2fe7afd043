// What every built-in pool must do over every provider. Link umf_pool_suite, and write:
//
//   INSTANTIATE_TEST_SUITE_P(Mine, PoolSuite,
//                            testing::ValuesIn(pairings(core_pool_kinds(), {my_kind()})),
//                            pairing_name);
#pragma once

#include "support/pairing.hpp"

namespace umf::test {

class PoolSuite : public PairingTest {
protected:
    /// From a byte to several slabs, as far as the provider's capacity allows.
    static std::vector<size_t> sizes();
    /// How many blocks of this size a test may hold at once, `wanted` at most.
    size_t affordable(size_t wanted, size_t size) const;
    /// Checks that new blocks are distinct, and keep what is written to them.
    void expect_sound(size_t size);
};

} // namespace umf::test
