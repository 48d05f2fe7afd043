#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pairing.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

umf_result_t try_create(const OsConfig& config) {
    return test::try_create(umfOsMemoryProviderOps(), make_os_params(config).get());
}

std::vector<char> blob_for(const Provider& provider, const void* ptr, size_t size) {
    size_t length = 0;
    EXPECT_OK(umfMemoryProviderGetIPCHandleSize(provider.get(), &length));
    std::vector<char> blob(length);
    EXPECT_OK(umfMemoryProviderGetIPCHandle(provider.get(), ptr, size, blob.data()));
    return blob;
}

/// Whether the provider's own IPC calls lead from this allocation to the seed's pattern.
bool opens_with_pattern(const Provider& provider, const void* ptr, size_t size, uint64_t seed) {
    std::vector<char> blob = blob_for(provider, ptr, size);
    const Provider consumer = make_shared_os_provider();
    void* seen = nullptr;
    EXPECT_OK(umfMemoryProviderOpenIPCHandle(consumer.get(), blob.data(), &seen));
    const bool matches = seen != nullptr && has_pattern(seen, size, seed);
    EXPECT_OK(umfMemoryProviderCloseIPCHandle(consumer.get(), seen, size));
    EXPECT_OK(umfMemoryProviderPutIPCHandle(provider.get(), blob.data()));
    return matches;
}

TEST(OsParams, NullIsRefusedAndCreationCopies) {
    EXPECT_EQ(umfOsMemoryProviderParamsCreate(nullptr), kArg);
    EXPECT_OK(umfOsMemoryProviderParamsDestroy(nullptr));
    EXPECT_EQ(umfOsMemoryProviderParamsSetProtection(nullptr, UMF_PROTECTION_READ), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetVisibility(nullptr, UMF_MEM_MAP_SHARED), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetShmName(nullptr, "name"), kArg);
    EXPECT_EQ(umfOsMemoryProviderParamsSetName(nullptr, "name"), kArg);
    const OsParams params = make_os_params();
    EXPECT_EQ(umfOsMemoryProviderParamsSetName(params.get(), nullptr), kArg);
    EXPECT_OK(umfOsMemoryProviderParamsSetShmName(params.get(), nullptr));
    EXPECT_OK(umfOsMemoryProviderParamsSetName(params.get(), std::string(100, 'n').c_str()));
    const Provider provider = make_provider(umfOsMemoryProviderOps(), params.get());
    EXPECT_OK(umfOsMemoryProviderParamsSetName(params.get(), "later"));
    EXPECT_EQ(name_of(provider), std::string(63, 'n'));
}

TEST(OsParams, CreationChecksThem) {
    EXPECT_EQ(try_create({.protection = 0x10}), kArg);
    EXPECT_EQ(try_create({.visibility = static_cast<umf_memory_visibility_t>(0)}), kArg);
    EXPECT_EQ(try_create({.visibility = static_cast<umf_memory_visibility_t>(3)}), kArg);
    EXPECT_EQ(try_create({.visibility = UMF_MEM_MAP_SHARED, .shm_name = "a/b"}), kArg);
    EXPECT_EQ(try_create({.visibility = UMF_MEM_MAP_SHARED, .shm_name = std::string(254, 'n')}),
              kArg);
    EXPECT_EQ(try_create({.visibility = UMF_MEM_MAP_SHARED, .shm_name = std::string(5000, 'n')}),
              kArg);
    EXPECT_OK(try_create({.visibility = UMF_MEM_MAP_SHARED, .shm_name = ""}));
    EXPECT_OK(try_create({.shm_name = "a/b"}));
    std::string longest = unique_name();
    longest.resize(253, 'n');
    EXPECT_OK(try_create({.visibility = UMF_MEM_MAP_SHARED, .shm_name = longest}));
}

TEST(OsProvider, ProtectionReachesThePages) {
    for (const auto visibility : {UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED}) {
        for (const auto& [protection, access] :
             {std::pair<unsigned, Access>{UMF_PROTECTION_NONE, Access::kNone},
              {UMF_PROTECTION_READ, Access::kRead},
              {UMF_PROTECTION_READ | UMF_PROTECTION_WRITE, Access::kReadWrite}}) {
            const Provider provider = make_os_provider({visibility, protection});
            void* ptr = allocate(provider, 100);
            EXPECT_EQ(access_at(ptr), access);
            EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), ptr, 100));
            EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 100));
        }
    }
}

