// What the scenarios are written with. Exporters come from this side of the launcher, and consumers
// from the other. None of them has the right to trace every process, even under root.
#pragma once

#include "host.hpp"

#include <cerrno>

namespace umf::test {

/// A child of a host. Unless it is killed, it must end cleanly with its owner.
class Worker : public Party {
public:
    Worker(Party& host, uint64_t pairing, uint64_t shm_number, uint64_t wanted_id = 0);
    ~Worker() override;

    Reply ask(const Request& request) override;
    /// Whether a request that the system may refuse went through.
    bool can(const Request& request) { return ask(request).result == kOk; }

    uint64_t id() const { return id_; }
    void kill();
    void finish();
    /// From now until leave_child(), a forked child answers, and its parent waits.
    void enter_child();
    void leave_child();
    /// Leaves the socket as the only route to other processes.
    void refuse_pidfd(int error = EPERM) {
        demand({"refuse_pidfd", {static_cast<uint64_t>(error)}});
    }
    bool can_copy_descriptors_of(const Worker& other) {
        return can({"copy_descriptor_of", {other.id_}});
    }

private:
    Party& host_;
    uint64_t id_;
    size_t depth_ = 0;
    bool is_running_ = true;
};

/// The parameter is an index into pair_pairings().
class PairTest : public testing::TestWithParam<size_t> {
protected:
    void SetUp() override {
        if (const auto reason = pair_pairings().at(GetParam()).skip_reason(); !reason.empty()) {
            GTEST_SKIP() << reason;
        }
    }
    void TearDown() override { remove_leftovers(pair_name_prefix()); }

    static bool is_isolated() { return std::getenv("UMF_TEST_ISOLATED") != nullptr; }

    /// Exporters with equal numbers have equal shm names.
    Worker new_exporter(uint64_t number = 0, uint64_t wanted_id = 0) {
        return {host_, GetParam(), number, wanted_id};
    }
    Worker new_consumer() { return {far_host(), GetParam(), 1000 + consumers_++}; }

private:
    Host host_;
    uint64_t consumers_ = 0;
};

/// For a small and a large block: both sides see each other's writes, an open block outlives its
/// free, the handle goes stale, and the close releases the block.
void expect_full_service(Party& exporter, Party& consumer);

bool is_released_soon(Party& exporter);

std::string pair_pairing_name(const testing::TestParamInfo<size_t>& info);

#define UMF_FOR_EVERY_PAIRING(suite)                                                               \
    INSTANTIATE_TEST_SUITE_P(Each, suite, testing::Range<size_t>(0, 6), pair_pairing_name)

#define UMF_FOR_STORAGE(suite)                                                                     \
    INSTANTIATE_TEST_SUITE_P(Storage, suite, testing::Range<size_t>(6, 9), pair_pairing_name)

/// For slow scenarios in which the pool plays no part.
#define UMF_FOR_THE_DISJOINT_POOL(suite)                                                           \
    INSTANTIATE_TEST_SUITE_P(Each, suite, testing::Range<size_t>(2, 4), pair_pairing_name)

} // namespace umf::test
