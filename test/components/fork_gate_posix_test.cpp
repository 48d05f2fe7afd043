// The gate that keeps a fork out of every locked section.
#include "support/posix.hpp"
#include "support/threads.hpp"
#include "utils/mutex.hpp"

#include <sys/syscall.h>

#include <latch>

namespace umf::test {
namespace {

bool has_own_lane() {
    return per_thread(fork_gate::pass).own_lane != 0;
}

void pass_often() {
    for (int round = 0; round < 3000; ++round) {
        const NoFork no_fork;
    }
}

class ForkGate : public testing::Test {
protected:
    void SetUp() override { watch_for_forks(); }

    /// Each thread spends nearly all its time with its two counts apart.
    static void expect_children_to_find_sections_whole(const std::function<void()>& meanwhile) {
        struct alignas(kCacheLine) Guarded {
            Mutex mutex;
            std::atomic<size_t> begun{0};
            std::atomic<size_t> ended{0};
        };
        std::array<Guarded, 3> all;
        const BusyThreads threads(all.size(), [&](size_t index) {
            const Lock lock(all.at(index).mutex);
            ++all.at(index).begun;
            ++all.at(index).ended;
        });
        for (const Guarded& guarded : all) {
            while (guarded.ended < 3000) {
                std::this_thread::yield();
            }
        }
        meanwhile();
        for (int round = 0; round < 40 && !HasFailure(); ++round) {
            EXPECT_TRUE(passes_in_forked_child([&] {
                for (Guarded& guarded : all) {
                    ASSERT_EQ(guarded.begun, guarded.ended);
                    const Lock lock(guarded.mutex);
                }
            }));
        }
    }
};

TEST_F(ForkGate, AChildFindsEverySectionWhole) {
    expect_children_to_find_sections_whole([] {});
}

TEST_F(ForkGate, AndAlsoOnceTheBarrierIsRefused) {
    if (ran_in_new_process({})) {
        return;
    }
    expect_children_to_find_sections_whole([] {
        if (!refuse_system_calls({SYS_membarrier}, EPERM)) {
            GTEST_SKIP() << "this kernel has no system call filters";
        }
    });
}

TEST_F(ForkGate, EndedThreadsGiveTheirLanesBack) {
    pass_often();
    if (!has_own_lane()) {
        GTEST_SKIP() << "this system has no process-wide barrier";
    }
    for (unsigned round = 0; round < 2 * fork_gate::kLanes && !HasFailure(); ++round) {
        on_another_thread([] {
            pass_often();
            EXPECT_TRUE(has_own_lane());
        });
    }
}

TEST_F(ForkGate, LetsThroughTheHolderOfALockThatIsAwaitedBehindIt) {
    std::mutex clients;
    std::atomic<int> step = 0;
    const auto hold_and_knock = [&] {
        const std::lock_guard lock(clients);
        step = 1;
        while (!fork_gate::closed) {
            std::this_thread::yield();
        }
        const NoFork no_fork;
    };
    const auto wait_behind_the_gate = [&] {
        while (step != 1) {
            std::this_thread::yield();
        }
        const NoFork no_fork;
        step = 2;
        const std::lock_guard lock(clients);
        step = 3;
    };
    // Both outlast the fork, or ThreadSanitizer would find them unjoined in the child.
    std::latch forked(1);
    const auto then_stay = [&](const std::function<void()>& work) {
        work();
        forked.wait();
    };
    const std::jthread holder(then_stay, hold_and_knock);
    const std::jthread waiter(then_stay, wait_behind_the_gate);
    while (step != 2) {
        std::this_thread::yield();
    }
    EXPECT_TRUE(passes_in_forked_child([&] { EXPECT_EQ(step, 3); }));
    forked.count_down();
}

} // namespace
} // namespace umf::test
