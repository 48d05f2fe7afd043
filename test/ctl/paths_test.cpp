// The grammar of paths, lookup by name and handle, defaults, and clients' own leaves.
#include "ctl/control.hpp"
#include "support/recording_pool.hpp"
#include "support/threads.hpp"

#include <cstdarg>

namespace umf::test {
namespace {

using Paths = FreshLibrary;
using Defaults = FreshLibrary;

struct Heard {
    umf_ctl_query_source_t source;
    std::string path;
    std::string bytes;
    umf_ctl_query_type_t kind;
    bool operator==(const Heard&) const = default;
};

// The OS provider under the name "spy", with a control member of its own.
struct Spy {
    static inline std::vector<Heard> heard;
    static inline size_t index = 0;
    static inline umf_result_t answer = kOk;

    static Provider create() {
        heard.clear();
        umf_memory_provider_ops_t ops = *umfOsMemoryProviderOps();
        ops.get_name = [](void* /*state*/, const char** name) {
            *name = "spy";
            return kOk;
        };
        ops.ext_ctl = [](void* /*state*/, umf_ctl_query_source_t source, const char* path,
                         void* argument, size_t size, umf_ctl_query_type_t kind, va_list rest) {
            heard.push_back({source, path,
                             size != 0 ? std::string(static_cast<char*>(argument), size) : "",
                             kind});
            if (heard.back().path.find("{}") != std::string::npos) {
                index = va_arg(rest, size_t);
            }
            return heard.back().path == "post_initialize" ? kOk : answer;
        };
        return make_provider(&ops, make_os_params().get());
    }
};

TEST_F(Paths, ArgumentsAreCheckedBeforeThePath) {
    int value = 0;
    EXPECT_EQ(umfCtlGet(nullptr, &value, sizeof value), kArg);
    EXPECT_EQ(umfCtlGet("none", nullptr, sizeof value), kArg);
    EXPECT_EQ(umfCtlGet("none", nullptr, 0), kArg);
    EXPECT_EQ(umfCtlSet("none", &value, 0), kArg);
    EXPECT_EQ(umfCtlExec("none", &value, 0), kArg);
    EXPECT_EQ(umfCtlExec("none", nullptr, 1), kArg);
    EXPECT_EQ(umfCtlExec("none", nullptr, 0), kPath);
    EXPECT_EQ(umfCtlExec("umf.logger.level", nullptr, 0), kArg);
}

TEST_F(Paths, UnknownAndIncompletePathsAreNamed) {
    for (const char* path :
         {"", ".", "umf", "umf.logger", "UMF.logger.level", "umf.logger.level.x", "umf.pool",
          "umf.pool.by_name", "umf.pool.by_name.x", "umf.pool.default", "umf.budget.x",
          "umf.pool.by_handle.1.stats.alloc_count", "umf.provider.by_handle"}) {
        EXPECT_EQ(try_get(path), kPath) << path;
        EXPECT_EQ(umfxLastErrorText(), path + std::string(": invalid control path"));
    }
}

TEST_F(Paths, EmptyComponentsAreSkippedAndPlaceholdersFilled) {
    EXPECT_EQ(get<int>(".umf..logger.level."), 3);
    EXPECT_EQ(get<int>("{}.{}.{}", "umf", "logger", "level", "surplus"), 3);
    EXPECT_EQ(try_get<int>("umf.{}", "logger.level"), kPath);
    EXPECT_EQ(try_get<int>("umf.{}.level", nullptr), kPath);
    EXPECT_EQ(try_get("umf.pool.by_handle.{}.stats.alloc_count", nullptr), kArg);
}

TEST_F(Paths, AClientGetsTheRestVerbatimAndItsAnswerCounts) {
    const Provider provider = Spy::create();
    Spy::answer = kUser;
    EXPECT_EQ(set("umf.{}.by_handle.{}.a.{}..b", 'x', "provider", provider.get(), size_t{42}),
              kUser);
    EXPECT_EQ(Spy::heard.back(), (Heard{CTL_QUERY_PROGRAMMATIC, "a.{}..b", "x", CTL_QUERY_WRITE}));
    EXPECT_EQ(Spy::index, 42U);
    Spy::answer = kPath;
    EXPECT_EQ(try_get("umf.provider.by_name.spy.0.{}.limit", size_t{7}), kPath);
    EXPECT_EQ(Spy::index, 7U);
}

TEST_F(Paths, TheLibraryCountsACustomPoolsAllocations) {
    const Provider provider = make_os_provider();
    RecordingPool recording;
    const Pool pool = recording.create(provider.get());
    void* block = umfPoolMalloc(pool.get(), 10);
    EXPECT_EQ(get(pool, "stats.alloc_count"), 1U);
    EXPECT_EQ(recording.count(Op::kCtl), 0U);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(get(pool, "stats.alloc_count"), 0U);
    try_get("umf.pool.by_handle.{}.stats.{}", pool.get(), size_t{3});
    EXPECT_EQ(recording.ctl_path, "stats.{}");
}

TEST_F(Paths, NamesCountInCreationOrder) {
    const Provider provider = make_os_provider();
    Pool first = make_named_pool(provider, "twin");
    const Pool second = make_named_pool(provider, "twin");
    ASSERT_NE(umfPoolMalloc(second.get(), 8), nullptr);
    EXPECT_EQ(get("umf.pool.by_name.twin.count"), 2U);
    EXPECT_EQ(get("umf.pool.by_name.nobody.count"), 0U);
    EXPECT_EQ(get("umf.pool.by_name.twin.0.stats.alloc_count"), 0U);
    EXPECT_EQ(get("umf.pool.by_name.twin.0x1.stats.alloc_count"), 1U);
    EXPECT_EQ(get("umf.pool.by_name.{}.{}.stats.{}", "twin", size_t{1}, "alloc_count"), 1U);
    for (const char* rest : {"twin.stats.alloc_count", "twin.2.stats.alloc_count", "twin.0.count",
                             "nobody.stats.alloc_count"}) {
        EXPECT_EQ(try_get(std::string("umf.pool.by_name.") + rest), kArg) << rest;
    }
    EXPECT_EQ(set("umf.pool.by_name.twin.count", size_t{1}), kArg);
    first.reset();
    EXPECT_EQ(get("umf.pool.by_name.twin.stats.alloc_count"), 1U);
}

TEST_F(Paths, OnlyPlainNamesAreFound) {
    const Provider provider = make_os_provider();
    const Pool pool = make_named_pool(provider, "two words");
    EXPECT_EQ(try_get("umf.pool.by_name.{}.stats.alloc_count", "two words"), kArg);
}

TEST_F(Paths, AWriteWithNoIndexVisitsAllDespiteAFailure) {
    const Provider first = Spy::create();
    const Provider second = Spy::create();
    Spy::heard.clear();
    Spy::answer = kUser;
    EXPECT_EQ(set("umf.provider.by_name.spy.a.{}", 1, size_t{9}), kUser);
    EXPECT_EQ(Spy::heard.size(), 2U);
    EXPECT_EQ(Spy::index, 9U);
}

TEST_F(Paths, LookupsSurviveConcurrentDestruction) {
    const Provider provider = make_os_provider();
    const BusyThreads readers(2, [](size_t /*index*/) {
        const umf_result_t result = try_get("umf.pool.by_name.brief.0.stats.used_memory");
        EXPECT_TRUE(result == kOk || result == kArg);
    });
    for (int round = 0; round < 200; ++round) {
        EXPECT_NE(umfPoolMalloc(make_named_pool(provider, "brief").get(), 8), nullptr);
    }
}

TEST_F(Defaults, HoldExactlyTheBytesGiven) {
    EXPECT_EQ(try_get("umf.pool.default.a.b"), kPath);
    EXPECT_OK(set("umf.pool.default.a.b", std::array{'h', 'i'}));
    std::string buffer = "....";
    EXPECT_OK(umfCtlGet("umf.pool.default.a.b", buffer.data(), buffer.size()));
    EXPECT_EQ(buffer, "hi..");
    EXPECT_EQ(try_get<char>("umf.pool.default.a.b"), kArg);
    EXPECT_EQ(try_get("umf.provider.default.a.b"), kPath);
    EXPECT_OK(umfCtlExec("umf.pool.default.other", nullptr, 0));
    EXPECT_EQ(set("umf.pool.default.{}.b", 1, "a"), kUnsupported);
    restart_library();
    EXPECT_EQ(try_get("umf.pool.default.a.b"), kPath);
}

TEST_F(Defaults, ArriveInStoreOrderBeforePostInitialize) {
    EXPECT_OK(set("umf.provider.default.spy.first", 'a'));
    EXPECT_OK(set("umf.provider.default.spyglass.other", 'b'));
    EXPECT_OK(set("umf.provider.default.OS.other", 'b'));
    EXPECT_OK(set("umf.provider.default.spy.second.leaf", 'c'));
    EXPECT_OK(set("umf.provider.default.spy.first", 'd'));
    Spy::answer = kUser;
    EXPECT_NE(Spy::create(), nullptr);
    const std::vector<Heard> expected = {
        {CTL_QUERY_PROGRAMMATIC, "first", "d", CTL_QUERY_WRITE},
        {CTL_QUERY_PROGRAMMATIC, "second.leaf", "c", CTL_QUERY_WRITE},
        {CTL_QUERY_PROGRAMMATIC, "post_initialize", "", CTL_QUERY_RUNNABLE}};
    EXPECT_EQ(Spy::heard, expected);
}

TEST_F(Defaults, FromTheEnvironmentArriveAsWholeText) {
    if (ran_in_new_process({.environment = {{"UMF_CONF", "umf.provider.default.spy.a= 1, 2"}}})) {
        return;
    }
    Spy::answer = kOk;
    Spy::create();
    EXPECT_EQ(Spy::heard.front(),
              (Heard{CTL_QUERY_CONFIG_INPUT, "a", std::string("1, 2") + '\0', CTL_QUERY_WRITE}));
}

TEST_F(Defaults, OverrideTheParametersOfLaterPoolsOfThatName) {
    const Provider provider = make_os_provider();
    const Pool earlier = make_disjoint_pool(provider.get());
    EXPECT_OK(set("umf.pool.default.disjoint.params.slab_min_size", 256 * kKiB));
    EXPECT_OK(set("umf.pool.default.disjoint.params.min_bucket_size", size_t{48}));
    EXPECT_OK(set("umf.pool.default.disjoint.params.pool_trace", 2));
    const Pool pool =
        make_disjoint_pool(provider.get(), {.slab_min_size = 4 * kKiB, .min_bucket_size = 16});
    ASSERT_NE(umfPoolMalloc(pool.get(), 1), nullptr);
    EXPECT_EQ(get(pool, "stats.reserved_memory"), 256 * kKiB);
    EXPECT_EQ(get(pool, "params.min_bucket_size"), 16U);
    EXPECT_EQ(get(pool, "stats.alloc_num"), 1U);
    EXPECT_EQ(get(earlier, "params.slab_min_size"), 64 * kKiB);
    EXPECT_EQ(get(make_named_pool(provider, "renamed"), "params.slab_min_size"), 64 * kKiB);
}

} // namespace
} // namespace umf::test
