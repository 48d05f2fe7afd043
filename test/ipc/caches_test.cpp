// What the export and import caches let through to the provider.
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/process.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

constexpr size_t kSlab = 64 * kKiB;

class IpcCaches : public testing::Test {
protected:
    /// A block that is a region of its own.
    HandleBytes export_region() {
        regions_.push_back(umfPoolMalloc(proxy_.get(), 4096));
        return export_handle(regions_.back());
    }

    void visit(const HandleBytes& handle) { EXPECT_OK(try_open(consumer_, handle)); }
    size_t mappings() const { return imports_.count(Op::kIpcOpen) - imports_.count(Op::kIpcClose); }

    RecordingProvider exports_{make_shared_os_provider()};
    RecordingProvider imports_{make_shared_os_provider()};
    Provider exporter_ = exports_.create();
    Provider importer_ = imports_.create();
    Pool disjoint_ = make_disjoint_pool(exporter_.get());
    Pool proxy_ = make_pool(umfProxyPoolOps(), exporter_.get());
    Pool consumer_ = make_pool(umfProxyPoolOps(), importer_.get());
    std::vector<void*> regions_;
};

TEST_F(IpcCaches, ARegionIsGotOnceAndPutJustBeforeItsFree) {
    void* first = umfPoolMalloc(disjoint_.get(), 64);
    void* second = umfPoolMalloc(disjoint_.get(), 64);
    for (void* ptr : {first, second, offset_by(first, 9), first}) {
        export_handle(ptr);
    }
    EXPECT_EQ(exports_.calls(Op::kIpcGet), (std::vector<Call>{{Op::kIpcGet, first, kSlab}}));
    umf_ipc_handle_t outlives_its_pool = nullptr;
    size_t size = 0;
    ASSERT_OK(umfGetIPCHandle(first, &outlives_its_pool, &size));
    exports_.take_calls();
    disjoint_.reset();
    EXPECT_EQ(exports_.take_ops(), (std::vector<Op>{Op::kIpcPut, Op::kFree}));
    EXPECT_OK(umfPutIPCHandle(outlives_its_pool));
}

TEST_F(IpcCaches, UnderRacesEachGetIsPutAndTheOpenRunsOnce) {
    for (size_t round = 1; round <= 50; ++round) {
        void* block = umfPoolMalloc(proxy_.get(), 4096);
        on_threads(3, [&](size_t) { visit(export_handle(block)); });
        EXPECT_OK(umfFree(block));
        ASSERT_EQ(exports_.count(Op::kIpcGet), exports_.count(Op::kIpcPut));
        ASSERT_EQ(imports_.count(Op::kIpcOpen), round);
    }
}

TEST_F(IpcCaches, AMappingStaysAfterCloseAndGoesWithItsPool) {
    void* first = umfPoolMalloc(disjoint_.get(), 64);
    void* seen = must_open(consumer_, export_handle(first));
    EXPECT_OK(umfCloseIPCHandle(seen));
    visit(export_handle(umfPoolMalloc(disjoint_.get(), 64)));
    EXPECT_EQ(imports_.count(Op::kIpcOpen), 1U);
    EXPECT_EQ(imports_.count(Op::kIpcClose), 0U);
    imports_.fail(Op::kIpcClose, kUser, 1);
    EXPECT_EQ(umfPoolDestroy(consumer_.release()), kUser);
    EXPECT_EQ(imports_.calls(Op::kIpcClose), (std::vector<Call>{{Op::kIpcClose, seen, kSlab}}));
    EXPECT_EQ(umfCloseIPCHandle(seen), kArg);
}

TEST_F(IpcCaches, CloseNeedsAnAddressInAnOpenBlock) {
    const HandleBytes open = export_handle(umfPoolMalloc(disjoint_.get(), 64));
    void* seen = must_open(consumer_, open);
    EXPECT_EQ(umfCloseIPCHandle(offset_by(seen, 64)), kArg);
    EXPECT_OK(umfCloseIPCHandle(offset_by(seen, 63)));
}

