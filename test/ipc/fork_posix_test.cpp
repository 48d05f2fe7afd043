#include "support/builtin.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

class IpcAcrossFork : public PairingTest {};

TEST_P(IpcAcrossFork, AnInheritedImportCarriesNoHoldUntilItIsReopened) {
    for (const bool reopens : {false, true}) {
        void* block = allocate_filled(64, 1);
        const HandleBytes handle = export_handle(block);
        void* seen = must_open(pool_, handle);
        const auto child = start_forked([&](Channel& parent) {
            void* own = reopens ? must_open(pool_, handle) : nullptr;
            parent.write_line("ready");
            parent.read_line();
            EXPECT_TRUE(!reopens || (own != nullptr && has_pattern(own, 64, 1)));
        });
        ASSERT_TRUE(child->channel().read_line());
        EXPECT_OK(umfCloseIPCHandle(seen));
        EXPECT_OK(umfFree(block));
        EXPECT_EQ(pending_blocks(pool_), reopens ? 1U : 0U);
        churn(pool_, memory(), 64);
        child->channel().close_output();
        EXPECT_EQ(child->wait(), 0);
        EXPECT_EQ(pending_blocks(pool_), 0U);
    }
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
