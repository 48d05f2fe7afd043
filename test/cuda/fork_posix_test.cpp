#include "cuda/cuda_rig.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"

namespace umf::test {
namespace {

// A real driver refuses every call in a forked child.
using CudaFork = TestDriverTest;

TEST_F(CudaFork, AChildThatDestroysThePoolLeavesItsParentsHandlesGood) {
    const Pairing pairing{scalable_pool_kind(), virtual_memory_kind()};
    serve_if_peer(pairing);
    LocalParty parent(pairing);
    const Block block = parent.share(kMiB, 1);
    EXPECT_TRUE(passes_in_forked_child([&] { parent.destroy_pool_and_provider(); }));
    Peer consumer;
    EXPECT_TRUE(consumer.reads({block}));
}

} // namespace
} // namespace umf::test