TEST_F(IpcCaches, FailuresOfTheProviderComeThroughAndLeaveNothing) {
    void* block = umfPoolMalloc(proxy_.get(), 4096);
    exports_.fail(Op::kIpcGet, kUser, 1);
    EXPECT_EQ(try_export(block), kUser);
    const HandleBytes handle = export_handle(block);
    imports_.fail(Op::kIpcOpen, kUser, 1);
    EXPECT_EQ(try_open(consumer_, handle), kUser);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(exports_.live_bytes(), 0U);
    EXPECT_EQ(exports_.count(Op::kIpcPut), 1U);
    consumer_.reset();
    EXPECT_EQ(imports_.count(Op::kIpcClose), 0U);
}

TEST_F(IpcCaches, MappingsOfFreedRegionsAreDropped) {
    for (int round = 0; round < 500; ++round) {
        visit(export_region());
        EXPECT_OK(umfFree(regions_.back()));
        ASSERT_LE(mappings(), 8U);
    }
    EXPECT_OK(umfxIPCTrim());
    EXPECT_EQ(mappings(), 0U);
}

TEST_F(IpcCaches, IdleMappingsAreBoundedByDefault) {
    for (int count = 0; count < 1100; ++count) {
        visit(export_region());
    }
    EXPECT_EQ(mappings(), 1024U);
}

TEST_F(IpcCaches, ALimitOfZeroMeansNone) {
    if (ran_in_new_process({.environment = {{"UMF_MAX_OPENED_IPC_HANDLES", "0"}}})) {
        return;
    }
    for (int count = 0; count < 1100; ++count) {
        visit(export_region());
    }
    EXPECT_EQ(mappings(), 1100U);
}

TEST_F(IpcCaches, ALimitWithTrailingJunkIsIgnored) {
    if (ran_in_new_process({.environment = {{"UMF_MAX_OPENED_IPC_HANDLES", "2x"}}})) {
        return;
    }
    for (int count = 0; count < 10; ++count) {
        visit(export_region());
    }
    EXPECT_EQ(mappings(), 10U);
}

TEST_F(IpcCaches, EvictionClosesTheLeastRecentlyOpenedIdleMappingThroughItsOwnProvider) {
    if (ran_in_new_process({.environment = {{"UMF_MAX_OPENED_IPC_HANDLES", "3"}}})) {
        return;
    }
    const std::array<HandleBytes, 3> handles = {export_region(), export_region(), export_region()};
    void* held = must_open(consumer_, handles[0]);
    visit(handles[1]);
    void* oldest_idle = must_open(consumer_, handles[2]);
    visit(handles[1]);
    EXPECT_OK(umfCloseIPCHandle(oldest_idle));
    must_open(disjoint_, export_region());
    EXPECT_EQ(imports_.calls(Op::kIpcClose),
              (std::vector<Call>{{Op::kIpcClose, oldest_idle, 4096}}));
    for (int count = 0; count < 4; ++count) {
        must_open(consumer_, export_region());
    }
    EXPECT_EQ(mappings(), 5U) << "open mappings may exceed the limit";
    EXPECT_OK(umfCloseIPCHandle(held));
}

TEST_F(IpcCaches, ExportsThatNobodyOpensLeaveNothing) {
    const Provider unrecorded = make_shared_os_provider();
    const Pool pool = make_disjoint_pool(unrecorded.get());
    const auto cycle = [&](size_t count) {
        for (size_t round = 0; round < count; ++round) {
            void* block = umfPoolMalloc(pool.get(), 64);
            ASSERT_OK(try_export(block));
            ASSERT_OK(umfFree(block));
        }
    };
    cycle(1000);
    const Resources before = resources_in_use();
    cycle(rounds(200000));
    EXPECT_TRUE(stayed_flat(before, resources_in_use()));
}

TEST_F(IpcCaches, AHundredThousandBlocksAreOpenAtOnce) {
    std::vector<std::pair<void*, void*>> blocks(rounds(100000));
    for (auto& [own, seen] : blocks) {
        own = umfPoolMalloc(disjoint_.get(), 64);
        fill_pattern(own, 64, address_of(own));
        ASSERT_OK(open_handle(consumer_, export_handle(own), &seen));
    }
    for (const auto& [own, seen] : blocks) {
        ASSERT_OK(umfFree(own));
    }
    EXPECT_EQ(pending_blocks(disjoint_), blocks.size());
    for (const auto& [own, seen] : blocks) {
        ASSERT_TRUE(has_pattern(seen, 64, address_of(own)));
        ASSERT_OK(umfCloseIPCHandle(seen));
    }
    EXPECT_EQ(pending_blocks(disjoint_), 0U);
}

} // namespace
} // namespace umf::test
