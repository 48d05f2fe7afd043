#include "recorded_pool.hpp"
#include "support/calls.hpp"
#include "support/device_like_provider.hpp"
#include "support/pattern.hpp"
#include "support/pool_model.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

class ScalablePool : public RecordedPoolTest {
protected:
    void SetUp() override { create({}); }

    void create(const ScalableConfig& config) {
        pool_.reset();
        pool_ = make_scalable_pool(provider_.get(), config);
        record_.take_calls();
    }
};

TEST_F(ScalablePool, ParamsAreChecked) {
    EXPECT_EQ(umfScalablePoolParamsCreate(nullptr), kArg);
    EXPECT_EQ(umfScalablePoolParamsDestroy(nullptr), kArg);
    EXPECT_EQ(umfScalablePoolParamsSetGranularity(nullptr, kMiB), kArg);
    EXPECT_EQ(umfScalablePoolParamsSetKeepAllMemory(nullptr, true), kArg);
    umf_scalable_pool_params_handle_t params = nullptr;
    ASSERT_OK(umfScalablePoolParamsCreate(&params));
    EXPECT_EQ(umfScalablePoolParamsSetGranularity(params, 0), kArg);
    EXPECT_EQ(umfScalablePoolParamsSetName(params, nullptr), kArg);
    EXPECT_OK(umfScalablePoolParamsSetName(params, "mine"));
    pool_ = make_pool(umfScalablePoolOps(), provider_.get(), params);
    EXPECT_OK(umfScalablePoolParamsDestroy(params));
    const char* name = "";
    EXPECT_OK(umfPoolGetName(pool_.get(), &name));
    EXPECT_STREQ(name, "mine");
}

TEST_F(ScalablePool, BlocksHaveTheAlignmentOfMalloc) {
    for (size_t size = 0; size < 300; ++size) {
        for (void* block : allocate_many(3, size)) {
            EXPECT_EQ(address_of(block) % (size <= 8 ? 8 : 16), 0U) << size;
        }
    }
    const std::vector<void*> empty = allocate_many(2, 0);
    EXPECT_NE(empty[0], empty[1]);
    free(empty);
}

TEST_F(ScalablePool, AlignedMallocNeedsASizeAndAnAlignment) {
    EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 0, 64), nullptr);
    EXPECT_EQ(last_error(), kUnknown);
    EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 64, 0), nullptr);
    record_.fail(Op::kAlloc, kUser);
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 64), nullptr);
    EXPECT_EQ(last_error(), kOom);
}

TEST_F(ScalablePool, AsksForMultiplesOfTheGranularity) {
    for (const size_t granularity :
         {size_t{1}, size_t{4096}, size_t{100000}, 2 * kMiB, 3 * kMiB + 4096, 64 * kMiB}) {
        SCOPED_TRACE(granularity);
        create({.granularity = granularity});
        allocate_many(256, 100);
        EXPECT_EQ(record_.count(Op::kAlloc), 1U);
        EXPECT_TRUE(granularity < 2 * kMiB || last_request() == request(granularity))
            << last_request();
        PoolModel(pool_, MemoryAccess::none(), {.max_size = 5 * kMiB, .max_alignment = 4 * kMiB},
                  granularity)
            .run(1000);
        for (const Call& call : record_.calls(Op::kAlloc)) {
            EXPECT_TRUE(call.size % granularity == 0 && call.other == 0) << call;
        }
    }
    EXPECT_EQ(record_.stray_frees(), 0U);
}

TEST_F(ScalablePool, WorksWhenTheProviderRefusesToSplitOrMerge) {
    for (const Op refused : {Op::kSplit, Op::kMerge}) {
        create({});
        record_.fail(refused, kArg);
        PoolModel(pool_, MemoryAccess::none(),
                  {.max_size = 16 * kMiB, .max_live_bytes = 256 * kMiB}, 1)
            .run(2000);
        EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
        EXPECT_EQ(record_.live_bytes(), 0U);
        record_.heal(refused);
    }
    EXPECT_EQ(record_.stray_frees(), 0U);
}

TEST_F(ScalablePool, TrimKeepsWhatItIsToldTo) {
    free(allocate_many(8, 4 * kMiB));
    const size_t before = record_.live_bytes();
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), SIZE_MAX));
    EXPECT_EQ(record_.live_bytes(), before);
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), 8 * kMiB));
    EXPECT_GE(record_.live_bytes(), 8 * kMiB);
    EXPECT_LE(record_.live_bytes(), 12 * kMiB);
}

