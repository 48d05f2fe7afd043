// The C++ interface's options, budgets, observers, deferred frees and spans.
#include <umf/ext/umf.hpp>

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <span>

namespace umf::test {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

std::string name_of(const umfx::provider& provider) {
    const char* name = nullptr;
    umfx::check(umfMemoryProviderGetName(provider.get(), &name));
    return name;
}

TEST(CppOptions, ReachEachHostProvider) {
    const umfx::provider os(umfx::os_options{.visibility = UMF_MEM_MAP_SHARED, .name = "mine"});
    EXPECT_EQ(name_of(os), "mine");
    const umfx::pool shared(os);
    EXPECT_TRUE(umfx::ipc_export(umfx::block(shared, 64).get()));

    const umfx::block arena(shared, 4 * kMebibyte, 1 << 16);
    const umfx::pool fixed(umfx::provider(umfx::fixed_options{arena.get(), arena.size()}),
                           umfx::proxy_options{});
    EXPECT_EQ(umfx::block(fixed, 4 * kMebibyte).get(), arena.get());

    const std::string path = "cpp-options-" + std::to_string(std::random_device()());
    {
        const umfx::pool file(umfx::provider(umfx::file_options{path, UMF_MEM_MAP_SHARED}));
        const umfx::block block(file, kMebibyte);
        EXPECT_GE(std::filesystem::file_size(path), kMebibyte);
    }
    std::filesystem::remove(path);

    EXPECT_THROW(umfx::provider(umfx::devdax_options{path, 2 * kMebibyte}), std::system_error);
    EXPECT_THROW(umfx::provider(umfx::level_zero_options{}), std::system_error);
    EXPECT_THROW(umfx::provider(umfx::os_options{.numa_mode = UMF_NUMA_MODE_BIND}),
                 std::system_error);
}

TEST(CppOptions, ReachEachPool) {
    const umfx::provider os = umfx::provider::os();
    const umfx::pool scalable(os, umfx::scalable_options{.granularity = 32 * kMebibyte});
    const umfx::block any(scalable, 8);
    EXPECT_GE(umfx::stats(scalable).reserved_bytes, 32 * kMebibyte);

    const umfx::shared_limits limits(kMebibyte);
    const umfx::pool disjoint(
        os, umfx::disjoint_options{.min_bucket_size = 512, .limits = limits.get(), .name = "cut"});
    const umfx::block small(disjoint, 8);
    EXPECT_EQ(disjoint.name(), "cut");
    const auto listed = umfx::live_blocks(disjoint);
    ASSERT_EQ(listed.size(), 1U);
    EXPECT_EQ(listed[0].data(), small.data());
    EXPECT_EQ(listed[0].size(), 512U);
    EXPECT_TRUE(disjoint.contains(small.get()));
    EXPECT_FALSE(scalable.contains(small.get()));

    const umfx::pool adoption(os, umfx::adoption_options{});
    std::vector<char> foreign(kMebibyte);
    EXPECT_TRUE(adoption.contains(umfx::adopt(adoption, foreign.data(), foreign.size()).get()));
    EXPECT_EQ(umfx::stats(adoption).live_blocks, 0U);
}

TEST(CppOptions, ReachJemalloc) {
    umfx::pool pool;
    try {
        pool = umfx::pool(umfx::provider::os(), umfx::jemalloc_options{.arenas = 1, .name = "je"});
    } catch (const std::system_error& error) {
        GTEST_SKIP() << error.what();
    }
    EXPECT_EQ(pool.name(), "je");
}

TEST(CppTiers, OwnTheirPoolsAndMoveBlocks) {
    std::vector<umfx::pool> tiers;
    tiers.emplace_back(umfx::provider::os());
    tiers.emplace_back(umfx::provider::os());
    EXPECT_THROW(umfx::tiered_pool(std::move(tiers), {.weights = {1}}), std::system_error);
    // NOLINTNEXTLINE(bugprone-use-after-move): a failure takes nothing.
    const umfx::tiered_pool pool(std::move(tiers), {.max_block_sizes = {64, 0}});
    umfx::block block(pool, 100);
    block.data()[99] = 'x';
    EXPECT_EQ(pool.tier_of(block.get()), 1U);
    pool.move_to(block, 0);
    EXPECT_EQ(pool.tier_of(block.get()), 0U);
    EXPECT_EQ(block.data()[block.size() - 1], 'x');
}

TEST(CppBudget, CallsBackWhileTheCallbackLives) {
    const umfx::budget cap(4 * kMebibyte);
    const umfx::provider os = umfx::provider::os();
    cap.cover(os);
    const umfx::pool pool(os, umfx::proxy_options{});
    umfx::block cached(pool, 3 * kMebibyte);
    {
        const umfx::budget_callback evict(cap, [&](size_t /*missing*/) { return !cached.reset(); });
        const umfx::block needed(pool, 2 * kMebibyte);
        EXPECT_FALSE(cached);
        EXPECT_EQ(cap.stats().used, 2 * kMebibyte);
    }
    cached = umfx::block(pool, 3 * kMebibyte);
    EXPECT_THROW(umfx::block(pool, 2 * kMebibyte), std::bad_alloc);
    const umfx::budget_callback throws(cap, [](size_t) -> bool { throw std::exception(); });
    EXPECT_THROW(umfx::block(pool, 2 * kMebibyte), std::bad_alloc);
    cap.set_limit(8 * kMebibyte);
    EXPECT_TRUE(umfx::block(pool, 2 * kMebibyte));
    EXPECT_THROW(umfx::budget::find("none"), std::system_error);
}

std::string why_not(const umfx::pool& pool, size_t size, size_t alignment) try {
    return umfx::block(pool, size, alignment) ? "allocated" : "empty";
} catch (const std::bad_alloc& error) {
    return error.what();
}

TEST(CppBudget, CoversAPoolAndIsNamedAsTheCause) {
    const umfx::pool pool(umfx::provider::os());
    const umfx::budget cap(4 * kMebibyte);
    cap.cover(pool);
    EXPECT_EQ(why_not(pool, kMebibyte, 8), "allocated");
    EXPECT_NE(why_not(pool, 8 * kMebibyte, 8).find("budget"), std::string::npos);
    EXPECT_NE(why_not(pool, 8, 3).find("alignment"), std::string::npos);
}

TEST(CppObserver, LosesWhatItGainedAndRefusesByThrowing) {
    const umfx::pool pool(umfx::provider::os(), umfx::proxy_options{});
    const umfx::block earlier(pool, kMebibyte);
    size_t registered = 0;
    {
        const auto gained = [&](void* /*base*/, size_t size) {
            registered += size <= kMebibyte ? size : throw std::length_error("too long");
        };
        const umfx::observer observer(pool, gained,
                                      [&](void*, size_t size) { registered -= size; });
        const umfx::block later(pool, kMebibyte);
        EXPECT_THROW(umfx::block(pool, 2 * kMebibyte), std::bad_alloc);
        EXPECT_EQ(registered, 2 * kMebibyte);
    }
    EXPECT_EQ(registered, 0U);
}

TEST(CppDeferred, KeepsTheQueryUntilTheWorkEnds) {
    const umfx::pool pool(umfx::provider::os());
    const auto ended = std::make_shared<bool>(false);
    umfx::block block(pool, 64);
    const auto query = [ended] { return *ended; };
    const umfx::pool other(umfx::provider::os());
    EXPECT_THROW(umfx::free_when(other, std::move(block), query), std::system_error);
    umfx::free_when(pool, std::move(block), query); // NOLINT(bugprone-use-after-move)
    EXPECT_EQ(umfx::collect(pool), 1U);
    EXPECT_EQ(ended.use_count(), 3);
    *ended = true;
    EXPECT_EQ(umfx::collect(pool), 0U);
    EXPECT_EQ(ended.use_count(), 2);

    umfx::free_when(pool, umfx::block(pool, 64), []() -> bool { throw std::exception(); });
    EXPECT_THROW(umfx::collect(pool), std::system_error);
    EXPECT_EQ(umfx::stats(pool).live_blocks, 0U);
}

TEST(CppSpan, TypesAnOpenedBlock) {
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    const umfx::block block(pool, 27);
    const std::span<double> written = umfx::as_span<double>(block);
    ASSERT_EQ(written.size(), 3U);
    written[2] = 0.5;

    const umfx::ipc_export handle(block.get());
    const umfx::ipc_import opened(handle.data(), handle.size());
    EXPECT_EQ(umfx::as_span<const double>(opened)[2], 0.5);
    const umfx::ipc_import through_pool(pool, handle.data(), handle.size());
    ASSERT_EQ(through_pool.size(), opened.size());
    EXPECT_EQ(umfx::as_span<const double>(through_pool)[2], 0.5);

    const umfx::ipc_export odd_handle(block.data() + 1);
    const umfx::ipc_import odd(odd_handle.data(), odd_handle.size());
    EXPECT_THROW(umfx::as_span<double>(odd), std::system_error);
    const umfx::block none;
    EXPECT_TRUE(umfx::as_span<int>(none).empty());
}

} // namespace
} // namespace umf::test
