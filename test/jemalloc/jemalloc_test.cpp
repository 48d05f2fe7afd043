#include "fixture.hpp"
#include "suites/ipc_suite.hpp"
#include "suites/pool_suite.hpp"
#include "support/calls.hpp"
#include "support/device_like_provider.hpp"
#include "support/pool_model.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

PoolKind jemalloc_kind() {
    return {.name = "Jemalloc",
            .make =
                [](umf_memory_provider_handle_t provider, umf_pool_create_flags_t flags) {
                    return make_pool(umfJemallocPoolOps(), provider, nullptr, flags);
                },
            .full_heap = true,
            .skip_reason = without_jemalloc};
}

INSTANTIATE_TEST_SUITE_P(Jemalloc, PoolSuite,
                         testing::ValuesIn(pairings({jemalloc_kind()},
                                                    {private_os_kind(), inaccessible_os_kind(),
                                                     anonymous_shared_os_kind(), fixed_kind(),
                                                     device_like_kind()})),
                         pairing_name);

INSTANTIATE_TEST_SUITE_P(Jemalloc, IpcSuite,
                         testing::ValuesIn(pairings({jemalloc_kind()}, {anonymous_shared_os_kind(),
                                                                        named_shared_os_kind()})),
                         pairing_name);

TEST(WithoutJemalloc, EveryFunctionSaysWhy) {
    if (umfJemallocPoolOps() != nullptr) {
        GTEST_SKIP() << "this build has jemalloc";
    }
    umf_jemalloc_pool_params_handle_t params = nullptr;
    EXPECT_EQ(umfJemallocPoolParamsCreate(&params), kUnsupported);
    EXPECT_NE(std::string(umfxLastErrorText()).find("scripts/setup"), std::string::npos);
    EXPECT_EQ(umfJemallocPoolParamsSetName(params, "name"), kUnsupported);
    EXPECT_EQ(umfJemallocPoolParamsSetNumArenas(params, 1), kUnsupported);
    EXPECT_EQ(umfJemallocPoolParamsDestroy(params), kUnsupported);
}

TEST_F(JemallocPool, ParamsRefuseNullAndCarryTheName) {
    EXPECT_EQ(umfJemallocPoolParamsCreate(nullptr), kArg);
    EXPECT_EQ(umfJemallocPoolParamsSetNumArenas(nullptr, 1), kArg);
    EXPECT_OK(umfJemallocPoolParamsDestroy(nullptr));
    umf_jemalloc_pool_params_handle_t params = nullptr;
    ASSERT_OK(umfJemallocPoolParamsCreate(&params));
    EXPECT_EQ(umfJemallocPoolParamsSetName(params, nullptr), kArg);
    EXPECT_OK(umfJemallocPoolParamsSetName(params, "mine"));
    const Pool pool = make_pool(umfJemallocPoolOps(), os_.get(), params);
    EXPECT_OK(umfJemallocPoolParamsDestroy(params));
    const char* name = nullptr;
    EXPECT_OK(umfPoolGetName(pool.get(), &name));
    EXPECT_STREQ(name, "mine");
    EXPECT_OK(umfJemallocPoolOps()->get_name(nullptr, &name));
    EXPECT_STREQ(name, "jemalloc");
}

TEST_F(JemallocPool, NeedsAPageSizeAndSplitting) {
    RecordingProvider recorder;
    Pool pool;
    EXPECT_EQ(create(recorder.create(RecordingProvider::ops_without_split()), 0, pool),
              kUnsupported);
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_allocation_split = [](void*, void*, size_t, size_t) { return kUnsupported; };
    EXPECT_EQ(create(recorder.create(ops), 0, pool), kUnsupported);
    ops = RecordingProvider::ops();
    ops.get_min_page_size = [](void*, const void*, size_t*) { return kUser; };
    EXPECT_EQ(create(recorder.create(ops), 0, pool), kUser);
}

TEST_F(JemallocPool, AsksTheProviderOnlyForBlocks) {
    RecordingProvider recorder;
    const Provider provider = recorder.create();
    Pool pool = over(provider);
    EXPECT_EQ(recorder.count(Op::kAlloc), 0U);
    for (size_t count = 0; count < 250; ++count) {
        ASSERT_NE(umfPoolMalloc(pool.get(), 100), nullptr);
    }
    EXPECT_EQ(recorder.count(Op::kAlloc), 1U);
    EXPECT_EQ(recorder.live_bytes(), 2 * kMiB);
    pool.reset();
    EXPECT_EQ(recorder.live_bytes(), 0U);
    EXPECT_EQ(recorder.stray_frees(), 0U);
}

TEST_F(JemallocPool, AlignedRequestsNeedAnAlignmentButNoSize) {
    const Pool pool = over(os_);
    EXPECT_EQ(umfPoolAlignedMalloc(pool.get(), 64, 0), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOom);
    void* block = umfPoolAlignedMalloc(pool.get(), 0, 64);
    ASSERT_NE(block, nullptr);
    EXPECT_OK(umfPoolFree(pool.get(), block));
}

TEST_F(JemallocPool, LargeBlocksHaveJemallocsSizeClasses) {
    const Pool pool = over(os_);
    EXPECT_EQ(usable_size(pool, umfPoolMalloc(pool.get(), kMiB + 1)), kMiB + kMiB / 4);
}