TEST(OsProvider, PrivateMemoryHasNoIpc) {
    const Provider provider = make_os_provider();
    void* unreadable = pointer_to(0x1000);
    void* out = nullptr;
    size_t size = 0;
    EXPECT_EQ(umfMemoryProviderGetIPCHandleSize(provider.get(), &size), kArg);
    EXPECT_EQ(umfMemoryProviderGetIPCHandle(provider.get(), &size, 1, unreadable), kArg);
    EXPECT_EQ(umfMemoryProviderPutIPCHandle(provider.get(), unreadable), kArg);
    EXPECT_EQ(umfMemoryProviderOpenIPCHandle(provider.get(), unreadable, &out), kArg);
    EXPECT_EQ(umfMemoryProviderCloseIPCHandle(provider.get(), unreadable, 1), kArg);
}

class OsMemory : public testing::TestWithParam<ProviderKind> {
protected:
    Provider provider_ = GetParam().make();
    size_t page_ = page_size();
};

TEST_P(OsMemory, ReportsThePageAndACacheLine) {
    size_t size = 0;
    EXPECT_OK(umfMemoryProviderGetMinPageSize(provider_.get(), nullptr, &size));
    EXPECT_EQ(size, page_);
    EXPECT_OK(umfMemoryProviderGetRecommendedPageSize(provider_.get(), kGiB, &size));
    EXPECT_EQ(size, page_);
    EXPECT_OK(umfMemoryProviderGetCacheLineSize(provider_.get(), &size));
    EXPECT_TRUE(size == 32 || size == 64 || size == 128 || size == 256) << size;
}

TEST_P(OsMemory, IsZeroedAndAlignedEveryTime) {
    for (const size_t alignment : {size_t{0}, size_t{1}, size_t{64}, page_, 3 * page_, 2 * kMiB}) {
        for (const size_t size : {size_t{1}, page_ + 1, 100 * page_}) {
            void* ptr = allocate(provider_, size, alignment);
            ASSERT_NE(ptr, nullptr);
            EXPECT_EQ(address_of(ptr) % std::max(alignment, page_), 0U);
            EXPECT_TRUE(is_zeroed(ptr, size));
            fill_pattern(ptr, round_up(size, page_), 1);
            EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, size));
        }
    }
}

TEST_P(OsMemory, FailuresLeaveANativeErrorOnTheirThread) {
    EXPECT_EQ(try_allocate(provider_, 100, 3), kArg);
    EXPECT_EQ(try_allocate(provider_, 100, page_ + page_ / 2), kArg);
    for (const size_t size : {size_t{0}, SIZE_MAX, SIZE_MAX - page_, size_t{1} << 60U}) {
        EXPECT_EQ(try_allocate(provider_, size), kSpecific) << size;
        EXPECT_EQ(try_allocate(provider_, size, 2 * kMiB), kSpecific) << size;
        expect_native_error(provider_, UMF_OS_RESULT_ERROR_ALLOC_FAILED,
                            "memory allocation failed");
    }
    on_another_thread([this] { expect_native_error(provider_, UMF_OS_RESULT_SUCCESS, "success"); });
    void* ptr = allocate(provider_, 2 * page_);
    EXPECT_EQ(umfMemoryProviderFree(provider_.get(), offset_by(ptr, 1), page_), kSpecific);
    expect_native_error(provider_, UMF_OS_RESULT_ERROR_FREE_FAILED, "memory deallocation failed");
    EXPECT_EQ(umfMemoryProviderPurgeLazy(provider_.get(), offset_by(ptr, 1), page_), kSpecific);
    expect_native_error(provider_, UMF_OS_RESULT_ERROR_PURGE_LAZY_FAILED, "lazy purging failed");
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider_.get(), offset_by(ptr, 1), page_), kSpecific);
    expect_native_error(provider_, UMF_OS_RESULT_ERROR_PURGE_FORCE_FAILED, "force purging failed");
    EXPECT_EQ(umfMemoryProviderFree(provider_.get(), ptr, 0), kSpecific);
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, 2 * page_));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), nullptr, 0));
}

TEST_P(OsMemory, AForcedPurgeZeroesItsPagesAlone) {
    void* ptr = allocate(provider_, 3 * page_);
    for (size_t index = 0; index < 3; ++index) {
        fill_pattern(offset_by(ptr, index * page_), page_, index);
    }
    EXPECT_OK(umfMemoryProviderPurgeForce(provider_.get(), offset_by(ptr, page_), page_ - 1));
    EXPECT_TRUE(has_pattern(ptr, page_, 0));
    EXPECT_TRUE(is_zeroed(offset_by(ptr, page_), page_ - 1));
    EXPECT_TRUE(has_pattern(offset_by(ptr, 2 * page_), page_, 2));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, 3 * page_));
}

