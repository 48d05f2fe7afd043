#include "recorded_pool.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <random>

namespace umf::test {
namespace {

constexpr size_t kSlab = 64 * kKiB;

using Limits = Owned<umf_disjoint_pool_shared_limits_t, umfDisjointPoolSharedLimitsDestroy>;

Limits make_limits(size_t bytes) {
    umf_disjoint_pool_shared_limits_handle_t limits = nullptr;
    EXPECT_OK(umfDisjointPoolSharedLimitsCreate(bytes, &limits));
    return Limits(limits);
}

std::set<size_t> size_classes(size_t min_bucket) {
    constexpr size_t kLargest = size_t{1} << 31U;
    std::set<size_t> classes = {kLargest};
    for (size_t size = std::clamp<size_t>(min_bucket, 8, kLargest); size < kLargest; size *= 2) {
        classes.insert({round_up(size, min_bucket), round_up(size + size / 2, min_bucket)});
    }
    return classes;
}

class DisjointPool : public RecordedPoolTest {
protected:
    void create(DisjointConfig config = {}) {
        config.min_bucket_size = config.min_bucket_size.value_or(64);
        pool_.reset();
        pool_ = make_disjoint_pool(provider_.get(), config);
        record_.take_calls();
    }
};

TEST_F(DisjointPool, ParamsAreChecked) {
    EXPECT_EQ(umfDisjointPoolParamsCreate(nullptr), kArg);
    EXPECT_EQ(umfDisjointPoolSharedLimitsCreate(1, nullptr), kArg);
    EXPECT_OK(umfDisjointPoolParamsDestroy(nullptr));
    EXPECT_OK(umfDisjointPoolSharedLimitsDestroy(nullptr));
    for (const auto setter :
         {umfDisjointPoolParamsSetSlabMinSize, umfDisjointPoolParamsSetMaxPoolableSize,
          umfDisjointPoolParamsSetCapacity, umfDisjointPoolParamsSetMinBucketSize}) {
        EXPECT_EQ(setter(nullptr, 64), kArg);
    }
    EXPECT_EQ(umfDisjointPoolParamsSetTrace(nullptr, 1), kArg);
    EXPECT_EQ(umfDisjointPoolParamsSetSharedLimits(nullptr, nullptr), kArg);
    umf_disjoint_pool_params_handle_t params = nullptr;
    ASSERT_OK(umfDisjointPoolParamsCreate(&params));
    EXPECT_EQ(umfDisjointPoolParamsSetMinBucketSize(params, 0), kArg);
    EXPECT_EQ(umfDisjointPoolParamsSetMinBucketSize(params, 48), kArg);
    EXPECT_EQ(umfDisjointPoolParamsSetName(params, nullptr), kArg);
    EXPECT_OK(umfDisjointPoolParamsSetName(params, std::string(64, 'n').c_str()));
    pool_ = make_pool(umfDisjointPoolOps(), provider_.get(), params);
    umf_memory_pool_handle_t other = nullptr;
    EXPECT_EQ(umfPoolCreate(umfScalablePoolOps(), provider_.get(), params, 0, &other), kArg);
    EXPECT_OK(umfDisjointPoolParamsDestroy(params));
    const char* name = "";
    EXPECT_OK(umfPoolGetName(pool_.get(), &name));
    EXPECT_EQ(name, std::string(63, 'n'));
}

TEST_F(DisjointPool, TheSmallestClassIsTheCacheLineOrEight) {
    size_t line = 0;
    EXPECT_OK(umfMemoryProviderGetCacheLineSize(provider_.get(), &line));
    pool_ = make_disjoint_pool(provider_.get());
    EXPECT_EQ(usable_size(pool_, allocate(1)), line);
    record_.fail(Op::kCacheLine, kUnsupported);
    pool_ = make_disjoint_pool(provider_.get());
    EXPECT_EQ(usable_size(pool_, allocate(1)), 8U);
}

TEST_F(DisjointPool, RequestsTakeTheSmallestClassThatFits) {
    ASSERT_EQ(size_classes(64).size(), 50U);
    for (const size_t min_bucket : {size_t{1}, size_t{8}, size_t{64}, size_t{4096}, kMiB}) {
        create({.max_poolable_size = 4 * kMiB, .min_bucket_size = min_bucket});
        size_t previous = 0;
        for (const size_t size : size_classes(min_bucket)) {
            if (size <= 4 * kMiB) {
                EXPECT_EQ(usable_size(pool_, allocate(previous + 1)), size) << min_bucket;
                EXPECT_EQ(last_request(), request(std::max(size, kSlab)));
                EXPECT_EQ(usable_size(pool_, allocate(size)), size) << min_bucket;
            }
            previous = size;
        }
    }
}

TEST_F(DisjointPool, ASlabIsAllBlocksAndComesOnlyWhenNoneIsFree) {
    for (const size_t slab : {size_t{0}, size_t{1000}, kSlab, 5 * kMiB}) {
        for (const size_t size : {size_t{192}, 24 * kKiB, 48 * kKiB}) {
            SCOPED_TRACE(testing::Message() << size << " in slabs of " << slab);
            create({.slab_min_size = slab});
            const size_t count = std::max<size_t>(slab / size, 1);
            const std::vector<void*> blocks = allocate_many(count, size);
            ASSERT_EQ(record_.calls(Op::kAlloc), std::vector<Call>{request(std::max(slab, size))});
            EXPECT_EQ(address_of(blocks[0]), record_.live().begin()->first);
            const std::set<void*> sorted(blocks.begin(), blocks.end());
            EXPECT_EQ(sorted.size(), count);
            EXPECT_EQ(*sorted.rbegin(), offset_by(blocks[0], (count - 1) * size));
            EXPECT_EQ(umfPoolFree(pool_.get(), offset_by(blocks[0], count * size)), kArg);
            free(blocks[count / 2]);
            EXPECT_EQ(allocate(size), blocks[count / 2]);
            EXPECT_EQ(record_.count(Op::kAlloc), 1U);
            allocate(size);
            EXPECT_EQ(record_.count(Op::kAlloc), 2U);
        }
    }
}

TEST_F(DisjointPool, LargeRequestsAreDirect) {
    for (const size_t max_poolable : {size_t{0}, size_t{1000}, 2 * kMiB}) {
        create({.max_poolable_size = max_poolable});
        void* block = allocate(max_poolable + 1);
        EXPECT_EQ(last_request(), request(max_poolable + 1));
        EXPECT_EQ(usable_size(pool_, block), max_poolable + 1);
        record_.fail(Op::kFree, kUser, 1);
        EXPECT_EQ(umfPoolFree(pool_.get(), block), kUser);
        free(block);
        EXPECT_EQ(record_.live_bytes(), 0U);
    }
    record_.fail(Op::kAlloc, kUser, 1);
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 3 * kMiB), nullptr);
    EXPECT_EQ(last_error(), kUser);
}

