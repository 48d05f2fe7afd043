// Adopting GPU memory. A second provider plays the other code that allocated it.
#include "gpu/gpu_rig.hpp"
#include "support/builtin.hpp"
#include "support/party.hpp"
#include "support/process.hpp"

#include <umf/experimental/memory_properties.h>
#include <umf/ext/adopt.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 64 * kKiB;

class GpuAdoption : public GpuTest {
protected:
    void SetUp() override {
        serve_if_peer({disjoint_pool_kind(), rig_.provider_kind("Gpu", UMF_MEMORY_TYPE_DEVICE)});
        GpuTest::SetUp();
        if (!IsSkipped()) {
            stranger_ = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
            provider_ = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
            pool_ = make_pool(umfxAdoptionPoolOps(), provider_.get());
            ASSERT_OK(umfMemoryProviderAlloc(stranger_.get(), kSize, 0, &native_));
        }
    }

    // A real driver has no count to ask.
    void expect_allocated(bool expected) {
        if (const TestDriver* driver = rig_.test_driver()) {
            EXPECT_EQ(driver->live(nullptr) - rig_.own_objects(), expected ? 1U : 0U);
        }
    }

    void free_as_its_owner() {
        expect_allocated(true);
        EXPECT_OK(umfMemoryProviderFree(stranger_.get(), native_, kSize));
    }

    Provider stranger_;
    Provider provider_;
    Pool pool_;
    void* native_ = nullptr;
};

TEST_F(GpuAdoption, BorrowedMemoryIsFoundAndNeverFreed) {
    ASSERT_OK(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_BORROWED));
    EXPECT_EQ(pool_of(offset_by(native_, kSize - 1)), pool_.get());
    umf_memory_properties_handle_t properties = nullptr;
    umf_usm_memory_type_t type = UMF_MEMORY_TYPE_UNKNOWN;
    ASSERT_OK(umfGetMemoryPropertiesHandle(native_, &properties));
    EXPECT_OK(
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_POINTER_TYPE, &type, sizeof type));
    EXPECT_EQ(type, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_OK(umfFree(native_));
    EXPECT_EQ(pool_of(native_), nullptr);

    ASSERT_OK(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_BORROWED));
    pool_.reset();
    provider_.reset();
    free_as_its_owner();
}

TEST_F(GpuAdoption, TransferredMemoryIsFreedOnce) {
    ASSERT_OK(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_TRANSFERRED));
    EXPECT_EQ(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_TRANSFERRED), kArg);
    EXPECT_OK(umfPoolFree(pool_.get(), native_));
    expect_allocated(false);
    EXPECT_EQ(umfPoolFree(pool_.get(), native_), kArg);
}

TEST_F(GpuAdoption, DestroyingThePoolFreesTransferredMemory) {
    ASSERT_OK(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_TRANSFERRED));
    pool_.reset();
    expect_allocated(false);
    EXPECT_EQ(pool_of(native_), nullptr);
}

TEST_F(GpuAdoption, APeerSeesABorrowedPartAndHoldsIt) {
    void* part = offset_by(native_, 4096);
    rig_.access().fill(native_, kSize, 1);
    rig_.access().fill(part, 4096, 2);
    ASSERT_OK(umfxPoolAdopt(pool_.get(), part, 4096, UMFX_OWNERSHIP_BORROWED));
    Peer consumer;
    const Block block = exported(part, 4096, 2);
    const Block seen = consumer.open(block);
    EXPECT_TRUE(consumer.holds(seen));
    EXPECT_EQ(umfFree(part), kResources);
    EXPECT_EQ(pool_of(part), pool_.get());
    consumer.close(seen);
    consumer.trim_imports();
    EXPECT_OK(umfFree(part));
    EXPECT_TRUE(consumer.refuses(block));
    free_as_its_owner();
}

TEST_F(GpuAdoption, TransferredMemoryOutlivesItsFreeUntilThePeerCloses) {
    rig_.access().fill(native_, kSize, 1);
    ASSERT_OK(umfxPoolAdopt(pool_.get(), native_, kSize, UMFX_OWNERSHIP_TRANSFERRED));
    Peer consumer;
    const Block seen = consumer.open(exported(native_, kSize, 1));
    EXPECT_OK(umfFree(native_));
    pending_blocks(pool_);
    EXPECT_TRUE(consumer.holds(seen));
    consumer.close(seen);
    consumer.trim_imports();
    pending_blocks(pool_);
    expect_allocated(false);
}

} // namespace
} // namespace umf::test
