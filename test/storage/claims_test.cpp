#include "claims.hpp"

#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/threads.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <random>

namespace umf::test {
namespace {

class Claims : public testing::Test {
protected:
    Life start(const PoolKind& kind = scalable_pool_kind()) const {
        return Life(make_file_provider(file_.path()), kind);
    }

    TemporaryFile file_;
};

TEST_F(Claims, ARootStandsAtOffsetZeroOfANewFileWhateverItsSize) {
    for (const size_t size : {size_t{100}, 5 * kMiB + 1}) {
        const TemporaryFile file;
        uint64_t other = 0;
        {
            const Life first(make_file_provider(file.path()));
            void* root = first.claim(0, size);
            ASSERT_TRUE(root && is_zeroed(root, size));
            fill_pattern(root, size, 0);
            EXPECT_OK(umfxPoolPersist(first.pool.get(), root, size));
            EXPECT_GE(other = first.store(1000), size);
        }
        const Life second(make_file_provider(file.path()));
        EXPECT_TRUE(second.finds(0, size));
        EXPECT_TRUE(second.finds(other, 1000));
    }
}

TEST_F(Claims, AreOrdinaryLiveBlocks) {
    const size_t sizes[] = {13, 5000, 3 * kMiB};
    std::map<size_t, uint64_t> offsets;
    {
        const Life first = start();
        for (const size_t size : sizes) {
            offsets[size] = first.store(size);
        }
    }
    const Life life = start();
    for (const auto& [size, offset] : offsets) {
        void* found = nullptr;
        EXPECT_EQ(umfxPoolAddressOf(life.pool.get(), offset, &found), kArg);
        void* block = life.claim(offset, size);
        EXPECT_EQ(pool_of(block), life.pool.get());
        EXPECT_EQ(usable_size(life.pool, block), size);
        EXPECT_EQ(life.offset_of(offset_by(block, 5)), offset + 5);
        EXPECT_OK(umfxPoolAddressOf(life.pool.get(), offset + 5, &found));
        EXPECT_EQ(found, offset_by(block, 5));
        EXPECT_EQ(umfFree(found), kArg);
    }
    ASSERT_OK(life.release());
    for (const auto& [size, offset] : offsets) {
        void* block = nullptr;
        ASSERT_OK(umfxPoolAddressOf(life.pool.get(), offset, &block));
        const HandleBytes handle = export_handle(block);
        void* opened = must_open(life.pool, handle);
        void* moved = umfPoolRealloc(life.pool.get(), block, 3 * size);
        EXPECT_TRUE(has_pattern(moved, size, offset));
        EXPECT_EQ(life.try_claim(offset, size), kArg);
        EXPECT_TRUE(has_pattern(opened, size, offset));
        EXPECT_OK(umfCloseIPCHandle(opened));
        EXPECT_NE(try_open(life.pool, handle), kOk);
        EXPECT_EQ(umfFree(block), kArg);
        EXPECT_OK(umfFree(moved));
    }
    EXPECT_OK(umfPoolTrimMemory(life.pool.get(), 0));
    EXPECT_EQ(stats_of(life.pool).reserved_bytes, 0U);
}

TEST_F(Claims, OverlappingAndImpossibleOnesAreRefused) {
    file_.append(std::string(3 * kMiB, 'x'));
    const Life life = start();
    EXPECT_OK(life.try_claim(1001, 10));
    for (const auto& [offset, size] :
         std::vector<std::pair<uint64_t, size_t>>{{1001, 10},
                                                  {1000, 2},
                                                  {1010, 5},
                                                  {1003, 1},
                                                  {0, 3 * kMiB},
                                                  {2000, 0},
                                                  {3 * kMiB, 1},
                                                  {3 * kMiB - 1, 2},
                                                  {UINT64_MAX, 2},
                                                  {5000, SIZE_MAX},
                                                  {5000, size_t{1} << 50}}) {
        EXPECT_EQ(life.try_claim(offset, size), kArg) << offset << " " << size;
    }
    EXPECT_EQ(file_.length(), 3 * kMiB);
    EXPECT_OK(life.try_claim(1000, 1));
    EXPECT_OK(life.try_claim(1011, 3 * kMiB - 1011));
    EXPECT_EQ(life.try_claim(life.store(100), 100), kArg);
    EXPECT_EQ(umfxPoolClaim(life.pool.get(), 0, 1, nullptr), kArg);
    EXPECT_EQ(umfxPoolReleaseUnclaimed(nullptr), kArg);
    EXPECT_EQ(umfxPoolPersist(life.pool.get(), &life, 1), kArg);
    EXPECT_EQ(umfxPoolPersist(life.pool.get(), life.claim(0, 1), SIZE_MAX), kArg);
}

TEST_F(Claims, NeedMemoryThatIsFoundAgain) {
    EXPECT_EQ(Life(make_os_provider()).try_claim(0, 100), kUnsupported);
    EXPECT_EQ(Life(make_file_provider(file_.path(), UMF_MEM_MAP_PRIVATE)).release(), kUnsupported);
}

TEST_F(Claims, WithoutTheReleaseOldBytesStayUntouched) {
    const std::string old(3 * kMiB + 5, 'x');
    file_.append(old);
    {
        const Life life = start();
        void* block = life.claim(5000, 100);
        for (size_t size = 1; size < 4 * kMiB; size *= 3) {
            void* other = umfPoolCalloc(life.pool.get(), 1, size);
            EXPECT_GE(life.offset_of(other), old.size());
            EXPECT_OK(umfFree(other));
        }
        EXPECT_OK(umfFree(block));
        EXPECT_OK(umfPoolTrimMemory(life.pool.get(), 0));
    }
    EXPECT_TRUE(file_.read().starts_with(old));
}

TEST_F(Claims, TheReleaseFreesAllElseButNotWhileTheFileHasAnotherProvider) {
    file_.append(std::string(20 * kMiB, 'x'));
    {
        std::optional<Life> other(start());
        const uint64_t others_block = other->store(100);
        const Life life = start();
        void* block = life.claim(100, 100);
        EXPECT_EQ(life.try_claim(others_block, 100), kResources);
        EXPECT_EQ(other->try_claim(10 * kMiB, 100), kResources);
        EXPECT_EQ(life.release(), kResources);
        EXPECT_EQ(file_.read()[19 * kMiB], 'x');
        other.reset();
        EXPECT_TRUE(life.finds(others_block, 100));
        ASSERT_OK(life.release());
        EXPECT_LT(life.store(16 * kMiB), 4 * kMiB);
        EXPECT_EQ(std::string(static_cast<char*>(block), 100), std::string(100, 'x'));
    }
    EXPECT_OK(start().release());
    EXPECT_EQ(file_.length(), 0U);
}

TEST_F(Claims, PoolsOfOneProviderClaimNeighbouringPagesThroughAWrapperAndUnderABudget) {
    file_.append(std::string(4 * kMiB, 'x'));
    const Provider inner = make_file_provider(file_.path());
    const Life life{wrap(inner)};
    const Pool second = make_disjoint_pool(inner.get());
    cap(inner.get(), kMiB);
    void* block = nullptr;
    EXPECT_OK(life.try_claim(0, 100));
    EXPECT_EQ(umfxPoolClaim(second.get(), 200, 100, &block), kArg);
    EXPECT_OK(umfxPoolClaim(second.get(), 64 * kKiB, 100, &block));
    EXPECT_EQ(life.try_claim(kMiB, 2 * kMiB), kOom);
    EXPECT_OK(life.release());
    EXPECT_EQ(umfPoolMalloc(second.get(), 64), offset_by(block, 128));
}

// Each run has another kind of pool, and forgets some records as a crash would.
TEST_F(Claims, ManyRunsKeepEveryRecordAndReuseTheFile) {
    std::mt19937 random(1);
    std::vector<std::pair<uint64_t, size_t>> records(1500);
    const PoolKind kinds[] = {scalable_pool_kind(), disjoint_pool_kind(), scalable_pool_kind()};
    // A trim leaves holes that are too short for a heap's next request.
    constexpr size_t kRunsWithoutTrim = 25;
    size_t early_length = 0;
    for (size_t run = 0; run < 30; ++run) {
        const Life life = start(kinds[run % 3]);
        std::ranges::shuffle(records, random);
        on_threads(2, [&](size_t thread) {
            for (size_t index = thread; index < records.size(); index += 2) {
                const auto [offset, size] = records[index];
                ASSERT_TRUE(size == 0 || life.finds(offset, size)) << run;
            }
        });
        ASSERT_OK(life.release());
        for (size_t step = 0; step < 2 * records.size(); ++step) {
            auto& [offset, size] = records[random() % records.size()];
            if (void* block = nullptr; size != 0 && step % 8 != 0) {
                ASSERT_OK(umfxPoolAddressOf(life.pool.get(), offset, &block));
                ASSERT_TRUE(has_pattern(block, size, offset));
                ASSERT_OK(umfFree(block));
            }
            size = 1 + random() % (step % 100 == 0 ? 100000 : 3000);
            offset = life.store(size);
            if (step % 1000 == 999 && run >= kRunsWithoutTrim) {
                ASSERT_OK(umfPoolTrimMemory(life.pool.get(), 0));
            }
        }
        early_length = run < 5 ? std::max(early_length, file_.length()) : early_length;
        EXPECT_TRUE(run >= kRunsWithoutTrim || file_.length() <= early_length + 2 * kMiB) << run;
    }
}

TEST_F(Claims, AProxyPoolClaimsToo) {
    const uint64_t offset = start().store(100);
    const Life life = start(proxy_pool_kind());
    EXPECT_TRUE(life.finds(offset, 100));
}

} // namespace
} // namespace umf::test
