#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pattern.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

/// The buffer is inaccessible, so any use of it for bookkeeping would crash.
class FixedProvider : public testing::Test {
protected:
    static constexpr size_t kPages = 64;

    void* page(size_t index) const { return offset_by(buffer_.get(), index * page_); }
    umf_result_t free(void* ptr, size_t size) {
        return umfMemoryProviderFree(provider_.get(), ptr, size);
    }

    size_t page_ = page_size();
    std::shared_ptr<void> buffer_ = map_pages(kPages * page_, Access::kNone);
    Provider provider_ = make_fixed_provider(buffer_.get(), kPages* page_);
};

TEST_F(FixedProvider, ParamsAreChecked) {
    umf_fixed_memory_provider_params_handle_t params = nullptr;
    EXPECT_EQ(umfFixedMemoryProviderParamsCreate(nullptr, 1, &params), kArg);
    EXPECT_EQ(umfFixedMemoryProviderParamsCreate(page(0), 0, &params), kArg);
    EXPECT_EQ(umfFixedMemoryProviderParamsCreate(page(0), 1, nullptr), kArg);
    EXPECT_EQ(umfFixedMemoryProviderParamsSetMemory(nullptr, page(0), 1), kArg);
    EXPECT_OK(umfFixedMemoryProviderParamsDestroy(nullptr));
    ASSERT_OK(umfFixedMemoryProviderParamsCreate(page(0), page_, &params));
    EXPECT_OK(umfFixedMemoryProviderParamsSetMemory(params, page(5), page_));
    EXPECT_EQ(umfFixedMemoryProviderParamsSetMemory(params, nullptr, 1), kArg);
    EXPECT_EQ(umfFixedMemoryProviderParamsSetMemory(params, page(0), 0), kArg);
    EXPECT_OK(umfFixedMemoryProviderParamsSetName(params, "mine"));
    const Provider provider = make_provider(umfFixedMemoryProviderOps(), params);
    EXPECT_OK(umfFixedMemoryProviderParamsDestroy(params));
    EXPECT_EQ(name_of(provider), "mine");
    EXPECT_EQ(allocate(provider, 1), page(5));
}

TEST_F(FixedProvider, HandsOutAscendingPagesAndCoalescesThem) {
    for (size_t index = 0; index < kPages; ++index) {
        EXPECT_EQ(allocate(provider_, index % 2 == 0 ? page_ : 10), page(index));
    }
    EXPECT_EQ(try_allocate(provider_, 1), kOom);
    for (size_t index = 0; index < kPages; ++index) {
        EXPECT_OK(free(page(index * 5 % kPages), 0));
    }
    EXPECT_EQ(allocate(provider_, kPages * page_), page(0));
}

TEST_F(FixedProvider, UsesAllOfTheAlignedPartOfABuffer) {
    const Provider provider = make_fixed_provider(offset_by(page(0), 1), 3 * page_ + 99);
    EXPECT_EQ(try_allocate(provider, 2 * page_ + 101), kOom);
    EXPECT_EQ(allocate(provider, 2 * page_), page(1));
}

TEST_F(FixedProvider, TakesAnAlignedRequestThatJustFits) {
    const size_t alignment = 16 * page_;
    void* aligned = pointer_to(round_up(address_of(page(1)), alignment));
    const Provider provider =
        make_fixed_provider(pointer_to(address_of(aligned) - page_), 3 * page_);
    EXPECT_EQ(allocate(provider, 2 * page_, alignment), aligned);
    EXPECT_EQ(address_of(allocate(provider, page_)), address_of(aligned) - page_);
}

TEST_F(FixedProvider, RefusesBadRequests) {
    EXPECT_EQ(try_allocate(provider_, 1, 3 * page_), kAlign);
    EXPECT_EQ(try_allocate(provider_, 1, 24), kAlign);
    EXPECT_EQ(try_allocate(provider_, 1, SIZE_MAX / 2 + 1), kOom);
    for (const size_t size : {size_t{0}, kPages * page_ + 1, SIZE_MAX - page_, SIZE_MAX}) {
        EXPECT_EQ(try_allocate(provider_, size), kOom) << size;
    }
    void* ptr = allocate(provider_, page_ + 10);
    EXPECT_EQ(free(ptr, 2 * page_), kArg);
    EXPECT_EQ(free(page(1), 0), kArg);
    EXPECT_OK(free(ptr, page_ + 10));
    EXPECT_EQ(free(ptr, 0), kArg);
    size_t size = 0;
    EXPECT_EQ(umfMemoryProviderGetIPCHandleSize(provider_.get(), &size), kUnsupported);
    EXPECT_EQ(umfMemoryProviderPurgeLazy(provider_.get(), ptr, page_), kUnsupported);
}

TEST_F(FixedProvider, SplitsAndMergesOnlyWholeLiveBlocks) {
    auto* handle = provider_.get();
    ASSERT_EQ(allocate(provider_, 4 * page_), page(0));
    EXPECT_EQ(umfMemoryProviderAllocationSplit(handle, page(0), 3 * page_, page_), kArg);
    EXPECT_EQ(umfMemoryProviderAllocationSplit(handle, page(1), 3 * page_, page_), kArg);
    for (const size_t first : {page_, size_t{100}}) {
        void* upper = offset_by(page(0), first);
        ASSERT_OK(umfMemoryProviderAllocationSplit(handle, page(0), 4 * page_, first));
        EXPECT_EQ(umfMemoryProviderAllocationMerge(handle, page(0), upper, 5 * page_), kArg);
        EXPECT_EQ(umfMemoryProviderAllocationMerge(handle, upper, page(4), 5 * page_), kArg);
        ASSERT_OK(umfMemoryProviderAllocationMerge(handle, page(0), upper, 4 * page_));
    }
    ASSERT_OK(umfMemoryProviderAllocationSplit(handle, page(0), 4 * page_, page_));
    EXPECT_OK(free(page(0), page_));
    EXPECT_OK(free(page(1), 3 * page_));
    EXPECT_OK(try_allocate(provider_, kPages * page_));
}

TEST_F(FixedProvider, AForcedPurgeZeroes) {
    const Provider provider = make_fixed_provider(4 * page_);
    void* ptr = allocate(provider, 2 * page_);
    fill_pattern(ptr, 2 * page_, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), offset_by(ptr, page_), page_));
    EXPECT_TRUE(has_pattern(ptr, page_, 1));
    EXPECT_TRUE(is_zeroed(offset_by(ptr, page_), page_));
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider.get(), offset_by(ptr, 1), page_), kSpecific);
    expect_native_error(provider, UMF_FIXED_RESULT_ERROR_PURGE_FORCE_FAILED,
                        "force purging failed");
}

TEST(FixedProviderIpc, IsUnsupportedInEveryCall) {
    const Provider provider = make_fixed_provider(kMiB);
    void* block = allocate(provider, kKiB);
    std::array<char, 64> blob{};
    size_t size = 0;
    void* opened = nullptr;
    EXPECT_EQ(umfMemoryProviderGetIPCHandleSize(provider.get(), &size), kUnsupported);
    EXPECT_EQ(umfMemoryProviderGetIPCHandle(provider.get(), block, kKiB, blob.data()),
              kUnsupported);
    EXPECT_EQ(umfMemoryProviderPutIPCHandle(provider.get(), blob.data()), kUnsupported);
    EXPECT_EQ(umfMemoryProviderOpenIPCHandle(provider.get(), blob.data(), &opened), kUnsupported);
    EXPECT_EQ(umfMemoryProviderCloseIPCHandle(provider.get(), block, kKiB), kUnsupported);
}

} // namespace
} // namespace umf::test
