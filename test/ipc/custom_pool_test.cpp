// A client's pool hides its blocks, so there the unit of IPC is the region.
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"

namespace umf::test {
namespace {

constexpr size_t kSize = 256 * kKiB;

class IpcInAClientsPool : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_NE(block_, nullptr);
        fill_pattern(block_, kSize, 1);
    }

    RecordingProvider record_{make_shared_os_provider()};
    Provider provider_ = record_.create();
    RecordingPool pool_record_;
    Pool pool_ = pool_record_.create(provider_.get());
    Pool consumer_ = make_disjoint_pool(provider_.get(), {}, UMF_POOL_CREATE_FLAG_DISABLE_TRACKING);
    void* block_ = umfPoolMalloc(pool_.get(), kSize);
};

TEST_F(IpcInAClientsPool, AnOpenRegionOutlivesItsFree) {
    const HandleBytes handle = export_handle(block_);
    void* seen = must_open(consumer_, handle);
    ASSERT_NE(seen, nullptr);
    EXPECT_OK(umfPoolFree(pool_.get(), block_));
    EXPECT_EQ(pool_of(block_), nullptr);
    EXPECT_EQ(try_open(consumer_, handle), kArg);
    pending_blocks(pool_);
    EXPECT_EQ(record_.live_bytes(), kSize);
    EXPECT_TRUE(has_pattern(seen, kSize, 1));
    EXPECT_OK(umfCloseIPCHandle(seen));
    EXPECT_EQ(pending_blocks(pool_), 0U);
    EXPECT_EQ(record_.live_bytes(), 0U);
}

TEST_F(IpcInAClientsPool, ASplitNeverHarmsAnOpenRegion) {
    void* seen = must_open(consumer_, export_handle(block_));
    ASSERT_NE(seen, nullptr);
    auto* stand_in = pool_record_.provider();
    if (umfMemoryProviderAllocationSplit(stand_in, block_, kSize, kSize / 2) == kOk) {
        EXPECT_OK(umfMemoryProviderFree(stand_in, offset_by(block_, kSize / 2), kSize / 2));
    }
    EXPECT_TRUE(has_pattern(seen, kSize, 1));
    EXPECT_OK(umfCloseIPCHandle(seen));
}

TEST_F(IpcInAClientsPool, AnOpenBlockOfAPoolOnItsStandInOutlivesBothPools) {
    Pool inner = make_disjoint_pool(pool_record_.provider());
    void* block = umfPoolMalloc(inner.get(), kSize);
    ASSERT_NE(block, nullptr);
    fill_pattern(block, kSize, 2);
    void* seen = must_open(consumer_, export_handle(block));
    ASSERT_NE(seen, nullptr);
    inner.reset();
    pool_.reset();
    EXPECT_EQ(record_.live_bytes(), kSize);
    EXPECT_TRUE(has_pattern(seen, kSize, 2));
    EXPECT_OK(umfCloseIPCHandle(seen));
    pending_blocks(consumer_);
    EXPECT_EQ(record_.live_bytes(), 0U);
    EXPECT_EQ(record_.count(Op::kFree), 2U);
}

TEST_F(IpcInAClientsPool, AParkedRegionNeverGoesBackFromInsideAClientsProvider) {
    void* seen = must_open(consumer_, export_handle(block_));
    ASSERT_NE(seen, nullptr);
    EXPECT_OK(umfPoolFree(pool_.get(), block_));
    EXPECT_OK(umfCloseIPCHandle(seen));

    const Provider plain = make_os_provider();
    const Pool bookkeeping = make_disjoint_pool(plain.get());
    static umf_memory_pool_handle_t used_inside = nullptr;
    used_inside = bookkeeping.get();
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.get_cache_line_size = [](void* /*state*/, size_t* /*out*/) {
        return umfFree(umfPoolMalloc(used_inside, 64));
    };
    RecordingProvider record;
    size_t ignored = 0;
    EXPECT_OK(umfMemoryProviderGetCacheLineSize(record.create(ops).get(), &ignored));
    EXPECT_EQ(record_.live_bytes(), kSize);
    pending_blocks(pool_);
    EXPECT_EQ(record_.live_bytes(), 0U);
}

TEST_F(IpcInAClientsPool, ThePoolsOwnImportsCloseBeforeItsRegionsGo) {
    must_open(pool_, export_handle(block_));
    pool_.reset();
    EXPECT_EQ(record_.count(Op::kIpcClose), 1U);
    EXPECT_EQ(record_.live_bytes(), 0U);
}

} // namespace
} // namespace umf::test
