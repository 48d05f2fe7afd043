// Runs linked to the proxy library, once in each of its modes.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf.h>

#include <cstring>
#include <filesystem>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" void* early_block;
extern "C" int* early_counter;

namespace umf::test {
namespace {

using Block = std::unique_ptr<char, decltype([](void* block) { free(block); })>;

Block own(void* block) {
    return Block(static_cast<char*>(block));
}

bool mode_has(const char* word) {
    const char* settings = secure_getenv("UMF_PROXY");
    return settings != nullptr && std::strstr(settings, word) != nullptr;
}

// Hides a bad size or pointer from the compiler's warnings.
template <class T>
T opaque(T value) {
    const volatile T copy = value;
    return copy;
}

TEST(Proxy, TheHeapsFiguresAndTrimCoverThePool) {
    const size_t before = mallinfo2().uordblks;
    std::vector<Block> blocks(512);
    for (Block& block : blocks) {
        block = own(malloc(8 * kKiB));
    }
    EXPECT_GE(mallinfo2().uordblks, before + 4 * kMiB);
    testing::internal::CaptureStderr();
    malloc_stats();
    const std::string report = testing::internal::GetCapturedStderr();
    EXPECT_GE(std::stoull(report.substr(report.rfind('=') + 1)), 4 * kMiB) << report;
    const size_t reserved = mallinfo2().arena;
    blocks.clear();
    malloc_trim(0);
    EXPECT_LE(mallinfo2().arena, reserved - 3 * kMiB);
}

// As they end, they free what the C library kept of earlier threads.
TEST(Proxy, DetachedThreadsThatNeverAllocateLeaveNothing) {
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 17);
    const auto run_bursts = [](int count) {
        for (; count > 0; --count) {
            for (int index = 0; index < 16; ++index) {
                const auto wait = [](void* none) { return pthread_barrier_wait(&barrier), none; };
                pthread_t thread{};
                ASSERT_EQ(pthread_create(&thread, nullptr, wait, nullptr), 0);
                pthread_detach(thread);
            }
            pthread_barrier_wait(&barrier);
        }
    };
    run_bursts(20);
    const size_t before = resources_in_use().resident_bytes;
    run_bursts(150);
    EXPECT_LT(resources_in_use().resident_bytes, before + 3 * kMiB);
}

TEST(Proxy, TheWholeFamilyComesFromOnePool) {
    constexpr size_t kSize = 1000;
    const Block first = own(malloc(kSize));
    ASSERT_NE(pool_of(first.get()), nullptr);
    void* posix = nullptr;
    ASSERT_EQ(posix_memalign(&posix, 2 * kMiB, kSize), 0);
    const std::string text(kSize, 't');
    // glibc rounds it up; volatile, because compilers reject it as a constant.
    const volatile size_t odd_alignment = 48;
    const std::pair<void*, size_t> blocks[] = {{calloc(10, kSize / 10), 16},
                                               {realloc(nullptr, kSize), 16},
                                               {reallocarray(nullptr, 10, kSize / 10), 16},
                                               {aligned_alloc(256, kSize), 256},
                                               {memalign(odd_alignment, kSize), 64},
                                               {posix, 2 * kMiB},
                                               // NOLINTNEXTLINE(concurrency-mt-unsafe)
                                               {valloc(kSize), page_size()},
                                               {pvalloc(kSize), page_size()},
                                               {strdup(text.c_str()), 16},
                                               {strndup(text.c_str(), kSize - 1), 16}};
    for (const auto& [block, alignment] : blocks) {
        EXPECT_EQ(pool_of(block), pool_of(first.get()));
        EXPECT_EQ(address_of(block) % alignment, 0U);
        EXPECT_GE(malloc_usable_size(block), kSize);
        std::memset(block, 'x', malloc_usable_size(block));
        const Block grown = own(realloc(block, 300 * kKiB));
        EXPECT_EQ(std::string_view(grown.get(), kSize), std::string(kSize, 'x'));
    }
    struct alignas(512) Wide {
        char bytes[512];
    };
    EXPECT_EQ(pool_of(text.data()), pool_of(first.get()));
    EXPECT_EQ(pool_of(std::make_unique<Wide>().get()), pool_of(first.get()));
}

TEST(Proxy, ZeroSizesAndNullFollowTheCLibrary) {
    EXPECT_NE(own(malloc(opaque<size_t>(0))), nullptr);
    EXPECT_NE(own(aligned_alloc(64, opaque<size_t>(0))), nullptr);
    EXPECT_EQ(own(realloc(malloc(100), opaque<size_t>(0))), nullptr);
    EXPECT_EQ(malloc_usable_size(nullptr), 0U);
    Block large = own(malloc(100 * kMiB));
    errno = EDOM;
    free(nullptr);
    large.reset();
    EXPECT_EQ(errno, EDOM);
}

TEST(Proxy, BadRequestsSetErrnoAndLoseNothing) {
    const size_t half = opaque(SIZE_MAX / 2 + 1);
    const Block kept = own(strdup(std::string(100, 'k').c_str()));
    const auto error_of = [](void* result) { return own(result) ? 0 : std::exchange(errno, 0); };
    EXPECT_EQ(error_of(malloc(half)), ENOMEM);
    EXPECT_EQ(error_of(calloc(half, 2)), ENOMEM);
    EXPECT_EQ(error_of(pvalloc(opaque(SIZE_MAX))), ENOMEM);
    EXPECT_EQ(error_of(reallocarray(opaque(kept.get()), half, 2)), ENOMEM);
    EXPECT_EQ(error_of(aligned_alloc(opaque<size_t>(48), 96)), EINVAL);
    EXPECT_EQ(error_of(memalign(opaque(SIZE_MAX), 96)), EINVAL);
    void* untouched = nullptr;
    EXPECT_EQ(posix_memalign(&untouched, opaque<size_t>(4), 100), EINVAL);
    EXPECT_EQ(posix_memalign(&untouched, 64, half), ENOMEM);
    EXPECT_EQ(untouched, nullptr);
    EXPECT_EQ(kept.get(), std::string(100, 'k'));
}

TEST(Proxy, ASecondFreeChangesNothing) {
    const volatile uintptr_t address = address_of(calloc(1, 200));
    free(pointer_to(address));
    free(pointer_to(address));
    EXPECT_NE(own(malloc(200)), own(malloc(200)));
}

TEST(Proxy, ABlockFromBeforeSetupStaysWithItsAllocator) {
    ASSERT_EQ(pool_of(early_block), nullptr);
    EXPECT_GE(malloc_usable_size(early_block), 100U);
    const Block grown = own(realloc(std::exchange(early_block, nullptr), 5000));
    EXPECT_EQ(pool_of(grown.get()), nullptr);
}

TEST(Proxy, TheThresholdDividesRequestsAndReallocKeepsSides) {
    const bool divides = mode_has("size.threshold=64");
    EXPECT_EQ(pool_of(own(malloc(63)).get()) == nullptr, divides);
    EXPECT_EQ(pool_of(own(calloc(9, 7)).get()) == nullptr, divides);
    EXPECT_EQ(pool_of(own(realloc(malloc(63), kMiB)).get()) == nullptr, divides);
    EXPECT_NE(pool_of(own(calloc(8, 8)).get()), nullptr);
    EXPECT_NE(pool_of(own(realloc(malloc(64), 1)).get()), nullptr);
}

TEST(Proxy, ABlockWithAPoolInsideIsStillItsOwn) {
    const Block buffer = own(aligned_alloc(page_size(), kMiB));
    const Provider fixed = make_fixed_provider(buffer.get(), kMiB);
    const Pool inner = make_pool(umfProxyPoolOps(), fixed.get());
    ASSERT_EQ(umfPoolMalloc(inner.get(), kKiB), buffer.get());
    EXPECT_GE(malloc_usable_size(buffer.get()), kMiB);
}

TEST(Proxy, SurvivesSurplusTeardowns) {
    EXPECT_TRUE(passes_in_forked_child([] {
        Block block = own(malloc(kMiB));
        for (int count = 0; count < 5; ++count) {
            umfTearDown();
        }
        EXPECT_GE(malloc_usable_size(block.get()), kMiB);
        block.reset();
        EXPECT_NE(own(malloc(10 * kMiB)), nullptr);
    }));
}

TEST(Proxy, OnlySharedModesExportAndOnlyOneHasAName) {
    const Block block = own(strdup(std::string(100, 'e').c_str()));
    if (!mode_has("shared")) {
        EXPECT_EQ(try_export(block.get()), kArg);
        return;
    }
    const HandleBytes handle = export_handle(block.get());
    EXPECT_EQ(std::filesystem::exists("/dev/shm/umf_proxy_lib_shm_pid_" + std::to_string(getpid())),
              mode_has("shm"));
    EXPECT_TRUE(passes_in_forked_child([&] {
        void* parents = nullptr;
        ASSERT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &parents, nullptr));
        *static_cast<char*>(parents) = 'c';
        EXPECT_EQ(*block, 'e');
    }));
    EXPECT_EQ(*block, 'c');
}

