// The library at the awkward moments of a thread's and a process's life.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf/experimental/memspace.h>

#include <pthread.h>
#include <unistd.h>

namespace umf::test {
namespace {

void use_once(const Pool& pool, size_t size) {
    void* block = umfPoolMalloc(pool.get(), size);
    ASSERT_NE(block, nullptr) << umfxLastErrorText();
    fill_pattern(block, size, size);
    EXPECT_TRUE(has_pattern(block, size, size));
    EXPECT_OK(umfFree(block));
}

void share_once(const Pool& pool, size_t size) {
    void* block = umfPoolMalloc(pool.get(), size);
    ASSERT_NE(block, nullptr) << umfxLastErrorText();
    fill_pattern(block, size, address_of(block));
    void* opened = must_open(pool, export_handle(block));
    EXPECT_OK(umfFree(block));
    ASSERT_NE(opened, nullptr);
    EXPECT_TRUE(has_pattern(opened, size, address_of(block)));
    EXPECT_OK(umfCloseIPCHandle(opened));
}

struct SharedHeap {
    Provider provider = make_shared_os_provider();
    Pool pool = make_scalable_pool(provider.get());
};

TEST(LifeCycle, AFirstCallWithNoAddressSpaceLeftFails) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer needs address space of its own";
    }
    if (ran_in_new_process({})) {
        return;
    }
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    const rlimit none = {0, usual.rlim_max};
    umf_memspace_handle_t memspace = nullptr;
    ASSERT_EQ(setrlimit(RLIMIT_AS, &none), 0);
    const umf_result_t result = umfMemspaceNew(&memspace);
    ASSERT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
    EXPECT_EQ(result, kOom);
    ASSERT_OK(umfMemspaceNew(&memspace));
    EXPECT_OK(umfMemspaceDestroy(memspace));
}

TEST(LifeCycle, AThreadUsesAPoolInEveryRoundOfItsDestructors) {
    // ThreadSanitizer ends its own record of a thread in the last round.
    static constexpr int kRounds = PTHREAD_DESTRUCTOR_ITERATIONS - (kThreadSanitized ? 1 : 0);
    struct Dying {
        SharedHeap heap;
        pthread_key_t key{};
        int rounds = 0;
    } dying;
    const auto destructor = [](void* argument) {
        auto& self = *static_cast<Dying*>(argument);
        use_once(self.heap.pool, 100);
        share_once(self.heap.pool, 100);
        EXPECT_EQ(umfPoolFree(self.heap.pool.get(), &self), kArg);
        if (++self.rounds < kRounds) {
            pthread_setspecific(self.key, &self);
        }
    };
    ASSERT_EQ(pthread_key_create(&dying.key, destructor), 0);
    on_another_thread([&] {
        use_once(dying.heap.pool, 100);
        pthread_setspecific(dying.key, &dying);
    });
    EXPECT_EQ(dying.rounds, kRounds);
    pthread_key_delete(dying.key);
}

TEST(LifeCycle, AnExitHandlerSharesABlockAndDestroysItsPool) {
    if (ran_in_new_process()) {
        return;
    }
    static SharedHeap* heap = nullptr;
    // Registered first, so it runs after whatever the library might register.
    ASSERT_EQ(std::atexit([] {
                  share_once(heap->pool, 100);
                  delete heap;
                  if (testing::UnitTest::GetInstance()->Failed()) {
                      _exit(1);
                  }
              }),
              0);
    heap = new SharedHeap;
    share_once(heap->pool, 100);
}

TEST(LifeCycle, TenThousandShortThreadsLeaveResourcesFlat) {
    const SharedHeap heap;
    const auto run = [&](size_t threads) {
        for (size_t done = 0; done < threads; done += 4) {
            on_threads(4, [&](size_t index) { use_once(heap.pool, 100 + 1000 * index); });
        }
    };
    run(100);
    const Resources before = resources_in_use();
    run(rounds(10000));
    EXPECT_TRUE(stayed_flat(before, resources_in_use(), {0, 16, 4 * kMiB}));
}

TEST(LifeCycle, ForkWhileEightThreadsAllocateExportAndTrim) {
    if (kSanitized) {
        GTEST_SKIP() << "the sanitizers' own runtimes don't survive a fork among busy threads";
    }
    const SharedHeap shared;
    const Provider provider = make_os_provider();
    const Pool own = make_scalable_pool(provider.get());
    const BusyThreads threads(8, [&](size_t index) {
        const size_t size = index % 2 == 0 ? 200 : 100 * kKiB;
        use_once(own, size);
        share_once(shared.pool, size);
        if (index < 2) {
            EXPECT_OK(umfPoolTrimMemory((index == 0 ? own : shared.pool).get(), 0));
        }
    });
    for (int round = 0; round < 40; ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            use_once(own, 200);
            use_once(own, 100 * kKiB);
            EXPECT_OK(umfPoolTrimMemory(own.get(), 0));
            EXPECT_EQ(umfPoolMalloc(shared.pool.get(), 200), nullptr);
            share_once(SharedHeap().pool, 200);
        }));
    }
}

} // namespace
} // namespace umf::test
