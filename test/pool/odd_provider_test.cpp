// The built-in pools over providers that answer in unusual ways.
#include "support/handle.hpp"
#include "support/minimal_provider.hpp"
#include "support/process.hpp"
#include "support/recording_provider.hpp"
#include "support/storage.hpp"

#include <umf/ext/provider.h>

namespace umf::test {
namespace {

TEST(OddProvider, SuccessWithNoMemoryIsOutOfMemory) {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void*, size_t, size_t, void** out) {
        *out = nullptr;
        return kOk;
    };
    const Provider provider = make_provider(&ops, nullptr);
    for (const Pool& pool :
         {make_disjoint_pool(provider.get()), make_scalable_pool(provider.get())}) {
        for (const size_t size : {size_t{100}, 8 * kMiB}) {
            EXPECT_EQ(umfPoolMalloc(pool.get(), size), nullptr);
            EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOom);
        }
    }
}

TEST(OddProvider, AlignmentHoldsThoughThePageSizeIsOverstated) {
    constexpr size_t kClaimedPage = 4 * kKiB;
    constexpr size_t kSkew = 64;
    RecordingProvider record;
    umf_memory_provider_ops_t ops = RecordingProvider::ops_without_split();
    ops.alloc = [](void* state, size_t size, size_t alignment, void** out) {
        const umf_result_t result =
            RecordingProvider::ops().alloc(state, size + kSkew, alignment, out);
        *out = offset_by(*out, kSkew);
        return result;
    };
    ops.free = [](void* state, void* block, size_t size) {
        return RecordingProvider::ops().free(state, pointer_to(address_of(block) - kSkew),
                                             size + kSkew);
    };
    const Provider provider = record.create(ops);
    for (const PoolKind& kind : {disjoint_pool_kind(), scalable_pool_kind()}) {
        const Pool pool = kind.make(provider.get(), 0);
        for (size_t alignment = 2 * kSkew; alignment <= kClaimedPage; alignment *= 2) {
            void* block = umfPoolAlignedMalloc(pool.get(), alignment, alignment);
            ASSERT_NE(block, nullptr) << kind.name << ": " << umfxLastErrorText();
            EXPECT_EQ(address_of(block) % alignment, 0U) << kind.name;
            EXPECT_GE(usable_size(pool, block), alignment) << kind.name;
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
        EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
        EXPECT_EQ(record.live_bytes(), 0U) << kind.name;
    }
}

TEST(OddProvider, IsAskedToPurgeOnlyItsOwnWholePages) {
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.get_min_page_size = [](void* /*self*/, const void* /*ptr*/, size_t* size) {
        *size = 2 * kMiB;
        return kOk;
    };
    ops.alloc = [](void* self, size_t size, size_t /*alignment*/, void** ptr) {
        return RecordingProvider::ops().alloc(self, size, 2 * kMiB, ptr);
    };
    RecordingProvider record;
    const Provider provider = record.create(ops);
    const umfx_provider_traits_t traits{.zeroed = UMFX_TRAIT_YES};
    ASSERT_OK(umfxMemoryProviderSetTraits(provider.get(), &traits));
    const Pool pool = make_scalable_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 9 * kMiB);
    ASSERT_NE(umfPoolMalloc(pool.get(), 500 * kKiB), nullptr);
    ASSERT_NE(umfPoolRealloc(pool.get(), block, 20 * kMiB), nullptr);
    EXPECT_GT(record.count(Op::kPurgeForce), 0U);
    for (const Call& purge : record.calls(Op::kPurgeForce)) {
        EXPECT_EQ((address_of(purge.ptr) | purge.size) % (2 * kMiB), 0U) << purge;
    }
}

TEST(OddProvider, AnUnsupportedMergeIsAskedForOnce) {
    RecordingProvider record(make_fixed_provider(16 * kMiB));
    const Provider provider = record.create();
    record.fail(Op::kMerge, kUnsupported);
    Pool pool = make_scalable_pool(provider.get());
    for (int block = 0; block < 4; ++block) {
        ASSERT_NE(umfPoolMalloc(pool.get(), 2 * kMiB), nullptr);
    }
    EXPECT_GT(record.count(Op::kAlloc), 2U);
    EXPECT_EQ(record.count(Op::kMerge), 1U);
    pool.reset();
    EXPECT_EQ(record.live_bytes(), 0U);
    EXPECT_EQ(record.stray_frees(), 0U);
}

TEST(OddProvider, IsNotAskedForAGranularityThatWouldOverflow) {
    RecordingProvider record;
    const Provider provider = record.create();
    const Pool pool = make_scalable_pool(provider.get(), {.granularity = SIZE_MAX});
    EXPECT_EQ(umfPoolMalloc(pool.get(), 100), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOom);
    EXPECT_EQ(record.count(Op::kAlloc), 0U);
}

TEST(OddProvider, AnOpenAtNullFailsAndHoldsNothing) {
    const Provider shared = make_shared_os_provider();
    const Pool owner = make_disjoint_pool(shared.get());
    void* block = umfPoolMalloc(owner.get(), 100);
    RecordingProvider record(make_shared_os_provider());
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_open_ipc_handle = [](void*, void*, void** out) {
        *out = nullptr;
        return kOk;
    };
    const Provider provider = record.create(ops);
    Pool consumer = make_disjoint_pool(provider.get());
    EXPECT_EQ(try_open(consumer, export_handle(block)), kUnknown);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(pending_blocks(owner), 0U);
    consumer.reset();
    EXPECT_EQ(record.count(Op::kIpcClose), 0U);
}

TEST(OddProvider, NeverSeesABlobOfAnotherKind) {
    const TemporaryFile file;
    const Provider in_file = make_file_provider(file.path());
    const Pool owner = make_disjoint_pool(in_file.get());
    RecordingProvider record(make_shared_os_provider());
    const Provider provider = record.create();
    const Pool consumer = make_disjoint_pool(provider.get());
    EXPECT_EQ(try_open(consumer, export_handle(umfPoolMalloc(owner.get(), 100))), kArg);
    EXPECT_EQ(record.count(Op::kIpcOpen), 0U);
}

TEST(OddProvider, ABlobOfAFewBytesArrivesWholeOrNotAtAll) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    static constexpr std::string_view kBlob = "abcde";
    static std::array<char, kKiB> mapping;
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_get_ipc_handle_size = [](void*, size_t* size) {
        *size = kBlob.size();
        return kOk;
    };
    ops.ext_get_ipc_handle = [](void*, const void*, size_t, void* blob) {
        kBlob.copy(static_cast<char*>(blob), kBlob.size());
        return kOk;
    };
    ops.ext_open_ipc_handle = [](void*, void* blob, void** out) {
        EXPECT_EQ(std::string_view(static_cast<char*>(blob), kBlob.size()), kBlob);
        *out = mapping.data();
        return kOk;
    };
    ops.ext_put_ipc_handle = [](void*, void*) { return kOk; };
    ops.ext_close_ipc_handle = [](void*, void*, size_t) { return kOk; };
    RecordingProvider record;
    const Provider provider = record.create(ops);
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    const HandleBytes handle = export_handle(umfPoolMalloc(pool.get(), mapping.size()));
    for (size_t index = 0; index < handle.size(); ++index) {
        HandleBytes damaged = handle;
        damaged[index] ^= 1;
        EXPECT_EQ(try_open(pool, damaged), kArg) << "byte " << index;
    }
    EXPECT_EQ(must_open(pool, handle), mapping.data());
    EXPECT_OK(umfCloseIPCHandle(mapping.data()));
}

} // namespace
} // namespace umf::test
