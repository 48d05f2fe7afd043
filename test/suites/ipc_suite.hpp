// What IPC must do for every built-in pool over every provider that has it. Link umf_ipc_suite, and
// instantiate IpcSuite as pool_suite.hpp shows. Peers are new runs of the same test program, which
// make the same pairing; nothing is forked, so GPU drivers are safe.
#pragma once

#include "support/pairing.hpp"
#include "support/party.hpp"

namespace umf::test {

class IpcSuite : public PairingTest {
protected:
    /// In a peer, serves the test's requests and exits.
    void SetUp() override;

    /// Allocates, fills and exports a block of this process's pool.
    Block share(size_t size, uint64_t seed) {
        return exported(allocate_filled(size, seed), size, seed);
    }
    void free(const Block& block) {
        EXPECT_OK(umfPoolFree(pool_.get(), pointer_to(block.address)));
    }
    /// Lets the pool give back, hand out and overwrite whatever it takes to be free. The block must
    /// not be among that.
    void expect_not_reused(const Block& block);
};

} // namespace umf::test