TEST_F(JemallocPool, PastTheLimitOfArenasOnlyCreationFails) {
    Pool refused;
    EXPECT_EQ(create(os_, 4096, refused), kArg);
    std::vector<Pool> pools(100);
    for (Pool& pool : pools) {
        ASSERT_OK(create(os_, 0, pool));
    }
    for (size_t arenas = 2048; arenas != 0; arenas /= 2) {
        for (Pool pool; create(os_, arenas, pool) == kOk;) {
            pools.push_back(std::move(pool));
        }
    }
    EXPECT_EQ(create(os_, 0, refused), kResources);
    on_threads(2, [&](size_t /*index*/) { std::for_each(pools.begin(), pools.end(), use); });
    pools.pop_back();
    EXPECT_OK(create(os_, 0, refused));
}

TEST_F(JemallocPool, ThousandsOfLifetimesStayFlat) {
    const auto live = [&](size_t count) {
        for (size_t round = 0; round < count && !HasFailure(); ++round) {
            const Pool pool = over(os_);
            use(pool);
            ASSERT_NE(umfPoolMalloc(pool.get(), kMiB), nullptr);
        }
    };
    live(50);
    const Resources before = resources_in_use();
    live(rounds(5000));
    EXPECT_TRUE(stayed_flat(before, resources_in_use()));
}

TEST_F(JemallocPool, ANewPoolGetsNothingOfAnEarlierOne) {
    Pool first = over(os_);
    const IdleThread with_cache([&] { use(first); });
    use(first);
    first.reset();
    const Provider fixed = make_fixed_provider(8 * kMiB);
    use(over(fixed));
}

void expect_every_fill_to_fit_again(const umf_memory_pool_ops_t* ops) {
    const Provider fixed = make_fixed_provider(32 * kMiB);
    const Pool pool = make_pool(ops, fixed.get());
    const std::vector<size_t> sizes = {24 * kMiB, 1000, kMiB, 70 * kKiB, 20 * kKiB};
    std::map<size_t, size_t> fitted;
    for (const size_t size : sizes) {
        fitted[size] = fill_up(pool, size);
        EXPECT_GT(fitted[size], 20 * kMiB) << size;
    }
    for (const auto& [size, bytes] : fitted) {
        size_t again = 0;
        const IdleThread other([&, size = size] { again = fill_up(pool, size); });
        EXPECT_GE(again, bytes) << size;
        EXPECT_GE(fill_up(pool, size), bytes) << size;
    }
}

TEST_F(JemallocPool, WhatFittedOnceFitsAgainWithNoTrim) {
    expect_every_fill_to_fit_again(umfJemallocPoolOps());
}

TEST(ScalablePool, WhatFittedOnceFitsAgainToTheLastBlock) {
    expect_every_fill_to_fit_again(umfScalablePoolOps());
}

TEST_F(JemallocPool, WorksOverAnotherJemallocPool) {
    static umf_memory_pool_handle_t outer_handle = nullptr;
    const Pool outer = over(os_);
    outer_handle = outer.get();
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.alloc = [](void*, size_t size, size_t, void** out) {
        *out = umfPoolAlignedMalloc(outer_handle, size, 4 * kKiB);
        EXPECT_EQ(pool_of(*out), outer_handle);
        return *out != nullptr ? kOk : kOom;
    };
    ops.free = [](void*, void* ptr, size_t) { return umfPoolFree(outer_handle, ptr); };
    ops.ext_allocation_split = [](void*, void*, size_t, size_t) { return kArg; };
    ops.ext_allocation_merge = [](void*, void*, void*, size_t) { return kArg; };
    RecordingProvider recorder;
    const Provider from_outer = recorder.create(ops);
    const Pool inner = over(from_outer);
    PoolModel(inner, MemoryAccess::host(), {.has_realloc = true}, 1).run(rounds(2000));
}

// jemalloc would join the rest of a split extent to another arena's extent just below it.
TEST_F(JemallocPool, ArenasThatTradeExtentsStayApart) {
    DeviceLikeProvider device;
    const Provider provider = device.create();
    Pool pool;
    ASSERT_OK(create(provider, 64, pool));
    const auto allocate = [&](size_t size) { return umfPoolMalloc(pool.get(), size); };
    const auto free = [&](void* block) { EXPECT_OK(umfPoolFree(pool.get(), block)); };
    free(allocate(640 * kKiB));
    void* first = allocate(80 * kKiB);
    void* rest = allocate(80 * kKiB);
    free(first);
    ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
    const IdleThread other([&] {
        void* neighbour = allocate(80 * kKiB);
        EXPECT_NE(neighbour, first);
        free(neighbour);
    });
    free(rest);
    ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
    EXPECT_EQ(device.usage().bytes, 0U);
}

TEST_F(JemallocPool, FollowsTheModelOnSeveralThreads) {
    const Pool pool = over(os_);
    on_threads(4, [&](size_t index) {
        const PoolModel::Limits limits{
            .max_alignment = kMiB, .has_realloc = true, .shares_pool = true};
        PoolModel(pool, MemoryAccess::host(), limits, index).run(rounds(3000));
    });
}

} // namespace
} // namespace umf::test
