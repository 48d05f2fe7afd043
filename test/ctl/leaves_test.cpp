// The leaves of the logger and of the built-in providers and pools.
#include "ctl/control.hpp"

#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

using Logger = FreshLibrary;

TEST_F(Logger, LeavesAreTyped) {
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 3);
    EXPECT_OK(set("umf.logger.level", 1));
    EXPECT_EQ(set("umf.logger.level", 5), kArg);
    EXPECT_EQ(set("umf.logger.level", -1), kArg);
    EXPECT_EQ(set("umf.logger.level", char{0}), kArg);
    EXPECT_EQ(get<int>("umf.logger.level"), 1);
    EXPECT_OK(set("umf.logger.pid", char{7}));
    std::array<char, 2> bytes = {9, 9};
    EXPECT_OK(umfCtlGet("umf.logger.pid", bytes.data(), bytes.size()));
    EXPECT_EQ(bytes, (std::array<char, 2>{1, 9}));
    EXPECT_FALSE(get<bool>("umf.logger.timestamp"));
}

TEST_F(Logger, OutputGoesToTheNamedFile) {
    EXPECT_EQ(get_text("umf.logger.output"), "disabled");
    EXPECT_EQ((try_get<std::array<char, 8>>("umf.logger.output")), kArg);
    const auto path = std::filesystem::temp_directory_path() / unique_name();
    EXPECT_EQ(set_text("umf.logger.output", (path / "no" / "folder").string()), kArg);
    ASSERT_OK(set_text("umf.logger.output", path.string()));
    EXPECT_EQ(get_text("umf.logger.output"), path.string());
    EXPECT_EQ(try_get("umf.bad\nline"), kPath);
    restart_library();
    std::string line;
    std::getline(std::ifstream(path), line);
    EXPECT_EQ(line, "[ERROR UMF] umfCtlGet: umf.bad\\x0aline: invalid control path");
    std::filesystem::remove(path);
}

TEST(ProviderLeaves, CountRequestedBytes) {
    for (const Provider& provider : std::array{make_os_provider(), make_fixed_provider(kMiB)}) {
        void* first = nullptr;
        void* second = nullptr;
        ASSERT_OK(umfMemoryProviderAlloc(provider.get(), 100, 0, &first));
        ASSERT_OK(umfMemoryProviderAlloc(provider.get(), 5000, 0, &second));
        EXPECT_OK(umfMemoryProviderFree(provider.get(), second, 5000));
        EXPECT_EQ(get(provider, "stats.allocated_memory"), 100U);
        EXPECT_EQ(get(provider, "stats.peak_memory"), 5100U);
        const std::string root = "umf.provider.by_handle.{}.stats.";
        EXPECT_EQ(try_get(root + "peak_memory.reset", provider.get()), kArg);
        EXPECT_EQ(try_get<int>(root + "peak_memory", provider.get()), kArg);
        EXPECT_EQ(set(root + "peak_memory", size_t{0}, provider.get()), kArg);
        EXPECT_OK(umfCtlExec((root + "peak_memory.reset").c_str(), nullptr, 0, provider.get()));
        EXPECT_EQ(get(provider, "stats.peak_memory"), 100U);
        EXPECT_OK(umfMemoryProviderFree(provider.get(), first, 100));
    }
}

TEST(ProviderLeaves, ShowWhetherTheOsProviderShares) {
    EXPECT_EQ(get<int>(make_os_provider(), "params.ipc_enabled"), 0);
    EXPECT_EQ(get<int>(make_shared_os_provider(), "params.ipc_enabled"), 1);
}

class DisjointLeaves : public testing::Test {
protected:
    Pool make(int trace) {
        return make_disjoint_pool(provider_.get(), {.min_bucket_size = 64, .trace = trace});
    }

    template <class T = size_t>
    static umf_result_t answer(const Pool& pool, const std::string& leaf) {
        return try_get<T>("umf.pool.by_handle.{}." + leaf, pool.get());
    }

    const Provider provider_ = make_os_provider();
};

