#include "fixture.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <pthread.h>

namespace umf::test {
namespace {

TEST_F(JemallocPool, ServesAThreadThatJemallocHasSeenExit) {
    static const Pool* pool = nullptr;
    const Pool owner = over(os_);
    pool = &owner;
    // Destructors run in the order of their keys, and jemalloc has made its key by now.
    pthread_key_t key = 0;
    ASSERT_EQ(pthread_key_create(&key, [](void*) { use(*pool); }), 0);
    on_another_thread([&] {
        use(owner);
        pthread_setspecific(key, &key);
    });
    pthread_key_delete(key);
}

TEST_F(JemallocPool, LargeBlocksGetNoHugePagesThatTheyWouldLeaveUnused) {
    if (kSanitized) {
        GTEST_SKIP() << "needs the kernel's own count of resident memory";
    }
    const Pool pool = over(os_);
    const size_t before = resources_in_use().resident_bytes;
    for (int count = 0; count < 128; ++count) {
        auto* block = static_cast<char*>(umfPoolMalloc(pool.get(), 3 * kMiB));
        ASSERT_NE(block, nullptr);
        *block = 1;
    }
    EXPECT_LT(resources_in_use().resident_bytes, before + 16 * kMiB);
}

TEST_F(JemallocPool, AChildForkedAmongBusyThreadsCanUseAndReplaceThePool) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "ThreadSanitizer follows 64 locks at most, and jemalloc's fork takes more";
    }
    Pool pool = over(os_);
    const BusyThreads busy(2, [handle = pool.get()](size_t index) {
        umfPoolFree(handle, umfPoolMalloc(handle, (index + 1) * kMiB));
        umfPoolTrimMemory(handle, 0);
    });
    for (size_t round = 0; round < rounds(60); ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            use(pool);
            pool.reset();
            use(over(os_));
        }));
    }
}

} // namespace
} // namespace umf::test
