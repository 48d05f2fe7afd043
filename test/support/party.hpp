// One side of an IPC test, in this process or another, as a test drives it.
#pragma once

#include "support/servant.hpp"
#include "support/system.hpp"

namespace umf::test {

/// A block with its seed's pattern, as one party sees it.
struct Block {
    uint64_t address = 0;
    size_t size = 0;
    uint64_t seed = 0;
    HandleBytes handle = {};
};

/// A block in this process, exported.
Block exported(const void* ptr, size_t size, uint64_t seed);

/// Calls that give no result fail the test when they fail.
class Party {
public:
    Party() = default;
    Party(const Party&) = delete;
    Party& operator=(const Party&) = delete;
    virtual ~Party() = default;

    virtual Reply ask(const Request& request) = 0;
    Reply demand(const Request& request);

    /// Allocates, fills and exports.
    Block share(size_t size, uint64_t seed);
    void free(const Block& block) { demand({"free", {block.address}}); }
    void churn(size_t size) { demand({"churn", {size}}); }
    size_t pending() { return demand({"pending"}).numbers[0]; }

    /// The same block at this party's address.
    Block open(const Block& block);
    /// Passes if the open fails with `result`, and says why.
    testing::AssertionResult refuses(const Block& block, umf_result_t result = kArg);
    void close(const Block& block) { demand({"close", {block.address}}); }
    void trim_imports() { demand({"trim_imports"}); }
    /// Opens, checks and closes. The blocks have one size and consecutive seeds.
    testing::AssertionResult reads(const std::vector<Block>& blocks);

    bool holds(const Block& block);
    void refill(Block& block, uint64_t seed);
    void destroy_pool_and_provider() { demand({"destroy"}); }
    Resources resources();
};

class LocalParty : public Party {
public:
    explicit LocalParty(const Pairing& pairing) : servant(pairing) {}
    Reply ask(const Request& request) override { return servant.answer(request); }

    Servant servant;
};

/// A new run of the current test, whose fixture must call serve_if_peer() first. Unless it is
/// killed, it must end cleanly with its owner.
class Peer : public Party {
public:
    explicit Peer(Environment environment = {});
    ~Peer() override;

    Reply ask(const Request& request) override;
    uint32_t id() const { return process_->id(); }
    void kill();
    /// Lets it destroy its pool and exit.
    void finish();

private:
    std::string name_prefix_;
    std::unique_ptr<Process> process_;
};

/// Ends an exporter that is a Peer or the like, in each way that `kEndings` names.
inline constexpr std::array<std::string_view, 3> kEndings = {"destroy", "finish", "kill"};
template <class Exporter>
void end_exporter(Exporter& exporter, std::string_view ending) {
    if (ending == "destroy") {
        exporter.destroy_pool_and_provider();
        // The new provider takes the old one's name and descriptor number or handle value.
        exporter.share(64, 4);
        exporter.churn(3 * kMiB);
    } else {
        ending == "kill" ? exporter.kill() : exporter.finish();
    }
}

/// Checks that an open block holds its pattern and takes a new one, and closes it.
void expect_usable_and_close(Party& consumer, Block& block);

/// In a peer, serves the test and exits. Elsewhere, does nothing.
void serve_if_peer(const Pairing& pairing);

/// Removes what has a name with this prefix in /dev/shm, the temporary folder and the fsdax one.
void remove_leftovers(const std::string& prefix);

} // namespace umf::test
