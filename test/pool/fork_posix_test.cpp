#include "support/builtin.hpp"
#include "support/pairing.hpp"
#include "support/posix.hpp"
#include "support/recording_provider.hpp"
#include "support/servant.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <filesystem>
#include <sys/mman.h>

namespace umf::test {
namespace {

constexpr std::array<size_t, 3> kSizes = {64, 40000, 3 * kMiB};

class Fork : public PairingTest {};

TEST_P(Fork, AChildOfBusyThreadsUsesItsPoolsAtOnce) {
    void* inherited = allocate_filled(100, 1);
    // The threads stay off the C library's heap, whose locks a sanitizer does not mind across fork.
    const BusyThreads busy(8, [this](size_t thread) {
        for (const size_t size : kSizes) {
            umfFree(umfPoolMalloc(pool_.get(), size));
        }
        umf_memory_pool_handle_t pool = nullptr;
        if (thread == 0) {
            umfPoolTrimMemory(pool_.get(), 0);
        } else if (thread == 1 &&
                   umfPoolCreate(umfDisjointPoolOps(), provider_.get(), nullptr, 0, &pool) == kOk) {
            umfPoolMalloc(pool, 64);
            umfPoolDestroy(pool);
        }
        std::this_thread::yield();
    });
    for (size_t round = 0; round < 5 + rounds(40); ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            const Pool own = pool_kind().make(provider_.get(), 0);
            for (const size_t size : kSizes) {
                EXPECT_OK(umfFree(umfPoolMalloc(pool_.get(), size)));
                EXPECT_OK(umfFree(umfPoolMalloc(own.get(), size)));
            }
            EXPECT_TRUE(has_pattern(inherited, 100, 1));
            EXPECT_OK(umfFree(inherited));
            umfPoolTrimMemory(pool_.get(), 0);
            pool_.reset();
        }));
    }
}

INSTANTIATE_TEST_SUITE_P(Builtin, Fork,
                         testing::ValuesIn(pairings(core_pool_kinds(),
                                                    {private_os_kind(), fixed_kind()})),
                         pairing_name);

class ForkOfSharedMemory : public PairingTest {};

TEST_P(ForkOfSharedMemory, TheChildNeitherHandsOutNorHarmsItsParentsMemory) {
    std::vector<void*> blocks;
    for (const size_t size : kSizes) {
        blocks.push_back(allocate_filled(size, size));
        EXPECT_OK(umfPoolFree(pool_.get(), allocate_filled(size, 0)));
    }
    EXPECT_TRUE(passes_in_forked_child([&] {
        for (size_t index = 0; index < kSizes.size(); ++index) {
            EXPECT_TRUE(has_pattern(blocks[index], kSizes.at(index), kSizes.at(index)));
            umfPoolFree(pool_.get(), blocks[index]);
            EXPECT_EQ(umfPoolMalloc(pool_.get(), kSizes.at(index)), nullptr);
            EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kUnsupported);
        }
        void* ptr = nullptr;
        EXPECT_NE(umfMemoryProviderAlloc(provider_.get(), 4096, 0, &ptr), kOk);
        umfMemoryProviderPurgeForce(provider_.get(), blocks.back(), kMiB);
        umfMemoryProviderPurgeLazy(provider_.get(), blocks.back(), kMiB);
        umfPoolTrimMemory(pool_.get(), 0);
        pool_.reset();
        provider_.reset();
        provider_ = provider_kind().make();
        pool_ = pool_kind().make(provider_.get(), 0);
        churn(pool_, memory(), 64);
        pool_.reset();
        provider_.reset();
    }));
    for (size_t index = 0; index < kSizes.size(); ++index) {
        churn(pool_, memory(), kSizes.at(index));
        EXPECT_TRUE(has_pattern(blocks[index], kSizes.at(index), kSizes.at(index)));
    }
}

TEST_P(ForkOfSharedMemory, ReallocInTheChildTakesNothingOfItsParents) {
    void* block = allocate_filled(100000, 1);
    EXPECT_TRUE(passes_in_forked_child(
        [&] { EXPECT_EQ(umfPoolRealloc(pool_.get(), block, 200000), nullptr); }));
}

INSTANTIATE_TEST_SUITE_P(Builtin, ForkOfSharedMemory,
                         testing::ValuesIn(pairings(core_pool_kinds(), {anonymous_shared_os_kind(),
                                                                        named_shared_os_kind()})),
                         pairing_name);

TEST(ForkWhileRegionsJoin, LeavesTheChildASoundHeap) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    void* lowest = umfPoolMalloc(pool.get(), kMiB);
    const BusyThreads growing(1, [&](size_t /*thread*/) {
        umfFree(umfPoolMalloc(pool.get(), 64 * kMiB));
        umfPoolTrimMemory(pool.get(), 0);
    });
    for (size_t round = 0; round < rounds(300); ++round) {
        ASSERT_TRUE(passes_in_forked_child([&] {
            void* block = umfPoolMalloc(pool.get(), 64 * kMiB);
            EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
            EXPECT_OK(umfFree(block));
            EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
            EXPECT_NE(umfPoolMalloc(pool.get(), 200 * kMiB), nullptr) << umfxLastErrorText();
            EXPECT_OK(umfFree(lowest));
        }));
    }
}

// Neither provider says that its memory is shared.
TEST(ForkOfUndeclaredSharedMemory, TheChildHandsOutNoneOfIt) {
    constexpr size_t kSize = 8 * kMiB;
    const std::shared_ptr<void> buffer(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
        [](void* pages) { munmap(pages, kSize); });
    RecordingProvider record(make_shared_os_provider());
    for (const Provider& provider : {make_fixed_provider(buffer.get(), kSize), record.create()}) {
        const Pool pool = make_scalable_pool(provider.get());
        ASSERT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 64)));
        EXPECT_TRUE(passes_in_forked_child([&] {
            for (const size_t size : kSizes) {
                EXPECT_EQ(umfPoolMalloc(pool.get(), size), nullptr);
            }
        }));
        EXPECT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
    }
}

TEST(ForkOfANamedProvider, TheChildLeavesTheName) {
    const std::string name = unique_name();
    Provider provider = make_os_provider({.visibility = UMF_MEM_MAP_SHARED, .shm_name = name});
    EXPECT_TRUE(passes_in_forked_child([&] { provider.reset(); }));
    EXPECT_TRUE(std::filesystem::exists("/dev/shm/" + name));
}

} // namespace
} // namespace umf::test
