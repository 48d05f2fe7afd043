// Who can reach an exporter, and by which route.
#include "pair.hpp"

#include <sched.h>

#include <fstream>

namespace umf::test {
namespace {

void expect_refused_with_a_reason(Party& consumer, const Block& block, const std::string& word) {
    const Reply reply = consumer.ask({"open", {}, block.handle});
    EXPECT_NE(reply.result, kOk);
    EXPECT_NE(reply.reason.find(word), std::string::npos) << reply.reason;
}

void expect_a_killed_holder_is_noticed(Worker& exporter, Worker& consumer) {
    const Block block = exporter.share(64, 1);
    consumer.open(block);
    exporter.free(block);
    EXPECT_EQ(exporter.pending(), 1U);
    consumer.kill();
    EXPECT_TRUE(is_released_soon(exporter));
}

class Routes : public PairTest {};

TEST_P(Routes, TheDefaultsWork) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    expect_full_service(exporter, consumer);
}

TEST_P(Routes, TheSocketServesUnderASystemCallFilter) {
    for (const int error : {EPERM, ENOSYS}) {
        Worker exporter = new_exporter();
        Worker consumer = new_consumer();
        exporter.refuse_pidfd(error);
        consumer.refuse_pidfd(error);
        ASSERT_FALSE(consumer.can_copy_descriptors_of(exporter));
        expect_full_service(exporter, consumer);
        expect_a_killed_holder_is_noticed(exporter, consumer);
    }
}

TEST_P(Routes, TheSocketServesForAnExporterThatIsNotDumpable) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    exporter.demand({"become_undumpable"});
    ASSERT_FALSE(consumer.can_copy_descriptors_of(exporter));
    expect_full_service(exporter, consumer);
}

TEST_P(Routes, AProvidersBlobTakesEitherRouteAlone) {
    Worker exporter = new_exporter();
    const HandleBytes blob = exporter.demand({"share_blob", {5000, 1}}).bytes;
    for (const bool has_pidfd : {true, false}) {
        Worker consumer = new_consumer();
        if (!has_pidfd) {
            consumer.refuse_pidfd();
        }
        EXPECT_TRUE(consumer.holds({consumer.demand({"open_blob", {}, blob}).numbers[0], 5000, 1}));
    }
}

TEST_P(Routes, WithTheSocketOffOnlyPidfdIsLeft) {
    Worker exporter = new_exporter();
    exporter.demand({"turn_socket_off"});
    const Block block = exporter.share(64, 1);
    EXPECT_EQ(exporter.demand({"socket_address"}).bytes, HandleBytes{});
    Worker filtered = new_consumer();
    filtered.refuse_pidfd();
    expect_refused_with_a_reason(filtered, block, "socket");

    Worker consumer = new_consumer();
    if (consumer.can_copy_descriptors_of(exporter)) {
        expect_full_service(exporter, consumer);
        const Block seen = consumer.open(block);
        const Block unopened = exporter.share(64, 2);
        exporter.kill();
        EXPECT_TRUE(consumer.holds(seen));
        EXPECT_TRUE(consumer.refuses(unopened));
    }
}

UMF_FOR_EVERY_PAIRING(Routes);

class Pidfd : public PairTest {};

TEST_P(Pidfd, ComesFirstAndNeedsNothingOfTheExporter) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    if (!consumer.can_copy_descriptors_of(exporter)) {
        GTEST_SKIP() << "this system refuses pidfd_getfd";
    }
    const Block block = exporter.share(64, 1);
    exporter.demand({"stop"});
    EXPECT_TRUE(consumer.reads({block}));
    exporter.demand({"continue"});
}

UMF_FOR_EVERY_PAIRING(Pidfd);

class Yama : public PairTest {};

TEST_P(Yama, TheSameUserNeedsNoPtraceRight) {
    int scope = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
    if (scope == 0) {
        GTEST_SKIP() << "Yama does not restrict ptrace here; scripts/test guest runs this";
    }
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    ASSERT_FALSE(consumer.can_copy_descriptors_of(exporter));
    expect_full_service(exporter, consumer);
    expect_a_killed_holder_is_noticed(exporter, consumer);
}

UMF_FOR_EVERY_PAIRING(Yama);
UMF_FOR_STORAGE(Yama);

class OtherUser : public PairTest {};

TEST_P(OtherUser, IsRefusedWhileTheExportersOwnUserIsServed) {
    Worker exporter = new_exporter();
    Worker stranger = new_consumer();
    if (!stranger.can({"become_nobody"})) {
        GTEST_SKIP() << "only root can start a process of another user";
    }
    const Block block = exporter.share(64, 1);
    expect_refused_with_a_reason(stranger, block, "user");
    EXPECT_NE(stranger.ask({"open_without_pool", {}, block.handle}).result, kOk);

    Worker unprivileged = new_exporter(1);
    unprivileged.demand({"become_nobody"});
    expect_full_service(unprivileged, stranger);
}

UMF_FOR_EVERY_PAIRING(OtherUser);

class Namespaces : public PairTest {
protected:
    void SetUp() override {
        if (!is_isolated()) {
            GTEST_SKIP() << "a process id from another namespace could name a stranger here";
        }
    }

    static void move_to_new(Worker& worker, uint64_t namespaces) {
        worker.demand({"unshare", {namespaces}});
        worker.enter_child();
    }
};

TEST_P(Namespaces, AnotherPidNamespaceIsServed) {
    for (const auto& [exporter_moves, consumer_moves] :
         {std::pair{true, false}, {false, true}, {true, true}}) {
        Worker exporter = new_exporter();
        Worker consumer = new_consumer();
        move_to_new(exporter, exporter_moves ? CLONE_NEWPID : 0);
        move_to_new(consumer, consumer_moves ? CLONE_NEWPID : 0);
        expect_full_service(exporter, consumer);
        expect_a_killed_holder_is_noticed(exporter, consumer);
    }
}

TEST_P(Namespaces, AnExporterOutOfReachIsRefusedWithTheReason) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    move_to_new(consumer, CLONE_NEWPID | CLONE_NEWNET);
    expect_refused_with_a_reason(consumer, exporter.share(64, 1), "namespace");
}

UMF_FOR_EVERY_PAIRING(Namespaces);

} // namespace
} // namespace umf::test
