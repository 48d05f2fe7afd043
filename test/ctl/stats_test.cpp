// Statistics, the walk over live blocks, and the report at exit.
#include "ctl/control.hpp"
#include "support/calls.hpp"
#include "support/fence.hpp"
#include "support/handle.hpp"
#include "support/recording_pool.hpp"
#include "support/threads.hpp"

#include <umf/ext/stats.h>

namespace umf::test {
namespace {

using Blocks = std::vector<std::pair<void*, size_t>>;

Blocks walk(const Pool& pool) {
    Blocks blocks;
    const auto visit = [](void* context, void* block, size_t size) {
        static_cast<Blocks*>(context)->emplace_back(block, size);
        return 0;
    };
    EXPECT_OK(umfxPoolForEachBlock(pool.get(), visit, &blocks));
    return blocks;
}

class Stats : public testing::TestWithParam<const umf_memory_pool_ops_t* (*)()> {
protected:
    ManualFence fence_;
    const Provider provider_ = make_shared_os_provider();
    const Pool pool_ = make_pool(GetParam()(), provider_.get());
};

TEST_P(Stats, CountSmallAndDirectBlocksTrackedOrNot) {
    for (const umf_pool_create_flags_t flags : {0U, 0U + UMF_POOL_CREATE_FLAG_DISABLE_TRACKING}) {
        const Provider provider = make_os_provider();
        const Pool pool = make_pool(GetParam()(), provider.get(), nullptr, flags);
        ASSERT_NE(umfPoolMalloc(pool.get(), 256), nullptr);
        EXPECT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 32 * kMiB)));
        umfPoolTrimMemory(pool.get(), 0);
        ASSERT_NE(umfPoolMalloc(pool.get(), 8 * kMiB), nullptr);
        const umfx_pool_stats_t stats = stats_of(pool);
        EXPECT_EQ(stats.live_blocks, 2U);
        EXPECT_EQ(stats.live_bytes, 8 * kMiB + 256);
        EXPECT_EQ(stats.reserved_bytes, get(provider, "stats.allocated_memory"));
        EXPECT_EQ(stats.peak_reserved_bytes, get(provider, "stats.peak_memory"));
        EXPECT_EQ(get(pool, "stats.live_bytes"), stats.live_bytes);
    }
}

TEST_P(Stats, TellCachedAndDeferredBlocksFromLiveOnes) {
    const IdleThread thread([&] { EXPECT_OK(umfFree(umfPoolMalloc(pool_.get(), 256))); });
    ASSERT_OK(fence_.guard(pool_.get(), umfPoolMalloc(pool_.get(), 1024)));
    const umfx_pool_stats_t stats = stats_of(pool_);
    EXPECT_EQ(stats.live_bytes, 0U);
    EXPECT_EQ(stats.deferred_blocks, 1U);
    EXPECT_EQ(stats.deferred_bytes, 1024U);
    EXPECT_EQ(stats.cached_bytes >= 256, GetParam() != umfProxyPoolOps);
    EXPECT_EQ(walk(pool_), Blocks{});
}

TEST_P(Stats, CountExportsAndImports) {
    const Pool importer = make_pool(umfProxyPoolOps(), provider_.get());
    void* block = umfPoolMalloc(pool_.get(), 4096);
    export_handle(block);
    void* opened = must_open(importer, export_handle(block));
    EXPECT_EQ(stats_of(pool_).exported_blocks, 1U);
    EXPECT_EQ(stats_of(pool_).exported_bytes, 4096U);
    EXPECT_EQ(stats_of(pool_).imported_blocks, 0U);
    EXPECT_EQ(stats_of(importer).imported_bytes, 4096U);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(stats_of(pool_).exported_blocks, 0U);
    EXPECT_EQ(stats_of(pool_).deferred_bytes, 4096U);
    EXPECT_OK(umfCloseIPCHandle(opened));
    EXPECT_EQ(stats_of(importer).imported_blocks, 0U);
}

TEST_P(Stats, TheWalkShowsEachLiveBlockAndMayFreeIt) {
    Blocks expected;
    for (size_t size = 64; size <= 4 * kMiB; size *= 4) {
        expected.emplace_back(umfPoolMalloc(pool_.get(), size), size);
        EXPECT_OK(umfFree(umfPoolMalloc(pool_.get(), size)));
    }
    std::sort(expected.begin(), expected.end());
    EXPECT_EQ(walk(pool_), expected);
    const auto free_one = [](void* /*context*/, void* block, size_t /*size*/) {
        EXPECT_OK(umfFree(block));
        return 1;
    };
    EXPECT_OK(umfxPoolForEachBlock(pool_.get(), free_one, nullptr));
    expected.erase(expected.begin());
    EXPECT_EQ(walk(pool_), expected);
}