TEST_F(DisjointPool, RequestsAboveTheLargestClassGetTheirFullSize) {
    create({.max_poolable_size = SIZE_MAX});
    EXPECT_GE(usable_size(pool_, allocate(2 * kGiB + 1)), 2 * kGiB + 1);
    EXPECT_GE(record_.live_bytes(), 2 * kGiB + 1);
}

TEST_F(DisjointPool, AFailedSlabIsOutOfMemoryAndSizeZeroChangesNothing) {
    create();
    record_.fail(Op::kAlloc, kUser, 1);
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 64), nullptr);
    EXPECT_EQ(last_error(), kOom);
    EXPECT_EQ(umfPoolCalloc(pool_.get(), 1, 1), nullptr);
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 0), nullptr);
    EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 0, 64), nullptr);
    EXPECT_EQ(last_error(), kUnsupported);
    EXPECT_EQ(record_.count(Op::kAlloc), 1U);
}

TEST_F(DisjointPool, TheAlignmentPicksTheClassOrMakesTheRequestDirect) {
    const size_t page = page_size();
    create({.slab_min_size = 0, .max_poolable_size = 64 * page});
    const auto request_for = [this](size_t size, size_t alignment) {
        void* block = umfPoolAlignedMalloc(pool_.get(), size, alignment);
        const auto [base, length] = *std::prev(record_.live().upper_bound(address_of(block)));
        EXPECT_EQ(address_of(block) + usable_size(pool_, block), base + length);
        return last_request();
    };
    EXPECT_EQ(request_for(65, 0), request(128));
    EXPECT_EQ(request_for(129, 1), request(192));
    EXPECT_EQ(request_for(257, 256), request(512));
    EXPECT_EQ(request_for(1, page), request(page));
    EXPECT_EQ(request_for(2, 2 * page), request(3 * page));
    EXPECT_EQ(request_for(32 * page + 1, 32 * page), request(64 * page));
    EXPECT_EQ(request_for(32 * page + 2, 32 * page), request(32 * page + 2, 32 * page));
}

