// The C++ interface, umf/ext/umf.hpp.
#include <umf/ext/umf.hpp>

#include "support/recording_provider.hpp"

#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_proxy.h>

#include <cstring>
#include <list>

namespace umf::test {
namespace {

template <class... Owner>
constexpr bool kMoveOnly = ((std::is_nothrow_default_constructible_v<Owner> &&
                             std::is_nothrow_move_constructible_v<Owner> &&
                             std::is_nothrow_move_assignable_v<Owner> &&
                             !std::is_copy_constructible_v<Owner> &&
                             !std::is_copy_assignable_v<Owner>)&&...);

static_assert(
    kMoveOnly<umfx::provider, umfx::pool, umfx::block, umfx::ipc_export, umfx::ipc_import>);
static_assert(!std::is_constructible_v<umfx::memory_resource, umfx::pool>);
static_assert(!std::is_constructible_v<umfx::allocator<int>, umfx::pool>);
static_assert(!std::is_constructible_v<umfx::block, umfx::pool, size_t>);
static_assert(!std::is_constructible_v<umfx::ipc_import, umfx::pool, const char*, size_t>);

template <class Action>
std::error_code thrown_by(Action action) {
    try {
        action();
    } catch (const std::system_error& error) {
        return error.code();
    }
    return {};
}

TEST(ErrorCode, CarriesTheResultAndItsText) {
    const std::error_code code = kPath;
    EXPECT_TRUE(code);
    EXPECT_EQ(code, kPath);
    EXPECT_STREQ(code.category().name(), "umf");
    EXPECT_EQ(code.message(), umfxResultString(kPath));
    EXPECT_FALSE(std::error_code(kOk));
}

TEST(ErrorCode, MatchesThePortableConditions) {
    EXPECT_TRUE(std::error_code(kOom) == std::errc::not_enough_memory);
    EXPECT_TRUE(std::error_code(kArg) == std::errc::invalid_argument);
    EXPECT_TRUE(std::error_code(kAlign) == std::errc::invalid_argument);
    EXPECT_TRUE(std::error_code(kUnsupported) == std::errc::not_supported);
    EXPECT_TRUE(std::error_code(kSpecific) != std::errc::no_such_file_or_directory);
}

TEST(ErrorCode, AnExceptionTellsTheCause) {
    try {
        const umfx::provider provider(umfOsMemoryProviderOps(), nullptr);
        FAIL() << "a provider was created without settings";
    } catch (const std::system_error& error) {
        EXPECT_EQ(error.code(), kArg);
        EXPECT_STRNE(umfxLastErrorText(), "");
        EXPECT_NE(std::strstr(error.what(), umfxLastErrorText()), nullptr) << error.what();
    }
}

class Owners : public testing::Test {
protected:
    umfx::provider provider() { return {&ops_, &recorder_}; }
    /// Each of its blocks is one allocation of the recorder.
    umfx::pool pool() { return umfx::pool(provider(), umfProxyPoolOps()); }

