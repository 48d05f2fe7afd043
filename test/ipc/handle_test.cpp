#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/process.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

class Handles : public testing::Test {
protected:
    Provider provider_ = make_shared_os_provider();
    Pool pool_ = make_disjoint_pool(provider_.get());
    void* block_ = umfPoolMalloc(pool_.get(), 200);
};

TEST_F(Handles, BadArgumentsAreRefused) {
    HandleBytes bytes = export_handle(block_);
    auto* good = reinterpret_cast<umf_ipc_handle_t>(bytes.data());
    umf_ipc_handler_handle_t handler = nullptr;
    ASSERT_OK(umfPoolGetIPCHandler(pool_.get(), &handler));
    umf_ipc_handle_t handle = nullptr;
    size_t size = 0;
    void* ptr = nullptr;
    const std::vector<umf_result_t> results = {umfPoolGetIPCHandleSize(nullptr, &size),
                                               umfPoolGetIPCHandleSize(pool_.get(), nullptr),
                                               umfPoolGetIPCHandler(nullptr, &handler),
                                               umfPoolGetIPCHandler(pool_.get(), nullptr),
                                               umfGetIPCHandle(nullptr, &handle, &size),
                                               umfGetIPCHandle(&size, &handle, &size),
                                               umfGetIPCHandle(block_, nullptr, &size),
                                               umfGetIPCHandle(block_, &handle, nullptr),
                                               umfOpenIPCHandle(nullptr, good, &ptr),
                                               umfOpenIPCHandle(handler, nullptr, &ptr),
                                               umfOpenIPCHandle(handler, good, nullptr),
                                               umfCloseIPCHandle(nullptr),
                                               umfCloseIPCHandle(block_),
                                               umfxIPCOpen(nullptr, bytes.size(), 0, &ptr, &size),
                                               umfxIPCOpen(good, bytes.size(), 0, nullptr, &size),
                                               umfxIPCOpen(good, bytes.size(), 2, &ptr, &size)};
    EXPECT_EQ(results, std::vector<umf_result_t>(results.size(), kArg));
    EXPECT_TRUE(handle == nullptr && ptr == nullptr && size == 0);
    EXPECT_OK(umfPutIPCHandle(nullptr));
}

TEST_F(Handles, APoolWithoutIpcSaysSoWhateverTheHandleHolds) {
    const Provider fixed = make_fixed_provider(kMiB);
    const Pool pool = make_disjoint_pool(fixed.get());
    size_t size = 0;
    EXPECT_EQ(umfPoolGetIPCHandleSize(pool.get(), &size), kUnsupported);
    EXPECT_EQ(try_export(umfPoolMalloc(pool.get(), 64)), kUnsupported);
    EXPECT_EQ(try_open(pool, HandleBytes(1)), kUnsupported);
    EXPECT_EQ(try_open(pool, HandleBytes(128, 'H')), kUnsupported) << "as a hand-over starts";
    EXPECT_EQ(try_open(pool, export_handle(block_)), kUnsupported);
}

TEST_F(Handles, PrivateAndUntrackedMemoryIsNotExported) {
    const Provider private_provider = make_os_provider();
    const Pool private_pool = make_disjoint_pool(private_provider.get());
    EXPECT_EQ(try_export(umfPoolMalloc(private_pool.get(), 64)), kArg);
    EXPECT_EQ(try_open(private_pool, export_handle(block_)), kArg);
    const Pool untracked =
        make_disjoint_pool(provider_.get(), {}, UMF_POOL_CREATE_FLAG_DISABLE_TRACKING);
    EXPECT_EQ(try_export(umfPoolMalloc(untracked.get(), 64)), kArg);
}

TEST_F(Handles, ABlobSizeThatOverflowsIsRefused) {
    RecordingProvider record(make_shared_os_provider());
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_get_ipc_handle_size = [](void*, size_t* size) {
        *size = SIZE_MAX - 8;
        return kOk;
    };
    const Provider provider = record.create(ops);
    const Pool pool = make_disjoint_pool(provider.get());
    size_t size = 0;
    EXPECT_EQ(umfPoolGetIPCHandleSize(pool.get(), &size), kArg);
    EXPECT_EQ(try_export(umfPoolMalloc(pool.get(), 64)), kArg);
}

TEST_F(Handles, TheShortWayTakesAnyAlignmentAndTellsTheRestOfTheBlock) {
    fill_pattern(offset_by(block_, 56), 200, 1);
    HandleBytes shifted = export_handle(offset_by(block_, 56));
    shifted.insert(shifted.begin(), 0);
    void* seen = nullptr;
    size_t size = 0;
    ASSERT_OK(umfxIPCOpen(&shifted[1], shifted.size() - 1, UMFX_IPC_OPEN_READ_ONLY, &seen, &size));
    EXPECT_EQ(size, usable_size(pool_, block_) - 56);
    EXPECT_TRUE(has_pattern(seen, 200, 1));
    void* writable = nullptr;
    ASSERT_OK(umfxIPCOpen(&shifted[1], shifted.size() - 1, 0, &writable, nullptr));
    EXPECT_EQ(access_at(seen), Access::kRead);
    EXPECT_EQ(access_at(writable), Access::kReadWrite);
    EXPECT_OK(umfCloseIPCHandle(seen));
    EXPECT_OK(umfCloseIPCHandle(writable));
}