TEST_F(DisjointPool, UsableSizeRunsToTheEndOfTheBlock) {
    create();
    EXPECT_EQ(usable_size(pool_, offset_by(allocate(200), 56)), 200U);
    size_t size = 0;
    EXPECT_EQ(umfPoolMallocUsableSize(pool_.get(), &size, &size), kArg);
}

TEST_F(DisjointPool, LargeClassesRetainCapacitySlabsAndReturnTheRestAtOnce) {
    for (const size_t capacity : {0, 1, 4}) {
        create({.capacity = capacity});
        for (int round = 0; round < 3; ++round) {
            std::vector<void*> blocks = allocate_many(8, kSlab);
            EXPECT_EQ(record_.live_bytes(), 8 * kSlab);
            for (size_t freed = 1; freed <= blocks.size(); ++freed) {
                freed % 2 == 0 ? free(blocks[freed - 1])
                               : on_another_thread([&] { free(blocks[freed - 1]); });
                EXPECT_EQ(record_.live_bytes(), (8 - freed + std::min(freed, capacity)) * kSlab);
            }
        }
    }
}

TEST_F(DisjointPool, SmallClassesRetainOneSlabWhateverTheCapacity) {
    for (const size_t capacity : {0, 100}) {
        create({.capacity = capacity});
        on_another_thread([this] { free(allocate_many(100, kSlab / 2)); });
        EXPECT_EQ(record_.live_bytes(), kSlab);
    }
}

TEST_F(DisjointPool, ACachePinsFewSlabs) {
    create();
    std::vector<void*> blocks = allocate_many(1000 * 64, kKiB);
    std::shuffle(blocks.begin(), blocks.end(), std::mt19937(1));
    free(blocks);
    EXPECT_LE(record_.live_bytes(), 260 * kSlab);
}

TEST_F(DisjointPool, FreeSucceedsEvenIfTheSlabCannotGoBack) {
    create({.capacity = 0});
    void* block = allocate(kSlab);
    record_.fail(Op::kFree, kUser, 1);
    free(block);
    EXPECT_EQ(record_.count(Op::kFree), 1U);
}

TEST_F(DisjointPool, ASharedLimitCapsRetainedSlabsAndGetsItsAllowanceBack) {
    const Limits limits = make_limits(3 * kSlab);
    create({.limits = limits.get()});
    Pool other = make_disjoint_pool(provider_.get(), {.limits = limits.get()});
    const auto use_other = [&] {
        std::array<void*, 2> blocks = {umfPoolMalloc(other.get(), kSlab),
                                       umfPoolMalloc(other.get(), kSlab)};
        for (void* block : blocks) {
            EXPECT_OK(umfPoolFree(other.get(), block));
        }
    };
    use_other();
    free(allocate_many(10, kSlab));
    EXPECT_EQ(record_.live_bytes(), 3 * kSlab);
    EXPECT_OK(umfPoolTrimMemory(other.get(), 0));
    EXPECT_EQ(record_.live_bytes(), kSlab);
    use_other();
    EXPECT_EQ(record_.live_bytes(), 3 * kSlab);
    other.reset();
    free(allocate_many(10, kSlab));
    EXPECT_EQ(record_.live_bytes(), 3 * kSlab);
    pool_.reset();
}

TEST_F(DisjointPool, UnderASharedLimitOfZeroLittleStays) {
    const Limits limits = make_limits(0);
    create({.limits = limits.get()});
    std::vector<void*> blocks = allocate_many(200 * 64, kKiB);
    std::shuffle(blocks.begin(), blocks.end(), std::mt19937(1));
    free(blocks);
    EXPECT_LE(record_.live_bytes(), 16 * kSlab);
    pool_.reset();
}

TEST_F(DisjointPool, TrimKeepsSlabsFromTheSmallestClassUp) {
    create();
    allocate(64);
    for (const size_t size : {4 * kSlab, kSlab, 2 * kSlab, size_t{128}}) {
        free(allocate(size));
    }
    const std::vector<std::pair<size_t, size_t>> kept_slabs = {
        {SIZE_MAX, 8}, {4 * kSlab + 1, 8}, {4 * kSlab, 4}, {kSlab + 1, 2}, {1, 1}, {0, 0}};
    for (const auto& [keep, slabs] : kept_slabs) {
        EXPECT_OK(umfPoolTrimMemory(pool_.get(), keep));
        EXPECT_EQ(record_.live_bytes(), (1 + slabs) * kSlab) << keep;
    }
}

} // namespace
} // namespace umf::test
