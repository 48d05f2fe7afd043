#include "suites/pool_suite.hpp"

#include "support/fence.hpp"
#include "support/pool_model.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <algorithm>
#include <cerrno>

namespace umf::test {

std::vector<size_t> PoolSuite::sizes() {
    std::vector<size_t> all = {1,    8,     24,        64,     100,         1000,
                               4096, 33000, 64 * kKiB, 300000, 2 * kMiB + 1};
    std::erase_if(all, [](size_t size) { return size > provider_kind().capacity / 8; });
    return all;
}

size_t PoolSuite::affordable(size_t wanted, size_t size) const {
    size_t page = 0;
    if (umfMemoryProviderGetMinPageSize(provider_.get(), nullptr, &page) != kOk || page == 0) {
        page = 4 * kKiB;
    }
    const size_t slab = pool_kind().pools_memory ? std::max(size, 64 * kKiB) : size;
    const size_t slabs = provider_kind().capacity / 4 / round_up(slab, page);
    return std::clamp<size_t>(slabs * (slab / size), 2, wanted);
}

void PoolSuite::expect_sound(size_t size) {
    std::vector<void*> blocks(affordable(20, size));
    for (size_t index = 0; index < blocks.size(); ++index) {
        blocks[index] = allocate_filled(size, index);
        ASSERT_NE(blocks[index], nullptr);
    }
    for (size_t index = 0; index < blocks.size(); ++index) {
        EXPECT_TRUE(memory().holds(blocks[index], size, index)) << size;
    }
    std::sort(blocks.begin(), blocks.end());
    for (size_t index = 0; index < blocks.size(); ++index) {
        EXPECT_TRUE(index == 0 || offset_by(blocks[index - 1], size) <= blocks[index]) << size;
        EXPECT_OK(umfPoolFree(pool_.get(), blocks[index]));
    }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(PoolSuite);

namespace {

/// A second pool of the pairing, with a record of what it asks of the provider.
struct Recorded {
    Recorded(const PoolKind& kind, Provider upstream, umf_pool_create_flags_t flags = 0)
        : record(std::move(upstream)), provider(record.create()),
          pool(kind.make(provider.get(), flags)) {}

    /// Allocates a block of each size.
    std::vector<void*> allocate(const std::vector<size_t>& sizes) const {
        std::vector<void*> blocks;
        for (const size_t size : sizes) {
            blocks.push_back(umfPoolMalloc(pool.get(), size));
            EXPECT_NE(blocks.back(), nullptr) << size << ": " << umfxLastErrorText();
        }
        return blocks;
    }

    void free(const std::vector<void*>& blocks) const {
        for (void* block : blocks) {
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
    }

    void expect_all_returned() const {
        EXPECT_EQ(record.live_bytes(), 0U);
        EXPECT_EQ(record.stray_frees(), 0U);
    }

    RecordingProvider record;
    Provider provider;
    Pool pool;
};

Recorded rebuild_recorded(const PoolKind& kind, Pool& pool, Provider& provider,
                          umf_pool_create_flags_t flags = 0) {
    pool.reset();
    return {kind, std::move(provider), flags};
}

TEST_P(PoolSuite, BlocksAreDistinctAndKeepTheirContents) {
    for (const size_t size : sizes()) {
        expect_sound(size);
    }
}

TEST_P(PoolSuite, EveryAddressOfABlockLeadsToItsPool) {
    for (const size_t size : sizes()) {
        void* block = allocate_filled(size, 1);
        EXPECT_EQ(pool_of(block), pool_.get());
        EXPECT_EQ(pool_of(offset_by(block, size - 1)), pool_.get());
        EXPECT_OK(umfFree(block));
    }
}

TEST_P(PoolSuite, AllOfTheUsableSizeMayBeWritten) {
    for (const size_t size : sizes()) {
        void* first = allocate_filled(size, 1);
        void* second = allocate_filled(size, 2);
        ASSERT_TRUE(first != nullptr && second != nullptr);
        size_t usable = 1;
        if (pool_kind().pools_memory) {
            usable = usable_size(pool_, first);
            EXPECT_GE(usable, size);
            memory().fill(first, usable, 3);
            EXPECT_TRUE(memory().holds(second, size, 2));
            EXPECT_EQ(umfPoolMallocUsableSize(pool_.get(), first, nullptr), kArg);
            EXPECT_EQ(usable_size(pool_, nullptr), 0U);
        } else {
            EXPECT_EQ(umfPoolMallocUsableSize(pool_.get(), first, &usable), kUnsupported);
            EXPECT_EQ(usable, 0U);
        }
        EXPECT_OK(umfPoolFree(pool_.get(), first));
        EXPECT_OK(umfPoolFree(pool_.get(), second));
    }
}

TEST_P(PoolSuite, EveryPowerOfTwoAlignmentIsHonoured) {
    for (size_t alignment = 1; alignment <= provider_kind().max_alignment; alignment *= 2) {
        for (const size_t size : {size_t{1}, size_t{1000}, size_t{70000}}) {
            SCOPED_TRACE(testing::Message() << size << " bytes at alignment " << alignment);
            std::array<void*, 2> blocks{};
            for (void*& block : blocks) {
                block = umfPoolAlignedMalloc(pool_.get(), size, alignment);
                ASSERT_NE(block, nullptr) << umfxLastErrorText();
                EXPECT_EQ(address_of(block) % alignment, 0U);
                const size_t usable = pool_kind().pools_memory ? usable_size(pool_, block) : size;
                EXPECT_GE(usable, size);
                EXPECT_EQ(pool_of(offset_by(block, usable - 1)), pool_.get());
                memory().fill(block, size, address_of(block));
            }
            for (void* block : blocks) {
                EXPECT_TRUE(memory().holds(block, size, address_of(block)));
                EXPECT_OK(umfPoolFree(pool_.get(), block));
            }
        }
    }
}

TEST_P(PoolSuite, OtherAlignmentsAreRefused) {
    for (const size_t alignment : {size_t{3}, size_t{48}, 12 * kKiB, SIZE_MAX}) {
        EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 64, alignment), nullptr) << alignment;
        EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kAlign) << alignment;
    }
}

TEST_P(PoolSuite, OverflowingSizesGiveNullWithAnError) {
    const auto expect_refused = [this](void* block) {
        EXPECT_EQ(block, nullptr);
        EXPECT_NE(umfPoolGetLastAllocationError(pool_.get()), kOk);
        EXPECT_STRNE(umfxLastErrorText(), "");
    };
    for (const size_t size :
         {SIZE_MAX, SIZE_MAX - 7, SIZE_MAX - 4096, SIZE_MAX - kMiB, SIZE_MAX / 2}) {
        SCOPED_TRACE(size);
        expect_refused(umfPoolMalloc(pool_.get(), size));
        expect_refused(umfPoolAlignedMalloc(pool_.get(), size, 64));
        expect_refused(umfPoolAlignedMalloc(pool_.get(), size, 2 * kMiB));
    }
    expect_refused(umfPoolAlignedMalloc(pool_.get(), 64, SIZE_MAX / 2 + 1));
    expect_refused(umfPoolCalloc(pool_.get(), SIZE_MAX / 2 + 2, 2));
    expect_refused(umfPoolCalloc(pool_.get(), size_t{1} << 32U, size_t{1} << 32U));
    void* block = allocate_filled(100, 1);
    expect_refused(umfPoolRealloc(pool_.get(), block, SIZE_MAX));
    EXPECT_TRUE(memory().holds(block, 100, 1));
    EXPECT_OK(umfPoolFree(pool_.get(), block));
    expect_sound(64);
}

TEST_P(PoolSuite, TheLastErrorBelongsToTheThread) {
    EXPECT_EQ(umfPoolAlignedMalloc(pool_.get(), 64, 3), nullptr);
    on_another_thread([this] {
        EXPECT_EQ(umfPoolMalloc(pool_.get(), SIZE_MAX), nullptr);
        EXPECT_NE(umfPoolGetLastAllocationError(pool_.get()), kOk);
    });
    EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kAlign);
}

