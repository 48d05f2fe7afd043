#include "actors.hpp"
#include "support/posix.hpp"

#include <csignal>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 100 * kKiB;

TEST(SharingAcrossFork, GivesAChildHoldsOnLiveBlocks) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "the child starts threads";
    }
    const umfx::pool pool = shared_pool();
    ASSERT_OK(umfxPoolSetHoldsAtFork(pool.get(), 1));
    umfx::block large = patterned(pool, kSize, 1);
    umfx::block small = patterned(pool, 64, 2);
    const auto child = start_forked([&](Channel& parent) {
        parent.read_line();
        EXPECT_TRUE(has_pattern(large.get(), kSize, 1) && has_pattern(small.get(), 64, 2));
        EXPECT_OK(umfCloseIPCHandle(small.get()));
        parent.write_line(to_text(hand_over(large.get())));
        parent.read_line();
    });
    large = {};
    small = {};
    scribble(pool, kSize);
    scribble(pool, 64);
    child->channel().write_line("");
    const HandleBytes handle = from_text(*child->channel().read_line());
    EXPECT_EQ(stats_of(pool.get()).deferred_blocks, 1U);
    EXPECT_TRUE(has_pattern(umfx::ipc_import(handle.data(), handle.size()).data(), kSize, 1));
    child->channel().write_line("");
    EXPECT_EQ(child->wait(), 0);
    EXPECT_TRUE(all_comes_back(pool.get()));
    EXPECT_EQ(umfxPoolSetHoldsAtFork(umfx::pool(umfx::provider::os()).get(), 1), kArg);
}

TEST(SharingAcrossFork, LeavesAChildItsNamesAndReceivedBlocksButNoEnds) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "the child starts threads";
    }
    const std::string name = shared_name();
    const umfx::pool pool = shared_pool();
    auto named = umfx::named_block::publish(name, patterned(pool, kSize, 1));
    const umfx::receiver in(name);
    const umfx::sender out(name);
    umfx::block block = out.allocate(pool, kSize);
    fill_pattern(block.get(), kSize, 2);
    out.send(std::move(block));
    auto message = in.receive(kLong);
    const auto child = start_forked([&](Channel& parent) {
        parent.write_line("");
        parent.read_line();
        EXPECT_TRUE(has_pattern(message->data(), kSize, 2));
        EXPECT_EQ(umfxChannelSend(out.get(), nullptr, 0, nullptr, 0, 0, 0), kUnsupported);
        EXPECT_TRUE(umfx::sender(name).send("from the child"));
    });
    child->channel().read_line();
    named = {};
    message.reset();
    fill_pattern(out.allocate(pool, kSize).get(), kSize, 999);
    scribble(pool, kSize);
    EXPECT_TRUE(has_pattern(umfx::named_block(name, kLong).data(), kSize, 1));
    child->channel().write_line("");
    EXPECT_EQ(in.receive(kLong)->header(), "from the child");
    EXPECT_EQ(child->wait(), 0);
}

TEST(SharingAcrossFork, MakesChildrenTheKeepersWorkers) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "the child starts threads";
    }
    ASSERT_OK(umfxIPCStartKeeper(nullptr));
    const auto worker = start_forked([](Channel& parent) {
        const umfx::pool pool = shared_pool();
        parent.write_line(to_text(hand_over(patterned(pool, kSize, 1).get())));
    });
    const HandleBytes handle = from_text(*worker->channel().read_line());
    EXPECT_EQ(worker->wait(), 0);
    EXPECT_TRUE(has_pattern(umfx::ipc_import(handle.data(), handle.size()).data(), kSize, 1));
    EXPECT_OK(umfxIPCStopKeeper());
}

TEST(SharingResources, AreAllGoneAfterTheLastClose) {
    if (ran_in_new_process()) {
        return;
    }
    const auto leftovers = [] {
        const auto open = open_descriptors();
        return std::count_if(open.begin(), open.end(), [](const auto& entry) {
            return entry.second.starts_with("socket:") || entry.second.starts_with("anon_inode:") ||
                   (entry.second.starts_with("/memfd:") &&
                    !entry.second.starts_with("/memfd:umf-exports"));
        });
    };
    const auto before = leftovers();
    {
        const umfx::pool pool = shared_pool();
        const auto named = umfx::named_block::publish(shared_name(), patterned(pool, kSize, 1));
        const umfx::receiver in(shared_name());
        umfx::sender(shared_name()).send(patterned(pool, kSize, 2));
    }
    EXPECT_TRUE(eventually([&] { return leftovers() == before; }));
}

TEST(SharingResources, AreNotAskedOfTheSystemInASteadyFlow) {
    if (kSanitized) {
        GTEST_SKIP() << "sanitizers make system calls of their own";
    }
    if (ran_in_new_process()) {
        return;
    }
    const umfx::pool pool = shared_pool();
    const umfx::receiver in(shared_name());
    const umfx::sender out(shared_name());
    const auto flow = [&](int count) {
        for (int round = 0; round < count; ++round) {
            ASSERT_TRUE(out.send(out.allocate(pool, kSize), "block") && out.send("none"));
            ASSERT_TRUE(in.try_receive() && in.try_receive());
        }
    };
    flow(10);
    const size_t reserved = stats_of(pool.get()).reserved_bytes;
    if (!refuse_system_calls({SYS_mmap, SYS_sendmsg, SYS_recvmsg, SYS_sendto, SYS_socket,
                              SYS_fallocate, SYS_ftruncate},
                             EPERM)) {
        GTEST_SKIP() << "no system-call filters";
    }
    flow(50000);
    EXPECT_EQ(stats_of(pool.get()).live_blocks, 1U);
    EXPECT_EQ(stats_of(pool.get()).reserved_bytes, reserved);
}

TEST(SharingAfterClosedDescriptors, GivesAnExportedBlockThePresentRoute) {
    if (ran_in_new_process()) {
        return;
    }
    const umfx::pool pool = shared_pool();
    const umfx::block block = patterned(pool, kSize, 1);
    const HandleBytes before = export_handle(block.get());
    for (const auto& [number, target] : open_descriptors()) {
        if (target.starts_with("/memfd:umf-exports")) {
            close(number);
        }
    }
    const umfx::pool other = shared_pool();
    const HandleBytes after = export_handle(block.get());
    EXPECT_NE(after, before);
    EXPECT_TRUE(has_pattern(umfx::ipc_import(after.data(), after.size()).data(), kSize, 1));
}

TEST(SharingWithAStoppedPeer, StillFindsTheNameThroughAnotherAndNeverHangs) {
    play("holder", [](Channel& test) {
        const umfx::named_block named(shared_name(), kLong);
        test.write_line("open");
        test.read_line();
    });
    const umfx::pool pool = shared_pool();
    auto named = umfx::named_block::publish(shared_name(), patterned(pool, kSize, 1));
    Actor stopped("holder");
    ASSERT_EQ(stopped.hear(), "open");
    ASSERT_EQ(kill(static_cast<pid_t>(stopped.id()), SIGSTOP), 0);
    Actor running("holder");
    EXPECT_EQ(running.hear(), "open");
    running.kill();
    named = {};
    umfx_named_block_t* opened = nullptr;
    EXPECT_EQ(umfxNameOpen(shared_name().c_str(), nullptr, UMFX_NAME_CREATE, 0, &opened),
              kTimedOut);
}

} // namespace
} // namespace umf::test