TEST_P(Stats, CanBeReadWhileThreadsAllocateAndExport) {
    const BusyThreads threads(2, [&](size_t index) {
        void* block = umfPoolMalloc(pool_.get(), index == 0 ? 64 : 3 * kMiB);
        export_handle(block);
        EXPECT_OK(umfFree(block));
    });
    for (int round = 0; round < 200; ++round) {
        EXPECT_LE(stats_of(pool_).live_bytes, 4 * kMiB);
        walk(pool_);
    }
}

INSTANTIATE_TEST_SUITE_P(Builtin, Stats,
                         testing::Values(umfProxyPoolOps, umfDisjointPoolOps, umfScalablePoolOps));

TEST(CustomPoolStats, ComeFromItsRegions) {
    const Provider provider = make_os_provider();
    RecordingPool recording;
    const Pool pool = recording.create(provider.get());
    void* block = umfPoolMalloc(pool.get(), kMiB);
    EXPECT_OK(umfFree(umfPoolMalloc(pool.get(), kMiB)));
    EXPECT_EQ(stats_of(pool).live_blocks, 1U);
    EXPECT_EQ(stats_of(pool).reserved_bytes, kMiB);
    EXPECT_EQ(stats_of(pool).peak_reserved_bytes, 2 * kMiB);
    EXPECT_EQ(umfxPoolForEachBlock(
                  pool.get(), [](void*, void*, size_t) { return 0; }, nullptr),
              kUnsupported);
    EXPECT_OK(umfFree(block));
}

TEST(AllPools, AreShownOldestFirst) {
    const Provider provider = make_os_provider();
    const Pool first = make_scalable_pool(provider.get());
    const Pool second = make_disjoint_pool(provider.get());
    ASSERT_NE(umfPoolMalloc(second.get(), 128), nullptr);
    Blocks seen;
    const auto visit = [](void* context, umf_memory_pool_handle_t pool,
                          const umfx_pool_stats_t* stats) {
        static_cast<Blocks*>(context)->emplace_back(pool, stats->live_bytes);
        return 0;
    };
    EXPECT_OK(umfxForEachPool(visit, &seen));
    EXPECT_EQ(seen, (Blocks{{first.get(), 0}, {second.get(), 128}}));
}

TEST(AllPools, LeaveOutOneThatWasAbandonedWithItsProvider) {
    Provider provider = make_os_provider();
    const Provider other = make_os_provider();
    const Pool kept = make_named_pool(other, "twin");
    ASSERT_NE(make_named_pool(provider, "twin").release(), nullptr);
    EXPECT_EQ(get("umf.pool.by_name.twin.count"), 2U);
    provider.reset();
    EXPECT_EQ(get("umf.pool.by_name.twin.count"), 1U);
}

std::string report_of(const std::string& child_role, const char* setting) {
    const auto child = start_current_test(
        child_role, {.environment = {{"UMF_REPORT_LEAKS", setting}}, .capture_errors = true});
    std::string report;
    while (const auto line = child->channel().read_line()) {
        report += line->starts_with("umf[") ? line->substr(line->find(' ') + 1) + "\n" : "";
    }
    EXPECT_EQ(child->wait(), 0);
    return report;
}

TEST(LeakReport, NamesWhatWasNeverFreed) {
    if (role() == "leaky") {
        Provider provider = make_os_provider();
        umf_memory_pool_handle_t pool = make_named_pool(provider, "odd\nname").release();
        EXPECT_OK(umfFree(umfPoolMalloc(pool, 256)));
        for (size_t count = 0; count < 12; ++count) {
            ASSERT_NE(umfPoolMalloc(pool, count == 5 ? 4 * kMiB : 128), nullptr);
        }
        void* block = nullptr;
        EXPECT_OK(umfMemoryProviderAlloc(provider.release(), 5000, 0, &block));
    }
    if (role() == "tidy") {
        static std::array<char, kMiB> buffer;
        umf_memory_provider_handle_t provider =
            make_fixed_provider(buffer.data(), buffer.size()).release();
        void* block = nullptr;
        ASSERT_OK(umfMemoryProviderAlloc(provider, 5000, 0, &block));
        EXPECT_OK(umfMemoryProviderFree(provider, block, 0));
    }
    if (!role().empty()) {
        return;
    }
    const std::string report = report_of("leaky", "1");
    EXPECT_TRUE(report.starts_with("pool \"odd\\x0aname\": 12 blocks never freed, 4195712 bytes\n"
                                   "    4194304 bytes at "))
        << report;
    EXPECT_TRUE(report.ends_with(
        "    and 2 more\nprovider \"OS\": 5000 bytes outside its pools never freed\n"))
        << report;
    EXPECT_EQ(report_of("leaky", "0"), "");
    EXPECT_EQ(report_of("tidy", "1"), "no leaks\n");
}

} // namespace
} // namespace umf::test