TEST_P(PoolSuite, FreeingNullLeavesErrnoAlone) {
    errno = EDOM;
    const umf_result_t result = umfPoolFree(pool_.get(), nullptr);
    EXPECT_EQ(errno, EDOM);
    EXPECT_OK(result);
}

TEST_P(PoolSuite, ASecondFreeIsRefused) {
    for (const size_t size : sizes()) {
        SCOPED_TRACE(size);
        void* neighbour = allocate_filled(size, 1);
        void* block = allocate_filled(size, 2);
        EXPECT_OK(umfPoolFree(pool_.get(), block));
        EXPECT_EQ(umfPoolFree(pool_.get(), block), kArg);
        on_another_thread([&] { EXPECT_EQ(umfPoolFree(pool_.get(), block), kArg); });
        EXPECT_EQ(umfFree(block), kArg);
        expect_sound(size);
        EXPECT_TRUE(memory().holds(neighbour, size, 1));
        EXPECT_OK(umfPoolFree(pool_.get(), neighbour));
    }
}

TEST_P(PoolSuite, AnAddressThatStartsNoBlockIsRefused) {
    int local = 0;
    EXPECT_EQ(umfPoolFree(pool_.get(), &local), kArg);
    EXPECT_EQ(umfPoolFree(pool_.get(), pointer_to(UINTPTR_MAX - 63)), kArg);
    for (const size_t size : sizes()) {
        void* block = allocate_filled(size, 1);
        for (const size_t offset : {size_t{1}, size_t{16}, size_t{4096}, size - 1}) {
            if (offset != 0 && offset < size) {
                EXPECT_EQ(umfPoolFree(pool_.get(), offset_by(block, offset)), kArg) << size;
            }
        }
        expect_sound(size);
        EXPECT_TRUE(memory().holds(block, size, 1));
        EXPECT_OK(umfPoolFree(pool_.get(), block));
    }
}