TEST_F(Handles, HaveTheDocumentedLayout) {
    const HandleBytes bytes = export_handle(offset_by(umfPoolMalloc(pool_.get(), 200), 7));
    const auto field = [&](size_t offset, size_t width) {
        uint64_t value = 0;
        std::copy_n(&bytes.at(offset), width, reinterpret_cast<unsigned char*>(&value));
        return value;
    };
    EXPECT_EQ(bytes.size(), 480U);
    EXPECT_EQ(std::string(bytes.begin(), bytes.begin() + 4), "UMF\4");
    EXPECT_EQ(field(4, 4), bytes.size());
    EXPECT_EQ(field(16, 4), process_id());
    EXPECT_EQ(field(80, 8), 64 * kKiB);
    EXPECT_EQ(field(88, 8), 256U);
    EXPECT_EQ(field(96, 8), 256U);
    EXPECT_EQ(field(104, 8), 256U + 7);
}

TEST_F(Handles, AMappingHasTheProducersProtection) {
    const Provider read_only =
        make_os_provider({.visibility = UMF_MEM_MAP_SHARED, .protection = UMF_PROTECTION_READ});
    const Pool pool = make_disjoint_pool(read_only.get());
    void* seen = must_open(pool_, export_handle(umfPoolMalloc(pool.get(), 64)));
    EXPECT_EQ(access_at(seen), Access::kRead);
    EXPECT_OK(umfCloseIPCHandle(seen));
}

TEST_F(Handles, ACutOffHandleIsRefusedWithoutReadingOn) {
    const HandleBytes whole = export_handle(block_);
    for (size_t length = 0; length < whole.size(); ++length) {
        // The sanitizer sees a read beyond the copy, and the result shows one beyond the length.
        const HandleBytes copy(whole.begin(), whole.begin() + static_cast<ptrdiff_t>(length));
        void* ptr = nullptr;
        EXPECT_EQ(umfxIPCOpen(copy.data(), length, 0, &ptr, nullptr), kArg) << length;
        EXPECT_EQ(umfxIPCOpen(whole.data(), length, 0, &ptr, nullptr), kArg) << length;
    }
}

TEST_F(Handles, OneThatWasOpenedBeforeIsStillRefusedWhenCutOffOrStale) {
    const HandleBytes bytes = export_handle(block_);
    const auto open = [&](size_t length) {
        void* seen = nullptr;
        const umf_result_t result = umfxIPCOpen(bytes.data(), length, 0, &seen, nullptr);
        return result == kOk ? umfCloseIPCHandle(seen) : result;
    };
    for (int round = 0; round < 3; ++round) {
        EXPECT_OK(open(bytes.size()));
        EXPECT_EQ(open(bytes.size() - 1), kArg);
    }
    EXPECT_OK(umfFree(block_));
    EXPECT_EQ(open(bytes.size()), kArg);
    EXPECT_OK(umfxIPCTrim());
}

TEST_F(Handles, JunkNeverReachesTheProvider) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    RecordingProvider record(make_shared_os_provider());
    const Provider provider = record.create();
    const Pool pool = make_disjoint_pool(provider.get());
    const HandleBytes good = export_handle(block_);
    EXPECT_EQ(try_open(pool, HandleBytes(good.size(), 0)), kArg);
    EXPECT_EQ(try_open(pool, HandleBytes(good.size(), 0xFF)), kArg);
    for (size_t at = 0; at < good.size(); ++at) {
        HandleBytes junk = good;
        fill_pattern(&junk[at], junk.size() - at, at);
        EXPECT_TRUE(junk == good || try_open(pool, junk) == kArg) << at;
    }
    EXPECT_EQ(record.count(Op::kIpcOpen), 0U);
}

TEST_F(Handles, AHandleOfAnotherKindOfProviderIsRefused) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    RecordingProvider record(make_shared_os_provider());
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_get_ipc_handle = [](void* state, const void*, size_t, void* blob) {
        size_t size = 0;
        EXPECT_OK(RecordingProvider::ops().ext_get_ipc_handle_size(state, &size));
        fill_pattern(blob, size, 1);
        return kOk;
    };
    ops.ext_put_ipc_handle = [](void*, void*) { return kOk; };
    const Provider provider = record.create(ops);
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    const HandleBytes foreign = export_handle(block);
    EXPECT_EQ(try_open(pool_, foreign), kArg);
    void* ptr = nullptr;
    EXPECT_EQ(umfxIPCOpen(foreign.data(), foreign.size(), 0, &ptr, nullptr), kArg);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(pending_blocks(pool), 0U);
}

} // namespace
} // namespace umf::test
