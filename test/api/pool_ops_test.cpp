#include "short_table.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

using Table = umf_memory_pool_ops_t;
using Ops = std::vector<Op>;

class PoolOps : public testing::Test {
protected:
    umf_result_t try_create(const Table& table, umf_pool_create_flags_t flags = 0) {
        umf_memory_pool_handle_t pool = nullptr;
        const umf_result_t result = umfPoolCreate(&table, provider_.get(), &record_, flags, &pool);
        EXPECT_EQ(Pool(pool) != nullptr, result == kOk);
        return result;
    }

    RecordingProvider provider_record_;
    Provider provider_ = provider_record_.create();
    RecordingPool record_;
};

TEST_F(PoolOps, CreationMakesThreeCallbacksAndDestroyOne) {
    EXPECT_OK(try_create(RecordingPool::ops()));
    EXPECT_EQ(record_.take_ops(), (Ops{Op::kInitialize, Op::kName, Op::kCtl, Op::kFinalize}));
    EXPECT_EQ(record_.ctl_path, "post_initialize");
    EXPECT_EQ(provider_record_.count(Op::kFinalize), 0U);
}

TEST_F(PoolOps, AFailedCreationKeepsTheProvider) {
    const std::vector<std::pair<Op, Ops>> cases = {
        {Op::kInitialize, {Op::kInitialize}},
        {Op::kName, {Op::kInitialize, Op::kName, Op::kFinalize}},
        {Op::kCtl, {Op::kInitialize, Op::kName, Op::kCtl}}};
    for (const auto& [failing, expected] : cases) {
        record_.fail(failing, kUser, 1);
        EXPECT_EQ(try_create(RecordingPool::ops(), UMF_POOL_CREATE_FLAG_OWN_PROVIDER), kUser);
        EXPECT_EQ(record_.take_ops(), expected);
    }
    EXPECT_EQ(provider_record_.count(Op::kFinalize), 0U);
    record_.fail(Op::kCtl, kPath);
    EXPECT_OK(try_create(RecordingPool::ops()));
}

TEST_F(PoolOps, DestroyRunsEveryStepAndGivesTheFirstFailure) {
    provider_record_.fail(Op::kFinalize, kSpecific, 2);
    for (const umf_result_t from_pool : {kUser, kOk}) {
        auto* owned = provider_record_.create().release();
        auto* pool = record_.create(owned, UMF_POOL_CREATE_FLAG_OWN_PROVIDER).release();
        record_.fail(Op::kFinalize, from_pool, 1);
        EXPECT_EQ(umfPoolDestroy(pool), from_pool != kOk ? from_pool : kSpecific);
        EXPECT_EQ(provider_record_.count(Op::kFinalize), 1U);
    }
}

TEST_F(PoolOps, BadArgumentsAreRefused) {
    const Table table = RecordingPool::ops();
    const Pool pool = record_.create(provider_.get());
    umf_memory_pool_handle_t created = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    size_t size = 0;
    void* tag = nullptr;
    const char* name = nullptr;
    const std::vector<umf_result_t> results = {
        umfPoolCreate(nullptr, provider_.get(), &record_, 0, &created),
        umfPoolCreate(&table, nullptr, &record_, 0, &created),
        umfPoolCreate(&table, provider_.get(), &record_, 0, nullptr),
        try_create(table, 4),
        try_create(table, 0x80000001),
        umfPoolDestroy(nullptr),
        umfPoolFree(nullptr, &size),
        umfPoolMallocUsableSize(nullptr, &size, &size),
        umfPoolGetLastAllocationError(nullptr),
        umfPoolTrimMemory(nullptr, 0),
        umfPoolGetName(nullptr, &name),
        umfPoolGetName(pool.get(), nullptr),
        umfPoolGetMemoryProvider(nullptr, &provider),
        umfPoolGetMemoryProvider(pool.get(), nullptr),
        umfPoolGetTag(nullptr, &tag),
        umfPoolGetTag(pool.get(), nullptr),
        umfPoolSetTag(nullptr, &size, &tag),
        umfPoolByPtr(nullptr, &created),
        umfPoolByPtr(&size, nullptr),
        umfFree(nullptr)};
    EXPECT_EQ(results, std::vector<umf_result_t>(results.size(), kArg));
    EXPECT_EQ(umfPoolMalloc(nullptr, 1), nullptr);
    EXPECT_EQ(umfPoolCalloc(nullptr, 1, 1), nullptr);
    EXPECT_EQ(umfPoolRealloc(nullptr, nullptr, 1), nullptr);
    EXPECT_EQ(umfPoolAlignedMalloc(nullptr, 1, 8), nullptr);
    EXPECT_EQ(record_.take_ops(), Ops{});
}