TEST_P(PoolSuite, ABlockOfAnotherPoolOnTheSameProviderIsRefused) {
    const Pool other = pool_kind().make(provider_.get(), 0);
    for (const size_t size : sizes()) {
        void* block = allocate_filled(size, 1);
        void* theirs = umfPoolMalloc(other.get(), size);
        EXPECT_EQ(pool_of(theirs), other.get());
        EXPECT_EQ(umfPoolFree(other.get(), block), kArg) << size;
        EXPECT_OK(umfPoolFree(other.get(), theirs));
        EXPECT_TRUE(memory().holds(block, size, 1));
        EXPECT_OK(umfPoolFree(pool_.get(), block));
    }
}

TEST_P(PoolSuite, CallocZeroesUsedMemoryOrIsUnsupported) {
    if (!pool_kind().full_heap) {
        EXPECT_EQ(umfPoolCalloc(pool_.get(), 4, 16), nullptr);
        EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kUnsupported);
        return;
    }
    for (const size_t size : memory().on_host ? sizes() : std::vector<size_t>{}) {
        EXPECT_OK(umfPoolFree(pool_.get(), allocate_filled(size, 1)));
        void* block = umfPoolCalloc(pool_.get(), size, 1);
        ASSERT_NE(block, nullptr);
        EXPECT_TRUE(is_zeroed(block, size)) << size;
        EXPECT_OK(umfPoolFree(pool_.get(), block));
    }
    void* empty = umfPoolCalloc(pool_.get(), 0, 8);
    EXPECT_NE(empty, nullptr);
    EXPECT_OK(umfPoolFree(pool_.get(), empty));
}

TEST_P(PoolSuite, ReallocKeepsContentsOrIsUnsupported) {
    void* block = umfPoolRealloc(pool_.get(), nullptr, 1);
    if (!pool_kind().full_heap) {
        EXPECT_EQ(block, nullptr);
        EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kUnsupported);
        return;
    }
    ASSERT_NE(block, nullptr);
    std::vector<size_t> up_and_down = memory().on_host ? sizes() : std::vector<size_t>{};
    const std::vector<size_t> up = up_and_down;
    up_and_down.insert(up_and_down.end(), up.rbegin(), up.rend());
    size_t previous = 0;
    for (const size_t size : up_and_down) {
        block = umfPoolRealloc(pool_.get(), block, size);
        ASSERT_NE(block, nullptr) << size;
        EXPECT_TRUE(has_pattern(block, std::min(previous, size), previous)) << size;
        fill_pattern(block, size, size);
        previous = size;
    }
    EXPECT_EQ(umfPoolRealloc(pool_.get(), block, 0), nullptr);
    EXPECT_EQ(umfPoolFree(pool_.get(), block), kArg);
    EXPECT_EQ(umfPoolRealloc(pool_.get(), block, 64), nullptr) << "realloc of a freed block";
}

TEST_P(PoolSuite, DestroyReturnsEverythingLiveOrNot) {
    Recorded recorded = rebuild_recorded(pool_kind(), pool_, provider_);
    EXPECT_EQ(recorded.record.count(Op::kAlloc), 0U) << "creation took memory";
    const std::vector<void*> blocks = recorded.allocate(sizes());
    const IdleThread cacher([&] { recorded.free(recorded.allocate(sizes())); });
    recorded.pool.reset();
    recorded.expect_all_returned();
    for (const void* block : blocks) {
        EXPECT_EQ(pool_of(block), nullptr);
    }
}

TEST_P(PoolSuite, TrimReachesTheCachesOfLiveAndEndedThreads) {
    const Recorded recorded = rebuild_recorded(pool_kind(), pool_, provider_);
    const auto use = [&] { recorded.free(recorded.allocate(sizes())); };
    use();
    on_another_thread(use);
    const IdleThread idle(use);
    EXPECT_EQ(umfPoolTrimMemory(recorded.pool.get(), 0),
              pool_kind().pools_memory ? kOk : kUnsupported);
    if (pool_kind().trim_frees_all) {
        recorded.expect_all_returned();
    }
    use();
}

