// The ends of peers, beyond what IpcSuite has. On Windows a named event shows that a peer is alive,
// and a process and its id outlast its death for as long as anyone has a handle of it.
#include "support/builtin.hpp"
#include "support/party.hpp"

#include <windows.h>

namespace umf::test {
namespace {

class Lifetime : public testing::TestWithParam<Pairing> {
protected:
    void SetUp() override { serve_if_peer(GetParam()); }

    bool is_released_soon() {
        return eventually([this] { return self_.pending() == 0; });
    }

    LocalParty self_{GetParam()};
};

// As the parent of a process usually has.
std::shared_ptr<void> handle_of(const Peer& peer) {
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, peer.id());
    EXPECT_NE(process, nullptr);
    return {process, CloseHandle};
}

TEST_P(Lifetime, ANewConsumerInheritsNoHoldOfAKilledOne) {
    const Block block = self_.share(64, 1);
    Peer killed;
    const auto corpse = handle_of(killed);
    killed.open(block);
    self_.free(block);
    EXPECT_EQ(self_.pending(), 1U);
    killed.kill();

    Peer next;
    const Block other = self_.share(64, 2);
    const Block seen = next.open(other);
    EXPECT_TRUE(is_released_soon());
    self_.free(other);
    self_.churn(64);
    EXPECT_EQ(self_.pending(), 1U);
    EXPECT_TRUE(next.holds(seen));
}

// The unopened block lies in a slab that is mapped, so no call on the exporter would fail.
TEST_P(Lifetime, OpenBlocksOutliveTheirExporterHoweverItEnds) {
    for (const std::string_view ending : kEndings) {
        SCOPED_TRACE(ending);
        Peer exporter;
        const auto corpse = handle_of(exporter);
        const Block unopened = exporter.share(64, 3);
        std::array<Block, 2> seen = {self_.open(exporter.share(64, 1)),
                                     self_.open(exporter.share(3 * kMiB, 2))};
        end_exporter(exporter, ending);
        EXPECT_TRUE(self_.refuses(unopened));
        for (Block& block : seen) {
            expect_usable_and_close(self_, block);
        }
        self_.trim_imports();
        EXPECT_TRUE(self_.refuses(unopened)) << "with nothing known of the exporter";
    }
}

// Each peer is both a consumer and an exporter, and nothing is trimmed.
TEST_P(Lifetime, ManyDeadPeersLeaveNothingBehind) {
    Resources early;
    for (uint64_t round = 0; round < 20; ++round) {
        Peer peer;
        EXPECT_TRUE(self_.reads({peer.share(64, round)}));
        const Block block = self_.share(64, round);
        peer.open(block);
        self_.free(block);
        peer.kill();
        early = round == 4 ? resources_in_use() : early;
    }
    EXPECT_TRUE(is_released_soon());
    EXPECT_TRUE(stayed_flat(early, resources_in_use(), {8, 12, 8 * kMiB}));
}

INSTANTIATE_TEST_SUITE_P(Windows, Lifetime,
                         testing::ValuesIn(pairings({scalable_pool_kind()},
                                                    {anonymous_shared_os_kind(),
                                                     named_shared_os_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