TEST(Proxy, EarlierForkHandlersSeeTheRightHeap) {
    const auto counter = std::make_unique<int[]>(100);
    early_counter = counter.get();
    EXPECT_TRUE(passes_in_forked_child([&] { EXPECT_EQ(counter[0], 2); }));
    early_counter = nullptr;
    EXPECT_EQ(counter[0], 1);
}

TEST(Proxy, AForkLeavesOtherThreadsStreamsAndKeysAlone) {
    std::vector<pthread_key_t> keys(40);
    for (pthread_key_t& key : keys) {
        ASSERT_EQ(pthread_key_create(&key, nullptr), 0);
    }
    FILE* stream = fopen("/dev/null", "w");
    flockfile(stream);
    pthread_setspecific(keys.back(), stream);
    on_another_thread([&] {
        // The usual helper would wait for the stream, to flush it.
        const pid_t child = fork();
        if (child == 0) {
            _exit(0);
        }
        EXPECT_EQ(waitpid(child, nullptr, 0), child);
        EXPECT_NE(ftrylockfile(stream), 0);
    });
    EXPECT_EQ(pthread_getspecific(keys.back()), stream);
    funlockfile(stream);
    fclose(stream);
}

TEST(Proxy, ChildrenForkedAmongBusyThreadsHaveHeapsOfTheirOwn) {
    const MemoryAccess memory = MemoryAccess::host();
    const Block block = own(malloc(100 * kKiB));
    memory.fill(block.get(), 100 * kKiB, 1);
    const BusyThreads busy(2, [](size_t index) {
        const std::vector<std::string> texts(50, std::string(100 + 100000 * index, 'b'));
        fclose(fopen("/dev/null", "r"));
    });
    for (size_t round = 0; round < rounds(30); ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            EXPECT_TRUE(memory.holds(block.get(), 100 * kKiB, 1));
            memory.fill(block.get(), 100 * kKiB, 2);
            on_another_thread([] { EXPECT_NE(pool_of(own(malloc(20 * kMiB)).get()), nullptr); });
        }));
        ASSERT_TRUE(memory.holds(block.get(), 100 * kKiB, 1));
    }
}

} // namespace
} // namespace umf::test
