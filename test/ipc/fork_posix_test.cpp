#include "support/builtin.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

class IpcAcrossFork : public PairingTest {};

TEST_P(IpcAcrossFork, AChildHoldsWhatWasOpenUntilItClosesItOrEnds) {
    const std::array<void*, 2> blocks = {allocate_filled(64, 1), allocate_filled(64, 2)};
    void* first = must_open(pool_, export_handle(blocks[0]));
    void* second = must_open(pool_, export_handle(blocks[1]));
    void* parents_alone = allocate_filled(64, 3);
    const auto child = start_forked([&](Channel& parent) {
        parent.read_line();
        EXPECT_TRUE(has_pattern(first, 64, 1));
        EXPECT_OK(umfCloseIPCHandle(first));
        parent.write_line("closed");
        parent.read_line();
        EXPECT_TRUE(has_pattern(second, 64, 2));
    });
    void* third = must_open(pool_, export_handle(parents_alone));
    for (void* seen : {first, second, third}) {
        EXPECT_OK(umfCloseIPCHandle(seen));
    }
    for (void* block : {blocks[0], blocks[1], parents_alone}) {
        EXPECT_OK(umfFree(block));
    }
    EXPECT_EQ(pending_blocks(pool_), 2U);
    churn(pool_, memory(), 64);
    child->channel().write_line("close");
    ASSERT_TRUE(child->channel().read_line());
    EXPECT_EQ(pending_blocks(pool_), 1U);
    churn(pool_, memory(), 64);
    child->channel().close_output();
    EXPECT_EQ(child->wait(), 0);
    EXPECT_EQ(pending_blocks(pool_), 0U);
}

TEST_P(IpcAcrossFork, AChildOfThreadsThatExportAndOpenUsesIpcAtOnce) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "ThreadSanitizer allows no new thread in the child of a threaded process";
    }
    const HandleBytes inherited = export_handle(allocate_filled(5000, 1));
    umf_ipc_handler_handle_t handler = nullptr;
    ASSERT_OK(umfPoolGetIPCHandler(pool_.get(), &handler));
    // The threads stay off the C library's heap, whose locks a sanitizer does not mind across fork.
    const BusyThreads busy(8, [&](size_t thread) {
        void* block = umfPoolMalloc(pool_.get(), size_t{64} << (2 * thread));
        umf_ipc_handle_t handle = nullptr;
        size_t size = 0;
        void* seen = nullptr;
        EXPECT_OK(umfGetIPCHandle(block, &handle, &size));
        EXPECT_OK(umfOpenIPCHandle(handler, handle, &seen));
        EXPECT_OK(umfFree(block));
        EXPECT_OK(umfCloseIPCHandle(seen));
        EXPECT_OK(umfPutIPCHandle(handle));
        if (thread == 0) {
            umfPoolTrimMemory(pool_.get(), 0);
        }
        std::this_thread::yield();
    });
    for (size_t round = 0; round < 5 + rounds(20); ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            void* seen = must_open(pool_, inherited);
            EXPECT_TRUE(seen != nullptr && has_pattern(seen, 5000, 1));
            pool_.reset();
            LocalParty own(GetParam());
            EXPECT_TRUE(own.reads({own.share(64, 2)}));
        }));
    }
    EXPECT_OK(try_open(pool_, inherited));
}

INSTANTIATE_TEST_SUITE_P(Builtin, IpcAcrossFork,
                         testing::ValuesIn(pairings(core_pool_kinds(), {anonymous_shared_os_kind(),
                                                                        named_shared_os_kind()})),
                         pairing_name);

} // namespace
} // namespace umf::test