TEST_P(PoolSuite, AProviderFailureGivesNullAndPasses) {
    Recorded recorded = rebuild_recorded(pool_kind(), pool_, provider_);
    recorded.record.fail(Op::kAlloc, kOom);
    for (const size_t size : sizes()) {
        EXPECT_EQ(umfPoolMalloc(recorded.pool.get(), size), nullptr);
        EXPECT_EQ(umfPoolGetLastAllocationError(recorded.pool.get()), kOom);
    }
    recorded.record.heal(Op::kAlloc);
    recorded.free(recorded.allocate(sizes()));
    recorded.pool.reset();
    recorded.expect_all_returned();
}

TEST_P(PoolSuite, WorksWithoutTracking) {
    Recorded recorded =
        rebuild_recorded(pool_kind(), pool_, provider_, UMF_POOL_CREATE_FLAG_DISABLE_TRACKING);
    const std::vector<void*> blocks = recorded.allocate(sizes());
    for (void* block : blocks) {
        EXPECT_EQ(pool_of(block), nullptr);
        EXPECT_EQ(umfFree(block), kArg);
    }
    recorded.free(blocks);
    for (void* block : blocks) {
        EXPECT_EQ(umfPoolFree(recorded.pool.get(), block), kArg);
    }
    recorded.allocate(sizes());
    recorded.pool.reset();
    recorded.expect_all_returned();
}

TEST_P(PoolSuite, AFencedBlockIsNotReusedUntilItsFenceEnds) {
    for (const size_t size : sizes()) {
        SCOPED_TRACE(size);
        ManualFence fence;
        void* block = allocate_filled(size, 77);
        ASSERT_OK(fence.guard(pool_.get(), block));
        EXPECT_EQ(umfPoolFree(pool_.get(), block), kArg) << "the caller has given the block up";
        EXPECT_EQ(ManualFence().guard(pool_.get(), block), kArg);
        umfPoolTrimMemory(pool_.get(), 0);
        expect_sound(size);
        EXPECT_EQ(pending_blocks(pool_), 1U);
        EXPECT_TRUE(memory().holds(block, size, 77));
        EXPECT_EQ(fence.releases, 0);
        fence.status = UMFX_FENCE_COMPLETE;
        EXPECT_EQ(pending_blocks(pool_), 0U);
        EXPECT_EQ(fence.releases, 1);
    }
}

TEST_P(PoolSuite, AnyThreadMayFree) {
    for (const size_t size : {size_t{48}, size_t{5000}}) {
        std::vector<void*> blocks(affordable(1000, size));
        for (size_t round = 0; round < 3; ++round) {
            on_another_thread([&] {
                std::generate(blocks.begin(), blocks.end(),
                              [&] { return allocate_filled(size, round); });
            });
            on_threads(2, [&](size_t half) {
                for (size_t index = half; index < blocks.size(); index += 2) {
                    EXPECT_TRUE(blocks[index] != nullptr &&
                                memory().holds(blocks[index], size, round));
                    EXPECT_OK(umfPoolFree(pool_.get(), blocks[index]));
                }
            });
        }
    }
}

PoolModel::Limits limits_for(const Pairing& pairing, size_t blocks, size_t threads) {
    const size_t budget = std::min(pairing.provider.capacity / 8, 32 * kMiB) / threads;
    return {.max_size = std::min(budget / 8, 3 * kMiB),
            .max_alignment = std::min(pairing.provider.max_alignment, 64 * kKiB),
            .max_blocks = std::max<size_t>(blocks / threads, 2),
            .max_live_bytes = budget,
            .has_usable_size = pairing.pool.pools_memory,
            .has_realloc = pairing.pool.full_heap && pairing.provider.access.on_host,
            .shares_pool = threads > 1};
}

TEST_P(PoolSuite, AgreesWithTheModel) {
    for (const uint64_t seed : {1, 2}) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        const size_t blocks = affordable(200, 64 * kKiB);
        PoolModel(pool_, memory(), limits_for(GetParam(), blocks, 1), seed).run(500 + rounds(2000));
    }
}

TEST_P(PoolSuite, AgreesWithTheModelOnFourThreads) {
    const PoolModel::Limits limits = limits_for(GetParam(), affordable(200, 64 * kKiB), 4);
    on_threads(
        4, [&](size_t seed) { PoolModel(pool_, memory(), limits, seed).run(300 + rounds(1000)); });
}

} // namespace
} // namespace umf::test