TEST_P(OsMemory, PiecesOfASplitAreFreedAloneOrMergedAgain) {
    constexpr size_t kPiece = 64 * kKiB;
    void* ptr = allocate(provider_, 3 * kPiece);
    void* second = offset_by(ptr, kPiece);
    void* third = offset_by(ptr, 2 * kPiece);
    fill_pattern(second, 2 * kPiece, 1);
    EXPECT_OK(umfMemoryProviderAllocationSplit(provider_.get(), ptr, 3 * kPiece, kPiece));
    EXPECT_OK(umfMemoryProviderAllocationSplit(provider_.get(), second, 2 * kPiece, kPiece));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, kPiece));
    EXPECT_EQ(access_at(ptr), Access::kNone);
    EXPECT_OK(umfMemoryProviderAllocationMerge(provider_.get(), second, third, 2 * kPiece));
    EXPECT_TRUE(has_pattern(second, 2 * kPiece, 1));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), second, 2 * kPiece));
}

class OsSharedMemory : public OsMemory {};

TEST_P(OsSharedMemory, BlobsStandAloneAtAnySizeAndAlignment) {
    std::vector<std::pair<void*, size_t>> blocks;
    for (const size_t alignment : {size_t{0}, 16 * page_, 2 * kMiB, size_t{0}}) {
        const size_t size = 5000 + alignment / 100;
        blocks.emplace_back(allocate(provider_, size, alignment), size);
        fill_pattern(blocks.back().first, size, blocks.size());
        EXPECT_TRUE(opens_with_pattern(provider_, blocks.back().first, size, blocks.size()));
    }
    for (const auto& [ptr, size] : blocks) {
        EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, size));
    }
}

TEST_P(OsSharedMemory, PiecesOfASplitCanBeExported) {
    void* ptr = allocate(provider_, 3 * page_);
    void* upper = offset_by(ptr, page_);
    fill_pattern(upper, 2 * page_, 1);
    EXPECT_EQ(umfMemoryProviderAllocationSplit(provider_.get(), upper, 2 * page_, page_), kUnknown);
    EXPECT_EQ(umfMemoryProviderAllocationMerge(provider_.get(), ptr, upper, 3 * page_), kUnknown);
    std::vector<char> blob = blob_for(provider_, ptr, 3 * page_);
    EXPECT_EQ(umfMemoryProviderPutIPCHandle(GetParam().make().get(), blob.data()), kArg);
    EXPECT_OK(umfMemoryProviderPutIPCHandle(provider_.get(), blob.data()));
    EXPECT_EQ(umfMemoryProviderGetIPCHandle(provider_.get(), upper, 3 * page_, blob.data()), kArg);
    EXPECT_OK(umfMemoryProviderAllocationSplit(provider_.get(), ptr, 3 * page_, page_));
    EXPECT_TRUE(opens_with_pattern(provider_, upper, 2 * page_, 1));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, page_));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), upper, 2 * page_));
}

TEST_P(OsSharedMemory, ABareBlobIsOnlyForTheStartOfAnAllocation) {
    void* ptr = allocate(provider_, 2 * page_);
    std::vector<char> blob = blob_for(provider_, ptr, page_);
    EXPECT_EQ(
        umfMemoryProviderGetIPCHandle(provider_.get(), offset_by(ptr, page_), page_, blob.data()),
        kArg);
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, 2 * page_));
}

TEST_P(OsSharedMemory, AMergeIsRefusedOrExportsTheRightBytes) {
    constexpr size_t kPiece = 64 * kKiB;
    std::set<void*> pieces;
    for (int count = 0; count < 16; ++count) {
        pieces.insert(allocate(provider_, kPiece));
    }
    while (!pieces.empty()) {
        void* low = pieces.extract(pieces.begin()).value();
        void* high = offset_by(low, kPiece);
        const umf_result_t merged =
            pieces.count(high) != 0
                ? umfMemoryProviderAllocationMerge(provider_.get(), low, high, 2 * kPiece)
                : kArg;
        EXPECT_TRUE(merged == kOk || merged == kArg);
        const size_t size = merged == kOk ? kPiece + kPiece * pieces.erase(high) : kPiece;
        fill_pattern(low, size, 1);
        EXPECT_TRUE(opens_with_pattern(provider_, low, size, 1));
        EXPECT_OK(umfMemoryProviderFree(provider_.get(), low, size));
    }
}

std::string kind_name(const testing::TestParamInfo<ProviderKind>& info) {
    return info.param.name;
}

INSTANTIATE_TEST_SUITE_P(Each, OsMemory,
                         testing::Values(private_os_kind(), anonymous_shared_os_kind(),
                                         named_shared_os_kind()),
                         kind_name);
INSTANTIATE_TEST_SUITE_P(Each, OsSharedMemory,
                         testing::Values(anonymous_shared_os_kind(), named_shared_os_kind()),
                         kind_name);

} // namespace
} // namespace umf::test