TEST_F(PoolOps, OlderTablesHaveNoTrimAndNewerOnesAreUnsupported) {
    for (const uint32_t version : {0x10000U, 0x0000BU, 0U}) {
        const Table table = short_table(RecordingPool::ops(), version, 96);
        const Pool pool = make_pool(&table, provider_.get(), &record_);
        EXPECT_EQ(record_.count(Op::kCtl), 1U);
        EXPECT_EQ(umfPoolTrimMemory(pool.get(), 0), kUnsupported);
        record_.take_calls();
    }
    for (const uint32_t version : {0x10002U, 0x20000U}) {
        EXPECT_EQ(try_create(short_table(RecordingPool::ops(), version, 4)), kUnsupported);
    }
}

TEST_F(PoolOps, MembersThatAreNeverReachedMayBeNull) {
    const Table full = RecordingPool::ops();
    Table table{};
    table.version = full.version;
    table.initialize = full.initialize;
    table.get_name = full.get_name;
    table.finalize = full.finalize;
    const Pool pool = make_pool(&table, provider_.get(), &record_);
    EXPECT_EQ(umfPoolTrimMemory(pool.get(), 0), kUnsupported);
}

TEST_F(PoolOps, EachCallReachesItsMemberOnceUnchanged) {
    const Pool pool = record_.create(provider_.get());
    for (const Op op : {Op::kAlloc, Op::kCalloc, Op::kAlignedAlloc, Op::kFree, Op::kUsableSize,
                        Op::kLastError, Op::kName, Op::kTrim}) {
        record_.fail(op, kUser);
    }
    void* const junk = pointer_to(0x1001);
    const char* name = nullptr;
    EXPECT_EQ(umfPoolMalloc(pool.get(), 0), nullptr);
    EXPECT_EQ(umfPoolCalloc(pool.get(), SIZE_MAX, 2), nullptr);
    EXPECT_EQ(umfPoolAlignedMalloc(pool.get(), 0, 3), nullptr);
    EXPECT_EQ(umfPoolRealloc(pool.get(), junk, 0), nullptr);
    EXPECT_EQ(umfPoolFree(pool.get(), nullptr), kUser);
    EXPECT_EQ(umfPoolFree(pool.get(), junk), kUser);
    EXPECT_EQ(umfPoolMallocUsableSize(pool.get(), nullptr, nullptr), kUser);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kUser);
    EXPECT_EQ(umfPoolGetName(pool.get(), &name), kUser);
    EXPECT_EQ(umfPoolTrimMemory(pool.get(), 5), kUser);
    EXPECT_EQ(record_.take_calls(), (std::vector<Call>{{Op::kAlloc},
                                                       {Op::kCalloc, nullptr, 2, SIZE_MAX},
                                                       {Op::kAlignedAlloc, nullptr, 0, 3},
                                                       {Op::kRealloc, junk},
                                                       {Op::kFree},
                                                       {Op::kFree, junk},
                                                       {Op::kUsableSize},
                                                       {Op::kLastError},
                                                       {Op::kName},
                                                       {Op::kTrim, nullptr, 5}}));
}

