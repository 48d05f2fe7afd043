#include "short_table.hpp"
#include "support/minimal_provider.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf/experimental/memory_properties.h>

namespace umf::test {
namespace {

using Table = umf_memory_provider_ops_t;
using Ops = std::vector<Op>;

class ProviderOps : public testing::Test {
protected:
    /// What creation answers. A provider that it made is destroyed again.
    umf_result_t try_create(const Table& table) {
        umf_memory_provider_handle_t provider = nullptr;
        const umf_result_t result = umfMemoryProviderCreate(&table, &record_, &provider);
        EXPECT_EQ(provider != nullptr, result == kOk);
        EXPECT_OK(umfMemoryProviderDestroy(provider));
        return result;
    }

    RecordingProvider record_;
};

TEST_F(ProviderOps, CreationMakesThreeCallbacksAndDestroyOne) {
    const Table table = RecordingProvider::ops();
    umf_memory_provider_handle_t provider = nullptr;
    ASSERT_OK(umfMemoryProviderCreate(&table, &record_, &provider));
    EXPECT_EQ(record_.take_calls(),
              (std::vector<Call>{
                  {Op::kInitialize}, {Op::kName}, {Op::kCtl, nullptr, 0, CTL_QUERY_RUNNABLE}}));
    EXPECT_EQ(record_.ctl_path, "post_initialize");
    record_.fail(Op::kFinalize, kUser);
    EXPECT_EQ(umfMemoryProviderDestroy(provider), kUser);
    EXPECT_EQ(record_.take_ops(), Ops{Op::kFinalize});
    EXPECT_OK(umfMemoryProviderDestroy(nullptr));
}

TEST_F(ProviderOps, AFailedCreationFinalizesWhatWasInitialized) {
    const std::vector<std::pair<Op, Ops>> cases = {
        {Op::kInitialize, {Op::kInitialize}},
        {Op::kName, {Op::kInitialize, Op::kName, Op::kFinalize}},
        {Op::kCtl, {Op::kInitialize, Op::kName, Op::kCtl, Op::kFinalize}}};
    for (const auto& [failing, expected] : cases) {
        record_.fail(failing, kUser, 1);
        EXPECT_EQ(try_create(RecordingProvider::ops()), kUser);
        EXPECT_EQ(record_.take_ops(), expected);
    }
    record_.fail(Op::kCtl, kPath);
    EXPECT_OK(try_create(RecordingProvider::ops()));
}

TEST_F(ProviderOps, AMissingMemberOrAPartOfAGroupIsRefusedBeforeAnyCallback) {
    const std::set<size_t> optional = {offsetof(Table, ext_purge_lazy),
                                       offsetof(Table, ext_purge_force), offsetof(Table, ext_ctl)};
    for (size_t offset = offsetof(Table, initialize); offset < sizeof(Table);
         offset += sizeof(void*)) {
        Table table = RecordingProvider::ops();
        std::memset(reinterpret_cast<char*>(&table) + offset, 0, sizeof(void*));
        const bool is_optional = optional.count(offset) != 0;
        EXPECT_EQ(try_create(table), is_optional ? kOk : kArg) << offset;
        EXPECT_EQ(record_.take_ops().empty(), !is_optional) << offset;
    }
}

TEST_F(ProviderOps, OlderTablesAreReadOnlyAsFarAsTheyGo) {
    for (const uint32_t version : {0x10001U, 0x00001U, 0x70001U, 0x10000U, 0U, 0x20000U}) {
        SCOPED_TRACE(version);
        const bool is_minor_one = UMF_MINOR_VERSION(version) == 1;
        const Table table =
            short_table(RecordingProvider::ops(), version, is_minor_one ? 168 : 152);
        const Provider provider = make_provider(&table, &record_);
        EXPECT_EQ(record_.count(Op::kCtl), is_minor_one ? 1U : 0U);
        size_t size = 0;
        EXPECT_OK(umfMemoryProviderGetCacheLineSize(provider.get(), &size));
        EXPECT_EQ(size, 64U);

        const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
        umf_memory_properties_handle_t properties = nullptr;
        ASSERT_OK(umfGetMemoryPropertiesHandle(umfPoolMalloc(pool.get(), 64), &properties));
        EXPECT_EQ(umfGetMemoryPropertySize(properties, UMF_MEMORY_PROPERTY_DEVICE, &size),
                  is_minor_one ? kOk : kUnsupported);
        record_.take_calls();
    }
}

TEST_F(ProviderOps, UnknownVersionsAreUnsupported) {
    for (const uint32_t version : {0x10003U, 0x20002U, 0x00002U, 0xFFFFFFFFU}) {
        EXPECT_EQ(try_create(short_table(RecordingProvider::ops(), version, 4)), kUnsupported)
            << version;
    }
    EXPECT_EQ(record_.take_ops(), Ops{});
}

TEST_F(ProviderOps, TheTableIsCopied) {
    Table table = RecordingProvider::ops();
    const Provider provider = record_.create(table);
    table = {};
    const char* name = nullptr;
    EXPECT_OK(umfMemoryProviderGetName(provider.get(), &name));
    EXPECT_STREQ(name, "recording");
}

TEST_F(ProviderOps, EachCallReachesItsMemberOnceUnchanged) {
    const Provider provider = record_.create();
    auto* handle = provider.get();
    void* const low = pointer_to(0x1001);
    void* const high = pointer_to(0x1004);
    void* out = nullptr;
    size_t size = 0;
    const char* text = nullptr;
    int32_t code = 0;
    const std::vector<std::pair<Call, std::function<umf_result_t()>>> cases = {
        {{Op::kAlloc, nullptr, 0, 7}, [&] { return umfMemoryProviderAlloc(handle, 0, 7, &out); }},
        {{Op::kFree, nullptr, 5}, [&] { return umfMemoryProviderFree(handle, nullptr, 5); }},
        {{Op::kNativeError},
         [&] { return umfMemoryProviderGetLastNativeError(handle, &text, &code); }},
        {{Op::kRecommendedPage, nullptr, 9},
         [&] { return umfMemoryProviderGetRecommendedPageSize(handle, 9, &size); }},
        {{Op::kMinPage, low}, [&] { return umfMemoryProviderGetMinPageSize(handle, low, &size); }},
        {{Op::kName}, [&] { return umfMemoryProviderGetName(handle, &text); }},
        {{Op::kCacheLine}, [&] { return umfMemoryProviderGetCacheLineSize(handle, &size); }},
        {{Op::kPurgeLazy, low, 0}, [&] { return umfMemoryProviderPurgeLazy(handle, low, 0); }},
        {{Op::kPurgeForce, low, 3}, [&] { return umfMemoryProviderPurgeForce(handle, low, 3); }},
        {{Op::kSplit, low, 9, 8},
         [&] { return umfMemoryProviderAllocationSplit(handle, low, 9, 8); }},
        {{Op::kMerge, low, 4, 0x1004},
         [&] { return umfMemoryProviderAllocationMerge(handle, low, high, 4); }},
        {{Op::kIpcSize}, [&] { return umfMemoryProviderGetIPCHandleSize(handle, &size); }},
        {{Op::kIpcGet, low, 2},
         [&] { return umfMemoryProviderGetIPCHandle(handle, low, 2, &size); }},
        {{Op::kIpcPut}, [&] { return umfMemoryProviderPutIPCHandle(handle, &size); }},
        {{Op::kIpcOpen}, [&] { return umfMemoryProviderOpenIPCHandle(handle, &size, &out); }},
        {{Op::kIpcClose, low, 2}, [&] { return umfMemoryProviderCloseIPCHandle(handle, low, 2); }}};
    for (const auto& [call, make_call] : cases) {
        record_.fail(call.op, kUser, 1);
        EXPECT_EQ(make_call(), kUser) << call;
        EXPECT_EQ(record_.take_calls(), std::vector<Call>{call});
    }
}

TEST_F(ProviderOps, BadArgumentsAreRefusedWithOrWithoutTheMember) {
    const Table minimal = minimal_provider_ops();
    const Provider full = record_.create();
    const Provider bare = make_provider(&minimal, nullptr);
    void* const low = pointer_to(0x1000);
    void* const high = pointer_to(0x2000);
    void* out = nullptr;
    const char* text = nullptr;
    int32_t code = 0;
    for (auto* handle : {full.get(), bare.get(), umf_memory_provider_handle_t{}}) {
        const std::vector<umf_result_t> results = {
            umfMemoryProviderAlloc(handle, 64, 0, nullptr),
            umfMemoryProviderGetLastNativeError(handle, nullptr, &code),
            umfMemoryProviderGetLastNativeError(handle, &text, nullptr),
            umfMemoryProviderGetRecommendedPageSize(handle, 1, nullptr),
            umfMemoryProviderGetMinPageSize(handle, low, nullptr),
            umfMemoryProviderGetName(handle, nullptr),
            umfMemoryProviderGetCacheLineSize(handle, nullptr),
            umfMemoryProviderPurgeLazy(handle, nullptr, 1),
            umfMemoryProviderPurgeForce(handle, nullptr, 1),
            umfMemoryProviderAllocationSplit(handle, nullptr, 2, 1),
            umfMemoryProviderAllocationSplit(handle, low, 2, 0),
            umfMemoryProviderAllocationSplit(handle, low, 2, 2),
            umfMemoryProviderAllocationMerge(handle, nullptr, high, 0x3000),
            umfMemoryProviderAllocationMerge(handle, low, nullptr, 0x3000),
            umfMemoryProviderAllocationMerge(handle, low, low, 0x3000),
            umfMemoryProviderAllocationMerge(handle, low, high, 0x1000),
            umfMemoryProviderGetIPCHandleSize(handle, nullptr),
            umfMemoryProviderGetIPCHandle(handle, nullptr, 1, low),
            umfMemoryProviderGetIPCHandle(handle, low, 0, low),
            umfMemoryProviderGetIPCHandle(handle, low, 1, nullptr),
            umfMemoryProviderPutIPCHandle(handle, nullptr),
            umfMemoryProviderOpenIPCHandle(handle, nullptr, &out),
            umfMemoryProviderOpenIPCHandle(handle, low, nullptr),
            umfMemoryProviderCloseIPCHandle(handle, nullptr, 1),
            umfMemoryProviderCloseIPCHandle(handle, low, 0)};
        EXPECT_EQ(results, std::vector<umf_result_t>(results.size(), kArg));
    }
    EXPECT_EQ(record_.take_ops(), Ops{});
    EXPECT_EQ(umfMemoryProviderAlloc(nullptr, 64, 0, &out), kArg);
    EXPECT_EQ(umfMemoryProviderFree(nullptr, low, 64), kArg);
    umf_memory_provider_handle_t created = nullptr;
    EXPECT_EQ(umfMemoryProviderCreate(nullptr, nullptr, &created), kArg);
    EXPECT_EQ(umfMemoryProviderCreate(&minimal, nullptr, nullptr), kArg);
    EXPECT_EQ(umfGetLastFailedMemoryProvider(nullptr), kArg);
}

TEST_F(ProviderOps, AbsentMembersAreUnsupported) {
    const Table minimal = minimal_provider_ops();
    const Provider provider = make_provider(&minimal, nullptr);
    auto* handle = provider.get();
    void* const low = pointer_to(0x1000);
    void* out = nullptr;
    size_t size = 0;
    const std::vector<umf_result_t> results = {
        umfMemoryProviderPurgeLazy(handle, low, 1),
        umfMemoryProviderPurgeForce(handle, low, 1),
        umfMemoryProviderAllocationSplit(handle, low, 2, 1),
        umfMemoryProviderAllocationMerge(handle, low, offset_by(low, 1), 2),
        umfMemoryProviderGetIPCHandleSize(handle, &size),
        umfMemoryProviderGetIPCHandle(handle, low, 1, &size),
        umfMemoryProviderPutIPCHandle(handle, &size),
        umfMemoryProviderOpenIPCHandle(handle, &size, &out),
        umfMemoryProviderCloseIPCHandle(handle, low, 1)};
    EXPECT_EQ(results, std::vector<umf_result_t>(results.size(), kUnsupported));
}

TEST_F(ProviderOps, EachThreadRemembersItsLastFailedProvider) {
    const auto last_failed = [] {
        auto* provider = static_cast<umf_memory_provider_handle_t>(pointer_to(1));
        EXPECT_OK(umfGetLastFailedMemoryProvider(&provider));
        return provider;
    };
    const Provider first = record_.create();
    const Provider second = record_.create();
    record_.fail(Op::kAlloc, kOom);
    record_.fail(Op::kNativeError, kUser);
    void* out = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(first.get(), 1, 0, &out), kOom);
    on_another_thread([&] {
        EXPECT_EQ(last_failed(), nullptr);
        EXPECT_EQ(umfMemoryProviderAlloc(second.get(), 1, 0, &out), kOom);
        EXPECT_EQ(last_failed(), second.get());
    });
    const char* text = nullptr;
    int32_t code = 0;
    EXPECT_OK(umfMemoryProviderGetName(second.get(), &text));
    EXPECT_EQ(umfMemoryProviderGetLastNativeError(second.get(), &text, &code), kUser);
    EXPECT_EQ(last_failed(), first.get());