TEST_F(DisjointLeaves, ParametersAreFixedOnALivePool) {
    const Pool pool = make(1);
    EXPECT_EQ(get(pool, "params.capacity"), 4U);
    EXPECT_EQ(get(pool, "params.max_poolable_size"), 2 * kMiB);
    EXPECT_EQ(get<int>(pool, "params.pool_trace"), 1);
    EXPECT_EQ(answer(pool, "params.pool_trace"), kArg);
    EXPECT_EQ(set("umf.pool.by_handle.{}.params.capacity", size_t{9}, pool.get()), kUnsupported);
}

TEST_F(DisjointLeaves, MemoryLeavesOutDirectBlocks) {
    const Pool pool = make(0);
    void* small = umfPoolMalloc(pool.get(), 100);
    ASSERT_NE(umfPoolMalloc(pool.get(), 4 * kMiB), nullptr);
    EXPECT_EQ(get(pool, "stats.used_memory"), 128U);
    EXPECT_EQ(get(pool, "stats.reserved_memory"), 64 * kKiB);
    EXPECT_EQ(get(pool, "stats.alloc_count"), 2U);
    EXPECT_OK(umfFree(small));
    EXPECT_EQ(get(pool, "stats.used_memory"), 0U);
}

TEST_F(DisjointLeaves, BucketsNeedAnIndex) {
    const Pool pool = make(0);
    EXPECT_EQ(get(pool, "buckets.count"), 50U);
    EXPECT_EQ(get(pool, "buckets.2.size"), 192U);
    EXPECT_EQ(get(pool, "buckets.010.size"), get(pool, "buckets.{}.size", size_t{8}));
    EXPECT_EQ(get(pool, "buckets.49.size"), 2 * kGiB);
    for (const char* leaf : {"buckets.size", "buckets.50.size", "buckets.0.count",
                             "buckets.stats.alloc_num", "buckets.99999999999999999999999.size"}) {
        EXPECT_EQ(answer(pool, leaf), kArg) << leaf;
    }
    EXPECT_EQ(answer(pool, "buckets.0.colour"), kPath);
    EXPECT_EQ(answer(pool, "buckets.0.stats.alloc_num"), kUnsupported);
    EXPECT_EQ(answer(pool, "stats.curr_slabs_in_use"), kUnsupported);
}

TEST_F(DisjointLeaves, CountersFollowTheTraceLevel) {
    for (const int trace : {1, 2}) {
        const Pool pool = make(trace);
        ASSERT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
        ASSERT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
        EXPECT_OK(umfFree(umfPoolMalloc(pool.get(), 128)));
        EXPECT_EQ(get(pool, "stats.curr_slabs_in_use"), 1U);
        EXPECT_EQ(get(pool, "stats.max_slabs_in_use"), 2U);
        EXPECT_EQ(get(pool, "buckets.1.stats.curr_slabs_in_pool"), 1U);
        EXPECT_EQ(get(pool, "buckets.0.stats.max_slabs_in_pool"), 0U);
        EXPECT_EQ(get(pool, "stats.alloc_num"), trace == 2 ? 3U : 0U);
        EXPECT_EQ(get(pool, "stats.alloc_pool_num"), trace == 2 ? 1U : 0U);
        EXPECT_EQ(get(pool, "buckets.1.stats.free_num"), trace == 2 ? 1U : 0U);
    }
}

TEST(PoolLeaves, EveryBuiltinPoolShowsItsMemory) {
    const Provider provider = make_os_provider();
    for (const auto* ops : {umfProxyPoolOps(), umfDisjointPoolOps(), umfScalablePoolOps()}) {
        const Pool pool = make_pool(ops, provider.get());
        void* block = umfPoolMalloc(pool.get(), 1024);
        EXPECT_EQ(get(pool, "stats.used_memory"), 1024U);
        EXPECT_EQ(get(pool, "stats.reserved_memory"), get(provider, "stats.allocated_memory"));
        EXPECT_OK(umfFree(block));
        umfPoolTrimMemory(pool.get(), 0);
        EXPECT_EQ(get(pool, "stats.reserved_memory"), 0U);
    }
}

} // namespace
} // namespace umf::test
