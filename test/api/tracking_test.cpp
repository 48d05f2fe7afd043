#include "support/calls.hpp"
#include "support/minimal_provider.hpp"
#include "support/pairing.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf/experimental/memory_properties.h>

namespace umf::test {
namespace {

/// A pool whose regions lie wherever the test says, with no memory behind them.
class Placed {
public:
    Placed() {
        umf_memory_provider_ops_t ops = minimal_provider_ops();
        ops.alloc = [](void* state, size_t, size_t, void** out) {
            *out = pointer_to(static_cast<Placed*>(state)->next_);
            return kOk;
        };
        ops.free = [](void*, void*, size_t) { return kOk; };
        ops.ext_allocation_split = [](void*, void*, size_t, size_t) { return kOk; };
        ops.ext_allocation_merge = [](void*, void*, void*, size_t) { return kOk; };
        record.emplace(make_provider(&ops, this));
        provider = record->create();
        pool = pool_record.create(provider.get());
    }

    umf_result_t add(uintptr_t start, size_t size) {
        next_ = start;
        void* ptr = nullptr;
        return umfMemoryProviderAlloc(pool_record.provider(), size, 0, &ptr);
    }
    umf_result_t remove(uintptr_t start, size_t size) const {
        return umfMemoryProviderFree(pool_record.provider(), pointer_to(start), size);
    }
    umf_result_t split(uintptr_t start, size_t total, size_t first) const {
        return umfMemoryProviderAllocationSplit(pool_record.provider(), pointer_to(start), total,
                                                first);
    }
    umf_result_t merge(uintptr_t low, uintptr_t high, size_t total) const {
        return umfMemoryProviderAllocationMerge(pool_record.provider(), pointer_to(low),
                                                pointer_to(high), total);
    }
    bool owns(uintptr_t address) const { return pool_of(pointer_to(address)) == pool.get(); }

    std::optional<RecordingProvider> record;
    Provider provider;
    RecordingPool pool_record;
    Pool pool;

private:
    uintptr_t next_ = 0;
};

/// Beyond any address that a process can map.
constexpr uintptr_t kBase = uintptr_t{0x7abc} << 48U;

uint64_t property_at(uintptr_t address, umf_memory_property_id_t id) {
    return property(pointer_to(address), id);
}

TEST(Tracking, FindsEveryAddressOfARegionAndNoOther) {
    Placed placed;
    const std::vector<std::pair<uintptr_t, size_t>> ranges = {{kBase, 1},
                                                              {kBase + 8, 24},
                                                              {kBase + 4000, 200},
                                                              {kBase, 4096},
                                                              {kBase + 512, 5 * kMiB},
                                                              {kBase, 10 * kGiB},
                                                              {kBase - 4097, 3 * kGiB + 11},
                                                              {0xFFFFFF0000000000U, 2 * kMiB},
                                                              {UINTPTR_MAX - 8191, 4096}};
    for (const auto& [start, size] : ranges) {
        SCOPED_TRACE(testing::Message() << std::hex << start << "+" << size);
        ASSERT_OK(placed.add(start, size));
        EXPECT_TRUE(placed.owns(start) && placed.owns(start + size / 2) &&
                    placed.owns(start + size - 1));
        EXPECT_FALSE(placed.owns(start - 1) || placed.owns(start + size));
        EXPECT_OK(placed.remove(start, size));
        EXPECT_FALSE(placed.owns(start) || placed.owns(start + size / 2) ||
                     placed.owns(start + size - 1));
    }
}

TEST(Tracking, PoolsCanShareAPage) {
    std::array<Placed, 3> pools;
    for (size_t index = 0; index < 1000; ++index) {
        ASSERT_OK(pools.at(index * 7 % 1000 % 3).add(kBase + index * 7 % 1000 * 8, 8));
    }
    for (size_t index = 0; index < 1000; index += 2) {
        EXPECT_OK(pools.at(index % 3).remove(kBase + index * 8, 8));
    }
    for (size_t byte = 0; byte < 8000; ++byte) {
        ASSERT_EQ(pool_of(pointer_to(kBase + byte)),
                  byte / 8 % 2 == 1 ? pools.at(byte / 8 % 3).pool.get() : nullptr);
    }
}

TEST(Tracking, TheStandInForwardsAndOnlyItsMemoryIsTracked) {
    RecordingProvider record;
    const Provider provider = record.create();
    RecordingPool pool_record;
    Pool pool = pool_record.create(provider.get());
    auto* stand_in = pool_record.provider();
    EXPECT_NE(stand_in, provider.get());
    const char* text = nullptr;
    int32_t code = 0;
    EXPECT_OK(umfMemoryProviderGetName(stand_in, &text));
    EXPECT_STREQ(text, "recording");
    EXPECT_OK(umfMemoryProviderGetLastNativeError(stand_in, &text, &code));
    EXPECT_EQ(code, RecordingProvider::kNativeCode);

    void* direct = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(provider.get(), 4096, 0, &direct));
    EXPECT_EQ(pool_of(direct), nullptr);
    EXPECT_OK(umfMemoryProviderPurgeForce(stand_in, direct, 4096));
    EXPECT_EQ(record.count(Op::kPurgeForce), 1U);
    EXPECT_OK(umfMemoryProviderFree(stand_in, direct, 4096));
    EXPECT_EQ(record.live_bytes(), 0U);

