// Peers that are stopped, silent, short of descriptors, or send junk.
#include "pair.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <random>

namespace umf::test {
namespace {

/// A connection to the socket that an exporter of this scenario says is its own.
class Connection {
public:
    explicit Connection(const HandleBytes& address)
        : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {
        const timeval limit = {20, 0};
        setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
        EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(address.data()),
                          static_cast<socklen_t>(address.size())),
                  0)
            << std::strerror(errno);
    }
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() { close(socket_); }

    void send(HandleBytes bytes, bool attach_descriptor) const {
        iovec data = {bytes.data(), bytes.size()};
        Control control;
        control.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        const int attached = STDERR_FILENO;
        std::memcpy(CMSG_DATA(&control.header), &attached, sizeof attached);
        const msghdr message = {
            nullptr, 0, &data, 1, &control, attach_descriptor ? sizeof control : 0, 0};
        sendmsg(socket_, &message, MSG_NOSIGNAL);
    }

    /// Waits for a reply or the end of the connection.
    bool is_given_a_descriptor() const {
        std::array<char, 64> bytes{};
        iovec data = {bytes.data(), bytes.size()};
        Control control;
        msghdr message = {nullptr, 0, &data, 1, &control, sizeof control, 0};
        const ssize_t count = recvmsg(socket_, &message, 0);
        EXPECT_TRUE(count >= 0 || errno == ECONNRESET) << std::strerror(errno);
        return count > 0 && message.msg_controllen != 0;
    }

private:
    union Control {
        std::array<char, CMSG_SPACE(sizeof(int))> bytes = {};
        cmsghdr header;
    };

    int socket_;
};

class StuckPeer : public PairTest {};

TEST_P(StuckPeer, AStoppedExporterGivesAnErrorInTimeAndHoldsUpNoOtherOpen) {
    Worker stopped = new_exporter(0);
    Worker running = new_exporter(1);
    Worker consumer = new_consumer();
    consumer.refuse_pidfd();
    const Block unreachable = stopped.share(64, 1);
    const Block reachable = running.share(64, 2);
    stopped.demand({"stop"});
    const auto start = std::chrono::steady_clock::now();
    consumer.demand({"start_open", {}, unreachable.handle});
    EXPECT_TRUE(consumer.reads({reachable}));
    const Reply late = consumer.ask({"end_open"});
    EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(15));
    EXPECT_EQ(late.result, kResources);
    EXPECT_NE(late.reason.find("stopped"), std::string::npos) << late.reason;
    EXPECT_EQ(late.numbers[1], 0U) << "the other open waited for this one";
    stopped.demand({"continue"});
    EXPECT_TRUE(consumer.reads({unreachable}));
}

TEST_P(StuckPeer, AStoppedHolderBlocksNeitherFreeNorDestroy) {
    Worker exporter = new_exporter();
    Worker holder = new_consumer();
    Worker other = new_consumer();
    const Block block = exporter.share(64, 1);
    const Block seen = holder.open(block);
    holder.demand({"stop"});
    EXPECT_TRUE(other.reads({block}));
    exporter.free(block);
    EXPECT_EQ(exporter.pending(), 1U);
    exporter.finish();
    holder.demand({"continue"});
    EXPECT_TRUE(holder.holds(seen));
}

TEST_P(StuckPeer, SilentConnectionsHoldUpNobodyAndAreDropped) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    consumer.refuse_pidfd();
    exporter.share(64, 1);
    const size_t descriptors = exporter.resources().descriptors;
    const HandleBytes address = exporter.demand({"socket_address"}).bytes;
    ASSERT_FALSE(address.empty());
    std::deque<Connection> silent;
    while (silent.size() < 200) {
        silent.emplace_back(address);
    }
    expect_full_service(exporter, consumer);
    EXPECT_TRUE(eventually([&] { return exporter.resources().descriptors <= descriptors; }));
}

UMF_FOR_THE_DISJOINT_POOL(StuckPeer);

class Junk : public PairTest {
protected:
    void SetUp() override {
        if (!is_isolated()) {
            GTEST_SKIP() << "junk is only sent in private namespaces";
        }
    }
};

