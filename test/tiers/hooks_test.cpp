// Wrappers, stated traits, and what allocator hooks ask for.
#include "common.hpp"
#include "support/handle.hpp"
#include "support/pairing.hpp"
#include "support/pattern.hpp"
#include "support/process.hpp"
#include "support/threads.hpp"

#include <umf/ext/hooks.h>

#include <algorithm>

namespace umf::test {
namespace {

umfx_provider_traits_t traits_of(const Provider& provider) {
    umfx_provider_traits_t traits{};
    EXPECT_OK(umfxMemoryProviderGetTraits(provider.get(), &traits));
    return traits;
}

struct Counter {
    umf_memory_provider_handle_t inner = nullptr;
    size_t calls = 0;

    static umf_result_t alloc(void* context, size_t size, size_t alignment, void** ptr) {
        Counter& self = *static_cast<Counter*>(context);
        ++self.calls;
        return umfMemoryProviderAlloc(self.inner, size, alignment, ptr);
    }
};

TEST(Wrapper, WhatIsNotGivenPassesThrough) {
    const Provider inner = make_shared_os_provider();
    Counter counter{inner.get()};
    const Provider wrapper = wrap(inner, {.alloc = Counter::alloc}, &counter);
    const char* name = nullptr;
    EXPECT_OK(umfMemoryProviderGetName(wrapper.get(), &name));
    EXPECT_STREQ(name, "OS");
    int has_ipc = 0;
    EXPECT_OK(umfCtlGet("umf.provider.by_handle.{}.params.ipc_enabled", &has_ipc, sizeof has_ipc,
                        wrapper.get()));
    EXPECT_EQ(has_ipc, 1);
    EXPECT_EQ(traits_of(wrapper).shared, UMFX_TRAIT_YES);
    EXPECT_EQ(traits_of(wrapper).zeroed, UMFX_TRAIT_YES);
    EXPECT_EQ(traits_of(wrapper).host_accessible, UMFX_TRAIT_YES);

    const Pool pool = make_scalable_pool(wrapper.get());
    EXPECT_NE(umfPoolMalloc(pool.get(), 100000), nullptr);
    void* block = umfPoolMalloc(pool.get(), 100000);
    EXPECT_EQ(counter.calls, 1U);
    fill_pattern(block, 100000, 1);
    void* opened = must_open(pool, export_handle(block));
    EXPECT_TRUE(has_pattern(opened, 100000, 1));
    EXPECT_OK(umfCloseIPCHandle(opened));
    EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
    size_t bytes = 0;
    EXPECT_OK(umfCtlGet("umf.provider.by_handle.{}.stats.allocated_memory", &bytes, sizeof bytes,
                        wrapper.get()));
    EXPECT_EQ(bytes, stats_of(pool).reserved_bytes);
    EXPECT_LT(bytes, kMiB);
}

TEST(Wrapper, HasAStateOfItsOwnAndKeepsTheInnerProviderAlive) {
    Provider inner = make_os_provider();
    int stage = 0;
    Provider wrapper = wrap(inner,
                            {.initialize =
                                 [](const void* params, void** state) {
                                     ++*static_cast<int*>(*state = const_cast<void*>(params));
                                     return kOk;
                                 },
                             .finalize =
                                 [](void* state) {
                                     ++*static_cast<int*>(state);
                                     return kOk;
                                 }},
                            &stage);
    inner.reset();
    EXPECT_NE(umfPoolCalloc(make_scalable_pool(wrapper.get()).get(), 1, 100), nullptr);
    EXPECT_EQ(stage, 1);
    wrapper.reset();
    EXPECT_EQ(stage, 2);
}

TEST(Wrapper, BadArgumentsAreRefused) {
    const Provider inner = make_os_provider();
    umf_memory_provider_handle_t made = nullptr;
    umf_memory_provider_ops_t ops{};
    EXPECT_EQ(umfxMemoryProviderWrap(nullptr, &ops, nullptr, &made), kArg);
    EXPECT_EQ(umfxMemoryProviderWrap(inner.get(), nullptr, nullptr, &made), kArg);
    ops.initialize = [](const void*, void**) { return kUser; };
    EXPECT_EQ(umfxMemoryProviderWrap(inner.get(), &ops, nullptr, &made), kUser);
    ops.version = UMF_MAKE_VERSION(9, 9);
    EXPECT_EQ(umfxMemoryProviderWrap(inner.get(), &ops, nullptr, &made), kUnsupported);

    const Provider wrapper = wrap(inner);
    const umfx_provider_traits_t traits{};
    EXPECT_EQ(umfxMemoryProviderSetTraits(inner.get(), &traits), kArg);
    EXPECT_EQ(umfxMemoryProviderSetTraits(wrapper.get(), nullptr), kArg);
    const Pool pool = make_scalable_pool(wrapper.get());
    EXPECT_EQ(umfxMemoryProviderSetTraits(wrapper.get(), &traits), kArg);
}

TEST(Wrapper, ADefaultBudgetCountsItsMemoryOnce) {
    if (ran_in_new_process(
            {.environment = {{"UMF_CONF", "umf.budget.all.limit=4MiB;"
                                          "umf.provider.default.os.budget.name=all"}}})) {
        return;
    }
    const Provider inner = make_os_provider();
    const Provider wrapper = wrap(inner);
    const Pool pool = make_scalable_pool(wrapper.get());
    EXPECT_NE(umfPoolMalloc(pool.get(), 4 * kMiB), nullptr);
    EXPECT_EQ(umfPoolMalloc(pool.get(), kMiB), nullptr);
}

TEST(Wrapper, ACapHoldsEvenIfTheProviderSaysYesToEveryPath) {
    const Provider inner = make_os_provider();
    const Provider agreeable =
        wrap(inner, {.ext_ctl = [](void*, umf_ctl_query_source_t, const char*, void*, size_t,
                                   umf_ctl_query_type_t, va_list) { return kOk; }});
    ASSERT_OK(set_limit(agreeable, kMiB));
    void* ptr = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(agreeable.get(), 2 * kMiB, 0, &ptr), kOom);
}

TEST(StatedTraits, FillAndCopyGiveADeviceCallocAndRealloc) {
    const Provider device = device_like_kind().make();
    EXPECT_EQ(traits_of(device).host_accessible, UMFX_TRAIT_UNKNOWN);
    EXPECT_EQ(umfPoolCalloc(make_scalable_pool(device.get()).get(), 1, 100), nullptr);
    struct Bytes {
        size_t filled = 0;
        size_t copied = 0;
    } bytes;
    umfx_provider_traits_t traits = {.host_accessible = UMFX_TRAIT_NO,
                                     .fill =
                                         [](void* context, void*, int value, size_t size) {
                                             static_cast<Bytes*>(context)->filled += size;
                                             return value == 0 ? kOk : kUser;
                                         },
                                     .copy =
                                         [](void* context, void*, const void*, size_t size) {
                                             static_cast<Bytes*>(context)->copied += size;
                                             return kOk;
                                         },
                                     .context = &bytes};
    ASSERT_OK(umfxMemoryProviderSetTraits(device.get(), &traits));
    const Provider wrapper = wrap(device);
    {
        const Pool pool = make_scalable_pool(wrapper.get());
        EXPECT_NE(umfxRealloc(umfPoolCalloc(pool.get(), 1, 128), 5000), nullptr);
        EXPECT_EQ(bytes.filled, 128U);
        EXPECT_EQ(bytes.copied, 128U);
    }
    traits = {.zeroed = UMFX_TRAIT_YES};
    ASSERT_OK(umfxMemoryProviderSetTraits(wrapper.get(), &traits));
    EXPECT_NE(umfPoolCalloc(make_scalable_pool(wrapper.get()).get(), 1, 4 * kMiB), nullptr);
    EXPECT_EQ(bytes.filled, 128U);
}

TEST(Hooks, ThePointerAloneFindsThePool) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 100);
    fill_pattern(block, 100, 1);
    block = umfxRealloc(block, 100000);
    EXPECT_EQ(pool_of(block), pool.get());
    EXPECT_TRUE(has_pattern(block, 100, 1));
    size_t size = 0;
    EXPECT_OK(umfxMallocUsableSize(block, &size));
    EXPECT_EQ(size, usable_size(pool, block));
    EXPECT_OK(umfxMallocUsableSize(nullptr, &size));
    EXPECT_EQ(size, 0U);
    EXPECT_EQ(umfxMallocUsableSize(&size, &size), kArg);
    EXPECT_EQ(umfxMallocUsableSize(block, nullptr), kArg);
    EXPECT_EQ(umfxRealloc(&size, 10), nullptr);
    EXPECT_EQ(umfxRealloc(nullptr, 10), nullptr);
    EXPECT_EQ(umfxRealloc(block, 0), nullptr);
    EXPECT_EQ(stats_of(pool).live_blocks, 0U);
}