TEST_F(PoolOps, EveryTagComesBackExactlyOnce) {
    const Pool pool = record_.create(provider_.get());
    void* tag = &tag;
    EXPECT_OK(umfPoolGetTag(pool.get(), &tag));
    EXPECT_EQ(tag, nullptr);
    constexpr size_t kEach = 5000;
    std::vector<std::atomic<int>> seen(4 * kEach + 1);
    on_threads(4, [&](size_t thread) {
        for (size_t index = 1; index <= kEach; ++index) {
            void* previous = nullptr;
            EXPECT_OK(umfPoolSetTag(pool.get(), pointer_to(thread * kEach + index), &previous));
            ++seen.at(address_of(previous));
        }
    });
    EXPECT_OK(umfPoolGetTag(pool.get(), &tag));
    ++seen.at(address_of(tag));
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), static_cast<ptrdiff_t>(seen.size()));
    EXPECT_OK(umfPoolSetTag(pool.get(), nullptr, nullptr));
}

TEST_F(PoolOps, BuiltinPoolsHaveStaticTablesWithDefaultNames) {
    for (const auto& [get_ops, default_name] :
         {std::pair{&umfProxyPoolOps, "proxy"}, std::pair{&umfDisjointPoolOps, "disjoint"},
          std::pair{&umfScalablePoolOps, "scalable"}}) {
        EXPECT_EQ(get_ops(), get_ops());
        EXPECT_EQ(get_ops()->version, 0x10001U);
        const char* name = nullptr;
        EXPECT_OK(get_ops()->get_name(nullptr, &name));
        EXPECT_STREQ(name, default_name);
        const Pool pool = make_pool(get_ops(), provider_.get());
        EXPECT_OK(umfPoolGetName(pool.get(), &name));
        EXPECT_STREQ(name, default_name);
        umf_memory_provider_handle_t provider = nullptr;
        EXPECT_OK(umfPoolGetMemoryProvider(pool.get(), &provider));
        EXPECT_EQ(provider, provider_.get());
    }
}

TEST_F(PoolOps, AReplacedMemberOfABuiltinTableIsCalled) {
    static int replaced_calls = 0;
    static const Table* original = nullptr;
    for (const Table* builtin : {umfProxyPoolOps(), umfDisjointPoolOps(), umfScalablePoolOps()}) {
        original = builtin;
        replaced_calls = 0;
        Table table = *builtin;
        table.free = [](void* state, void* ptr) {
            ++replaced_calls;
            return original->free(state, ptr);
        };
        const Pool pool = make_pool(&table, provider_.get());
        EXPECT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 64)));
        EXPECT_OK(umfFree(umfPoolMalloc(pool.get(), 64)));
        EXPECT_EQ(replaced_calls, 2);
    }
}

TEST_F(PoolOps, ABuiltinTableWorksWhenCalledDirectly) {
    for (const Table* table : {umfProxyPoolOps(), umfDisjointPoolOps(), umfScalablePoolOps()}) {
        void* state = nullptr;
        ASSERT_OK(table->initialize(provider_.get(), nullptr, &state));
        const auto run = [&](const char* path, ...) { // NOLINT(cert-dcl50-cpp)
            va_list rest;
            va_start(rest, path);
            const umf_result_t result = table->ext_ctl(state, CTL_QUERY_PROGRAMMATIC, path, nullptr,
                                                       0, CTL_QUERY_RUNNABLE, rest);
            va_end(rest);
            return result;
        };
        const umf_result_t started = table->ext_ctl != nullptr ? run("post_initialize") : kPath;
        EXPECT_TRUE(started == kOk || started == kPath);
        void* block = table->malloc(state, 100);
        ASSERT_NE(block, nullptr);
        EXPECT_OK(table->free(state, block));
        EXPECT_EQ(table->free(state, block), kArg);
        EXPECT_OK(table->finalize(state));
        EXPECT_EQ(provider_record_.live_bytes(), 0U);
    }
}

} // namespace
} // namespace umf::test