TEST_P(Junk, OnTheSocketGetsNothingAndHarmsNothing) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    consumer.refuse_pidfd();
    const Block block = exporter.share(64, 1);
    const Resources before = exporter.resources();
    const HandleBytes address = exporter.demand({"socket_address"}).bytes;
    ASSERT_FALSE(address.empty());
    std::mt19937 random(1);
    for (size_t round = 0; round < 600; ++round) {
        HandleBytes junk(round % 3 == 0 ? 16 : round % 50 == 1 ? 100000 : random() % 64);
        std::generate(junk.begin(), junk.end(), [&] { return round % 5 == 0 ? 0 : random(); });
        const Connection connection(address);
        connection.send(junk, round % 2 == 0);
        ASSERT_TRUE(round % 7 == 0 || !connection.is_given_a_descriptor()) << round;
    }
    EXPECT_TRUE(eventually([&] { return stayed_flat(before, exporter.resources()); }));
    EXPECT_TRUE(consumer.reads({block}));
    expect_full_service(exporter, consumer);
}

TEST_P(Junk, EveryDamagedByteOfAHandleIsRefusedOnBothRoutes) {
    Worker exporter = new_exporter();
    const Block block = exporter.share(64, 1);
    for (const bool has_pidfd : {true, false}) {
        Worker consumer = new_consumer();
        if (!has_pidfd) {
            consumer.refuse_pidfd();
        }
        for (size_t at = 0; at < block.handle.size(); ++at) {
            Block damaged = block;
            damaged.handle[at] ^= 1U << (at % 8);
            ASSERT_TRUE(consumer.refuses(damaged)) << at;
        }
        EXPECT_TRUE(consumer.reads({block}));
    }
}

UMF_FOR_THE_DISJOINT_POOL(Junk);

class Shortage : public PairTest {
protected:
    /// Whether the request went through in spite of the shortage.
    static bool tried_with(Worker& worker, uint64_t spare, const Request& request, Reply& reply) {
        worker.demand({"run_short", {spare}});
        reply = worker.ask(request);
        worker.demand({"end_shortage"});
        EXPECT_TRUE(reply.result == kOk || reply.reason.find("open files") != std::string::npos)
            << spare << " spare: " << reply.reason;
        return reply.result == kOk;
    }
};

TEST_P(Shortage, AConsumerGetsAnErrorAndFullServiceAfterwards) {
    Worker exporter = new_exporter();
    const Block block = exporter.share(64, 1);
    for (const bool has_pidfd : {true, false}) {
        for (uint64_t spare = 0;; ++spare) {
            ASSERT_LT(spare, 8U);
            Worker consumer = new_consumer();
            if (!has_pidfd) {
                consumer.refuse_pidfd();
            }
            Reply reply;
            if (tried_with(consumer, spare, {"open", {}, block.handle}, reply)) {
                EXPECT_GT(spare, 0U);
                EXPECT_TRUE(consumer.holds({reply.numbers[0], block.size, block.seed}));
                break;
            }
            EXPECT_EQ(reply.result, kOom) << reply.reason;
            expect_full_service(exporter, consumer);
        }
    }
}

TEST_P(Shortage, AnExporterGetsAnErrorAndGivesFullServiceAfterwards) {
    for (uint64_t spare = 0; spare < 5; ++spare) {
        Worker exporter = new_exporter();
        Worker consumer = new_consumer();
        consumer.refuse_pidfd();
        Reply reply;
        if (tried_with(exporter, spare, {"share", {64, 1}}, reply)) {
            EXPECT_GT(spare, 0U);
            EXPECT_TRUE(consumer.reads({{0, 64, 1, reply.bytes}})) << spare;
        }
        expect_full_service(exporter, consumer);
    }
}

TEST_P(Shortage, AnExporterThatCannotAcceptServesAgainAfterwards) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    consumer.refuse_pidfd();
    const Block block = exporter.share(64, 1);
    exporter.demand({"run_short", {0}});
    EXPECT_TRUE(consumer.refuses(block, kResources));
    exporter.demand({"end_shortage"});
    EXPECT_TRUE(consumer.reads({block}));
}

UMF_FOR_THE_DISJOINT_POOL(Shortage);

} // namespace
} // namespace umf::test