    const Pool pool = make_disjoint_pool(second.get());
    EXPECT_EQ(umfPoolMalloc(pool.get(), 64), nullptr);
    record_.heal(Op::kNativeError);
    EXPECT_OK(umfMemoryProviderGetLastNativeError(last_failed(), &text, &code));
    EXPECT_EQ(code, RecordingProvider::kNativeCode);
}

TEST(BuiltinProviders, HaveStaticTablesWithDefaultNamesAndNeedParams) {
    for (const auto& [get_ops, default_name] : {std::pair{&umfOsMemoryProviderOps, "OS"},
                                                std::pair{&umfFixedMemoryProviderOps, "FIXED"}}) {
        const Table* table = get_ops();
        EXPECT_EQ(get_ops(), table);
        EXPECT_EQ(table->version, 0x10002U);
        const char* name = nullptr;
        EXPECT_OK(table->get_name(nullptr, &name));
        EXPECT_STREQ(name, default_name);
        umf_memory_provider_handle_t provider = nullptr;
        EXPECT_EQ(umfMemoryProviderCreate(table, nullptr, &provider), kArg);
    }
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_EQ(
        umfMemoryProviderCreate(umfFixedMemoryProviderOps(), make_os_params().get(), &provider),
        kArg);
}

TEST(BuiltinProviders, MembersOfACopiedTableCanBeReplaced) {
    Table table = *umfOsMemoryProviderOps();
    table.alloc = [](void* state, size_t size, size_t, void** out) {
        return umfOsMemoryProviderOps()->alloc(state, size, kMiB, out);
    };
    const Provider provider = make_provider(&table, make_os_params().get());
    const Pool pool = make_disjoint_pool(provider.get());
    for (const size_t size : {size_t{64}, 3 * kMiB}) {
        void* block = umfPoolMalloc(pool.get(), size);
        ASSERT_NE(block, nullptr);
        EXPECT_EQ(address_of(block) % kMiB, 0U);
    }
}

} // namespace
} // namespace umf::test