    pool = pool_record.create(provider.get(), UMF_POOL_CREATE_FLAG_DISABLE_TRACKING);
    EXPECT_EQ(pool_record.provider(), provider.get());
}

TEST(Tracking, ARegionRemainsWhenTheProvidersFreeFails) {
    Placed placed;
    ASSERT_OK(placed.add(kBase, 4096));
    placed.record->fail(Op::kFree, kUser, 1);
    EXPECT_EQ(placed.remove(kBase, 4096), kUser);
    EXPECT_TRUE(placed.owns(kBase + 100));
    EXPECT_OK(placed.remove(kBase, 4096));
    EXPECT_FALSE(placed.owns(kBase + 100));
}

TEST(Tracking, DestroyReturnsTheRegionsThatAClientsPoolLeft) {
    Placed placed;
    ASSERT_OK(placed.add(kBase, 4096));
    ASSERT_OK(placed.add(kBase + kMiB, 100));
    placed.pool.reset();
    EXPECT_EQ(placed.record->live_bytes(), 0U);
    EXPECT_EQ(pool_of(pointer_to(kBase)), nullptr);
}

TEST(Tracking, SplitAndMergeMoveTheBounds) {
    Placed placed;
    ASSERT_OK(placed.add(kBase, 4 * kMiB));
    const uint64_t id = property_at(kBase, UMF_MEMORY_PROPERTY_BUFFER_ID);
    for (const size_t first : {size_t{100}, size_t{4096}, 2 * kMiB, 4 * kMiB - 1}) {
        ASSERT_OK(placed.split(kBase, 4 * kMiB, first));
        EXPECT_EQ(property_at(kBase + first - 1, UMF_MEMORY_PROPERTY_BASE_SIZE), first);
        EXPECT_EQ(property_at(kBase + first, UMF_MEMORY_PROPERTY_BASE_ADDRESS), kBase + first);
        EXPECT_EQ(property_at(kBase, UMF_MEMORY_PROPERTY_BUFFER_ID), id);
        EXPECT_GT(property_at(kBase + first, UMF_MEMORY_PROPERTY_BUFFER_ID), id);
        ASSERT_OK(placed.merge(kBase, kBase + first, 4 * kMiB));
        EXPECT_EQ(property_at(kBase + 4 * kMiB - 1, UMF_MEMORY_PROPERTY_BASE_ADDRESS), kBase);
    }
    placed.record->fail(Op::kSplit, kUser);
    EXPECT_EQ(placed.split(kBase, 4 * kMiB, kMiB), kUser);
    EXPECT_EQ(property_at(kBase + kMiB, UMF_MEMORY_PROPERTY_BASE_SIZE), 4 * kMiB);
}

TEST(Tracking, BadSplitsAndMergesNeverReachTheProvider) {
    Placed placed;
    Placed other;
    ASSERT_OK(placed.add(kBase, 8192));
    ASSERT_OK(placed.add(kBase + 8192, 8192));
    ASSERT_OK(other.add(kBase + 16384, 8192));
    EXPECT_EQ(placed.split(kBase + 4096, 4096, 100), kArg);
    EXPECT_EQ(placed.split(kBase, 4096, 100), kArg);
    EXPECT_EQ(placed.split(kBase + kGiB, 4096, 100), kArg);
    EXPECT_EQ(placed.merge(kBase, kBase + 8192, 20000), kArg);
    EXPECT_EQ(placed.merge(kBase, kBase + 4096, 8192), kArg);
    EXPECT_EQ(placed.merge(kBase + 8192, kBase + 16384, 16384), kArg);
    ASSERT_OK(other.add(kBase + 100, 100));
    EXPECT_EQ(placed.split(kBase, 8192, 4096), kArg);
    EXPECT_EQ(placed.merge(kBase, kBase + 8192, 16384), kArg);
    EXPECT_EQ(placed.record->count(Op::kSplit) + placed.record->count(Op::kMerge), 0U);
}

TEST(Tracking, EightLevelsNestEvenWithEqualBounds) {
    for (const size_t shrink : {size_t{0}, size_t{1000}}) {
        std::array<Placed, 9> levels;
        const auto start = [&](size_t level) { return kBase + level * shrink; };
        const auto size = [&](size_t level) { return 4 * kMiB - 2 * level * shrink; };
        for (size_t level = 0; level < 8; ++level) {
            ASSERT_OK(levels.at(level).add(start(level), size(level)));
            EXPECT_TRUE(levels.at(level).owns(kBase + kMiB));
            EXPECT_TRUE(levels.at(shrink == 0 ? level : 0).owns(kBase));
        }
        EXPECT_EQ(levels[8].add(start(8), size(8)), kResources);
        EXPECT_EQ(levels[8].record->live_bytes(), 0U);
        for (size_t level = 8; level-- > 0;) {
            EXPECT_TRUE(levels.at(level).owns(kBase + kMiB));
            EXPECT_OK(levels.at(level).remove(start(level), size(level)));
        }
        EXPECT_EQ(pool_of(pointer_to(kBase + kMiB)), nullptr);
    }
}

TEST(Tracking, ARegionThatSticksOutOfAnotherGoesBack) {
    Placed outer;
    Placed inner;
    ASSERT_OK(outer.add(kBase, 8192));
    EXPECT_EQ(inner.add(kBase + 4096, 4097), kArg);
    EXPECT_EQ(inner.record->live_bytes(), 0U);
    EXPECT_TRUE(outer.owns(kBase + 4096));
    EXPECT_FALSE(inner.owns(kBase + 8192));
}

TEST(Tracking, EveryPoolWorksInsideEveryOther) {
    const Provider os = make_os_provider();
    for (const PoolKind& outer_kind : core_pool_kinds()) {
        for (const PoolKind& inner_kind : core_pool_kinds()) {
            SCOPED_TRACE(inner_kind.name + " in " + outer_kind.name);
            const Pool outer = outer_kind.make(os.get(), 0);
            const Provider nested = make_provider_over_pool(outer.get());
            const Pool inner = inner_kind.make(nested.get(), 0);
            for (const size_t size : {size_t{64}, 64 * kKiB, 3 * kMiB}) {
                void* theirs = umfPoolMalloc(outer.get(), size);
                void* block = umfPoolMalloc(inner.get(), size);
                EXPECT_EQ(pool_of(block), inner.get());
                EXPECT_EQ(pool_of(theirs), outer.get());
                EXPECT_EQ(umfPoolFree(inner.get(), theirs), kArg);
                EXPECT_OK(umfFree(block));
                EXPECT_OK(umfFree(theirs));
            }
        }
    }
}

TEST(Tracking, FreeingAnOuterBlockUnderAnInnerOneIsHarmless) {
    const Provider os = make_os_provider();
    for (const size_t inner_size : {size_t{4096}, kMiB}) {
        const Pool outer = make_pool(umfProxyPoolOps(), os.get());
        void* buffer = umfPoolMalloc(outer.get(), kMiB);
        const Provider fixed = make_fixed_provider(buffer, kMiB);
        const Pool inner = make_pool(umfProxyPoolOps(), fixed.get());
        void* block = umfPoolMalloc(inner.get(), inner_size);
        ASSERT_NE(block, nullptr);
        umfPoolFree(outer.get(), buffer);
        EXPECT_OK(umfPoolFree(inner.get(), block));
        umfPoolFree(outer.get(), buffer);
        EXPECT_EQ(pool_of(block), nullptr);
    }
}

TEST(Tracking, LookupsSeeNoGapWhileRegionsSplitMergeComeAndGo) {
    Placed placed;
    Placed neighbour;
    constexpr size_t kSize = 4 * kMiB + 200;
    ASSERT_OK(placed.add(kBase + 100, kSize));
    const BusyThreads readers(2, [&](size_t) {
        for (const size_t offset : {size_t{0}, size_t{999}, size_t{1000}, 2 * kMiB, kSize - 1}) {
            ASSERT_TRUE(placed.owns(kBase + 100 + offset)) << offset;
        }
        ASSERT_FALSE(placed.owns(kBase + 50));
    });
    for (size_t round = 0; round < rounds(10000) && !HasFailure(); ++round) {
        const size_t first = std::array<size_t, 3>{1000, 4096 - 100, 2 * kMiB - 100}.at(round % 3);
        ASSERT_OK(placed.split(kBase + 100, kSize, first));
        ASSERT_OK(neighbour.add(kBase, 100));
        ASSERT_OK(placed.merge(kBase + 100, kBase + 100 + first, kSize));
        ASSERT_OK(neighbour.remove(kBase, 100));
    }
}

} // namespace
} // namespace umf::test