TEST_F(ScalablePool, IdleMemoryGoesBackAfterAPeakUnlessAllIsToBeKept) {
    const auto peak_then_trickle = [this](const std::function<bool()>& is_done,
                                          std::chrono::seconds limit) {
        free(allocate_many(64, 16 * kMiB));
        const auto start = std::chrono::steady_clock::now();
        while (!is_done() && std::chrono::steady_clock::now() - start < limit) {
            free(allocate_many(20, 100));
            free(allocate(kMiB));
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        return std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
    };
    const auto taken = peak_then_trickle([this] { return record_.live_bytes() <= 128 * kMiB; },
                                         std::chrono::seconds(30));
    ASSERT_LE(record_.live_bytes(), 128 * kMiB);
    create({.keep_all = true});
    peak_then_trickle([] { return false; }, taken);
    EXPECT_EQ(record_.count(Op::kFree), 0U);
}

TEST(ScalablePoolOnUnwritableMemory, CallocAndReallocFailAndLoseNothing) {
    const Provider provider = make_os_provider({.protection = UMF_PROTECTION_NONE});
    const Pool pool = make_scalable_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    EXPECT_EQ(umfPoolCalloc(pool.get(), 1, 64), nullptr);
    EXPECT_EQ(umfPoolRealloc(pool.get(), block, 5000), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kUnsupported);
    EXPECT_OK(umfPoolFree(pool.get(), block));
}

TEST(ScalablePoolInABuffer, WhatFittedOnceFitsAgainWithNoTrim) {
    for (const bool splits : {true, false}) {
        RecordingProvider record(make_fixed_provider(32 * kMiB));
        const Provider provider = record.create(splits ? RecordingProvider::ops()
                                                       : RecordingProvider::ops_without_split());
        const Pool pool = make_scalable_pool(provider.get());
        std::map<size_t, size_t> first_counts;
        for (int round = 0; round < 2; ++round) {
            for (const size_t size :
                 {32 * kMiB, size_t{1000}, 5 * kMiB, size_t{20000}, 300 * kKiB}) {
                const std::vector<void*> blocks = take_all(pool, size);
                EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOom);
                EXPECT_GE(blocks.size() * size, 24 * kMiB) << size;
                EXPECT_GE(blocks.size(), first_counts.emplace(size, blocks.size()).first->second)
                    << size;
                for (void* block : blocks) {
                    EXPECT_OK(umfPoolFree(pool.get(), block));
                }
            }
        }
    }
}

TEST(ScalablePoolInABuffer, ReallocGrowsInPlaceWhenTheNextBytesAreFree) {
    const Provider provider = make_fixed_provider(16 * kMiB);
    const Pool pool = make_scalable_pool(provider.get());
    EXPECT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 16 * kMiB)));
    void* block = umfPoolMalloc(pool.get(), kMiB);
    fill_pattern(block, kMiB, 1);
    for (const size_t size : {kMiB + 1, 5 * kMiB, 16 * kMiB, 3 * kMiB}) {
        EXPECT_EQ(umfPoolRealloc(pool.get(), block, size), block) << size;
        EXPECT_GE(usable_size(pool, block), size);
    }
    EXPECT_NE(umfPoolMalloc(pool.get(), 12 * kMiB), nullptr) << "the shrunk block kept its tail";
    EXPECT_EQ(umfPoolRealloc(pool.get(), block, 8 * kMiB), nullptr);
    EXPECT_TRUE(has_pattern(block, kMiB, 1));
    EXPECT_OK(umfPoolFree(pool.get(), block));
}

class ScalablePoolOnADevice : public testing::Test {
protected:
    std::vector<void*> allocate_pieces(size_t count) {
        std::vector<void*> blocks(count);
        for (void*& block : blocks) {
            block = umfPoolMalloc(pool_.get(), 8 * kMiB);
            EXPECT_NE(block, nullptr);
        }
        return blocks;
    }

    DeviceLikeProvider device_{64 * kMiB};
    Provider provider_ = device_.create();
    Pool pool_ = make_scalable_pool(provider_.get());
};

TEST_F(ScalablePoolOnADevice, AdjacentAllocationsAreJoined) {
    pool_ = make_scalable_pool(provider_.get(), {.keep_all = true});
    for (void* block : allocate_pieces(4)) {
        EXPECT_OK(umfPoolFree(pool_.get(), block));
    }
    const size_t allocations = device_.usage().allocations;
    EXPECT_GT(allocations, 1U);
    EXPECT_NE(umfPoolMalloc(pool_.get(), 32 * kMiB), nullptr);
    EXPECT_EQ(device_.usage().allocations, allocations);
}

TEST_F(ScalablePoolOnADevice, FreePagesBetweenLiveBlocksGoBackUnderPressure) {
    const std::vector<void*> blocks = allocate_pieces(8);
    for (size_t index = 0; index < blocks.size(); index += 2) {
        EXPECT_OK(umfPoolFree(pool_.get(), blocks[index]));
    }
    EXPECT_NE(umfPoolMalloc(pool_.get(), 32 * kMiB), nullptr);
    for (size_t index = 1; index < blocks.size(); index += 2) {
        EXPECT_EQ(pool_of(offset_by(blocks[index], 8 * kMiB - 1)), pool_.get());
        EXPECT_OK(umfFree(blocks[index]));
    }
}

} // namespace
} // namespace umf::test