TEST(Hooks, TheGoodSizeIsWhatARequestGets) {
    const Provider provider = make_os_provider();
    for (const Pool& pool :
         {make_scalable_pool(provider.get()), make_disjoint_pool(provider.get())}) {
        size_t good = 0;
        for (size_t size = 1; size < 2 * kMiB; size += 1 + size / 7) {
            ASSERT_OK(umfxPoolGoodSize(pool.get(), size, &good));
            for (const size_t request : {size, good}) {
                void* block = umfPoolMalloc(pool.get(), request);
                ASSERT_EQ(usable_size(pool, block), good) << size;
                ASSERT_OK(umfFree(block));
            }
        }
        EXPECT_OK(umfxPoolGoodSize(pool.get(), SIZE_MAX, &good));
        EXPECT_EQ(good, SIZE_MAX);
        EXPECT_EQ(umfxPoolGoodSize(nullptr, 1, &good), kArg);
    }
}

TEST(Hooks, ThePeakOfLiveBytesOutlastsTheBlocksUntilItIsReset) {
    const Provider provider = make_os_provider();
    for (const PoolKind& kind : core_pool_kinds()) {
        for (const size_t size : {size_t{1024}, 256 * kKiB}) {
            const Pool pool = kind.make(provider.get(), 0);
            std::vector<void*> blocks(8 * kMiB / size);
            for (size_t round = 0; round < 3; ++round) {
                std::ranges::generate(blocks, [&] { return umfPoolMalloc(pool.get(), size); });
                on_another_thread([&] { std::ranges::for_each(blocks, umfFree); });
            }
            EXPECT_GE(stats_of(pool).peak_live_bytes, 8 * kMiB) << kind.name;
            EXPECT_LE(stats_of(pool).peak_live_bytes, 8 * kMiB + 512 * kKiB) << kind.name;
            EXPECT_OK(umfCtlExec("umf.pool.by_handle.{}.stats.peak_live_bytes.reset", nullptr, 0,
                                 pool.get()));
            EXPECT_LE(stats_of(pool).peak_live_bytes, 512 * kKiB) << kind.name;
        }
    }
}

} // namespace
} // namespace umf::test