    const umf_memory_provider_ops_t ops_ = RecordingProvider::ops();
    RecordingProvider recorder_;
};

TEST_F(Owners, APoolDestroysTheProviderThatItWasGiven) {
    umfx::provider source = provider();
    umfx::pool owning(std::move(source));
    EXPECT_FALSE(source); // NOLINT(bugprone-use-after-move)
    EXPECT_EQ(recorder_.count(Op::kFinalize), 0U);
    owning = {};
    EXPECT_EQ(recorder_.count(Op::kFinalize), 1U);
}

TEST_F(Owners, APoolLeavesABorrowedProviderAlone) {
    {
        const umfx::provider source = provider();
        EXPECT_FALSE(umfx::pool(source).reset());
        EXPECT_EQ(recorder_.count(Op::kFinalize), 0U);
    }
    EXPECT_EQ(recorder_.count(Op::kFinalize), 1U);
}

TEST_F(Owners, AFailedPoolLeavesTheProviderWithTheCaller) {
    umfx::provider source = provider();
    EXPECT_EQ(thrown_by([&] { return umfx::pool(std::move(source), nullptr); }), kArg);
    EXPECT_TRUE(source);
    EXPECT_EQ(recorder_.count(Op::kFinalize), 0U);
}

TEST_F(Owners, ABlockIsFreedOnceHoweverItMoves) {
    const umfx::pool source = pool();
    {
        umfx::block first(source, 100);
        void* const address = first.get();
        umfx::block second(std::move(first));
        EXPECT_EQ(first.size(), 0U); // NOLINT(bugprone-use-after-move)

        umfx::block third(source, 5000);
        third = std::move(second);
        umfx::block& same = third;
        third = std::move(same);
        EXPECT_EQ(third.get(), address);
        EXPECT_EQ(third.size(), 100U);
        EXPECT_EQ(recorder_.live_bytes(), 100U);
    }
    EXPECT_EQ(recorder_.count(Op::kFree), 2U);
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

TEST_F(Owners, ReleaseHandsTheBlockToTheCaller) {
    const umfx::pool source = pool();
    void* const address = umfx::block(source, 100).release();
    EXPECT_EQ(recorder_.live_bytes(), 100U);
    EXPECT_OK(umfFree(address));
}

TEST_F(Owners, ResetReportsAFailedRelease) {
    umfx::provider source = provider();
    recorder_.fail(Op::kFinalize, kUser);
    EXPECT_EQ(source.reset(), kUser);
    EXPECT_FALSE(source);
    EXPECT_FALSE(source.reset());
    EXPECT_EQ(recorder_.count(Op::kFinalize), 1U);
}

TEST_F(Owners, EveryKindOfAllocationThrowsWhenMemoryRunsOut) {
    const umfx::pool source = pool();
    recorder_.fail(Op::kAlloc, kOom);
    EXPECT_THROW(umfx::block(source, 64), std::bad_alloc);
    EXPECT_THROW(static_cast<void>(umfx::memory_resource(source).allocate(64)), std::bad_alloc);
    EXPECT_THROW(static_cast<void>(umfx::allocator<int>(source).allocate(64)), std::bad_alloc);
}

TEST_F(Owners, ContainersGiveEverythingBack) {
    const umfx::pool source = pool();
    umfx::memory_resource resource(source);
    {
        const std::pmr::list<int> list({1, 2, 3}, &resource);
        const std::list<int, umfx::allocator<int>> plain({1, 2}, source);
        EXPECT_EQ(recorder_.live().size(), 5U);
    }
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

TEST(Allocators, HonourAlignmentAndEmptyRequests) {
    struct alignas(512) Wide {
        char byte;
    };
    for (const umf_memory_pool_ops_t* ops : {umfScalablePoolOps(), umfDisjointPoolOps()}) {
        const umfx::pool pool(umfx::provider::os(), ops);
        umfx::memory_resource resource(pool);
        std::set<void*> seen;
        for (size_t alignment = 1; alignment <= kMiB; alignment *= 2) {
            for (const size_t size : {0, 0, 1, 1, 24, 24}) {
                void* block = resource.allocate(size, alignment);
                EXPECT_EQ(address_of(block) % alignment, 0U);
                EXPECT_TRUE(seen.insert(block).second);
            }
        }
        const std::list<Wide, umfx::allocator<Wide>> list(3, pool);
        for (const Wide& element : list) {
            EXPECT_EQ(address_of(&element) % alignof(Wide), 0U);
        }
        EXPECT_EQ(address_of(umfx::block(pool, 1, 8192).get()) % 8192, 0U);
    }
}

TEST(Allocators, RefuseACountThatOverflows) {
    const umfx::pool pool(umfx::provider::os());
    EXPECT_THROW(static_cast<void>(umfx::allocator<uint64_t>(pool).allocate(SIZE_MAX / 8 + 2)),
                 std::bad_array_new_length);
}

TEST(Allocators, AreEqualOnlyOnTheSamePool) {
    const umfx::pool one(umfx::provider::os());
    const umfx::pool other(umfx::provider::os());
    EXPECT_TRUE(umfx::memory_resource(one) == umfx::memory_resource(one.get()));
    EXPECT_FALSE(umfx::memory_resource(one) == umfx::memory_resource(other));
    EXPECT_FALSE(umfx::memory_resource(one) == *std::pmr::new_delete_resource());
    EXPECT_TRUE(umfx::allocator<int>(one) == umfx::allocator<char>(one));
    EXPECT_TRUE(umfx::allocator<int>(one) != umfx::allocator<int>(other));
}

TEST(Allocators, FollowAMoveButNotACopy) {
    const umfx::pool one(umfx::provider::os());
    const umfx::pool other(umfx::provider::os());
    std::vector<int, umfx::allocator<int>> source(100, 7, one);
    std::vector<int, umfx::allocator<int>> target(other);
    target = source;
    EXPECT_EQ(pool_of(target.data()), other.get());
    target = std::move(source);
    EXPECT_EQ(pool_of(target.data()), one.get());
    EXPECT_EQ(target.get_allocator().pool_handle(), one.get());
}

class Sharing : public testing::Test {
protected:
    umfx::pool pool_{umfx::provider::os(UMF_MEM_MAP_SHARED)};
    umfx::block block_{pool_, 1000};
    umfx::ipc_export handle_{block_.get()};
};

TEST_F(Sharing, AnImportShowsTheBlockAndHoldsItUntilItGoes) {
    {
        const umfx::ipc_import import(handle_.data(), handle_.size());
        EXPECT_GE(import.size(), block_.size());
        *block_.data<int>() = 42;
        EXPECT_FALSE(block_.reset());
        const umfx::block next(pool_, 1000);
        *next.data<int>() = 0;
        EXPECT_EQ(*import.data<int>(), 42);
    }
    EXPECT_EQ(thrown_by([&] { return umfx::ipc_import(handle_.data(), handle_.size()); }), kArg);
}

TEST_F(Sharing, AnImportThroughAPoolClosesOnce) {
    const umfx::pool opener(umfx::provider::os(UMF_MEM_MAP_SHARED));
    umfx::ipc_import import(opener, handle_.data(), handle_.size());
    *import.data<int>() = 42;
    EXPECT_EQ(*block_.data<int>(), 42);
    void* const address = import.get();
    import = {};
    EXPECT_EQ(umfCloseIPCHandle(address), kArg);
}

TEST_F(Sharing, AShortLengthIsRefused) {
    const size_t length = handle_.size() - 1;
    EXPECT_EQ(thrown_by([&] { return umfx::ipc_import(handle_.data(), length); }), kArg);
    EXPECT_EQ(thrown_by([&] { return umfx::ipc_import(pool_, handle_.data(), length); }), kArg);
}

TEST_F(Sharing, OnlyPoolMemoryCanBeExported) {
    EXPECT_EQ(thrown_by([this] { return umfx::ipc_export(this); }), kArg);
}

} // namespace
} // namespace umf::test
