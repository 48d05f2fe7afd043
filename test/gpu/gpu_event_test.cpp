// Freeing a block after an event, on every built-in pool.
#include "gpu/gpu_rig.hpp"

#include <umf/ext/deferred.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 4096;
constexpr uint64_t kSeed = 5;

// The device is about to copy `source_` to `target_`.
class FreeAfterEvent : public GpuTest, public testing::WithParamInterface<PoolKind> {
protected:
    void SetUp() override {
        GpuTest::SetUp();
        if (IsSkipped()) {
            return;
        }
        provider_ = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
        pool_ = GetParam().make(provider_.get(), 0);
        ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), kSize, 0, &target_));
        source_ = umfPoolMalloc(pool_.get(), kSize);
        ASSERT_NE(source_, nullptr);
        rig_.access().fill(source_, kSize, kSeed);
        copy_ = rig_.stall_copy(target_, source_, kSize);
    }

    void TearDown() override {
        if (copy_) {
            copy_->finish();
            EXPECT_TRUE(rig_.access().holds(target_, kSize, kSeed));
            EXPECT_OK(umfMemoryProviderFree(provider_.get(), target_, kSize));
        }
        pool_.reset();
    }

    // Makes the next query of the event give a result.
    bool plan_query(int result) {
        if (rig_.test_driver() != nullptr) {
            rig_.test_driver()->fail(rig_.facts().event_query, 1, result);
        }
        return rig_.test_driver() != nullptr;
    }

    Provider provider_;
    Pool pool_;
    void* source_ = nullptr;
    void* target_ = nullptr;
    std::unique_ptr<StalledCopy> copy_;
};

TEST_P(FreeAfterEvent, TheBlockIsNotReusedUntilTheEvent) {
    ASSERT_OK(copy_->free_after(pool_.get(), source_));
    for (int round = 0; round < 64; ++round) {
        EXPECT_NE(umfPoolMalloc(pool_.get(), kSize), source_);
    }
    EXPECT_EQ(pending_blocks(pool_), 1U);
    copy_->finish();
    EXPECT_EQ(pending_blocks(pool_), 0U);
    EXPECT_EQ(umfPoolFree(pool_.get(), source_), kArg);
}

TEST_P(FreeAfterEvent, ABadAddressIsRefused) {
    EXPECT_EQ(copy_->free_after(pool_.get(), offset_by(source_, 8)), kArg);
    EXPECT_EQ(copy_->free_after(nullptr, source_), kArg);
    EXPECT_EQ(pending_blocks(pool_), 0U);
}

TEST_P(FreeAfterEvent, AnEventThatCannotBeQueriedIsRefused) {
    if (!plan_query(rig_.facts().out_of_memory)) {
        GTEST_SKIP() << "needs the test driver";
    }
    EXPECT_EQ(copy_->free_after(pool_.get(), source_), kOom);
    EXPECT_EQ(pending_blocks(pool_), 0U);
    copy_->finish();
    EXPECT_OK(umfPoolFree(pool_.get(), source_));
}

TEST_P(FreeAfterEvent, DestroyingThePoolWaitsForTheEvent) {
    ASSERT_OK(copy_->free_after(pool_.get(), source_));
    std::atomic<bool> resumed = false;
    std::thread device([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
        resumed = true;
        copy_->finish();
    });
    pool_.reset();
    EXPECT_TRUE(resumed);
    device.join();
}

TEST_P(FreeAfterEvent, AnUnansweredQueryKeepsTheBlock) {
    ASSERT_OK(copy_->free_after(pool_.get(), source_));
    if (!plan_query(rig_.facts().out_of_memory)) {
        GTEST_SKIP() << "needs the test driver";
    }
    EXPECT_EQ(pending_blocks(pool_), 1U);
    EXPECT_NE(rig_.test_driver()->failed_call(), nullptr);
}

TEST_P(FreeAfterEvent, FailedWorkReleasesTheBlockAndIsReportedOnce) {
    ASSERT_OK(copy_->free_after(pool_.get(), source_));
    copy_->finish();
    if (!plan_query(rig_.facts().device_fault)) {
        GTEST_SKIP() << "needs the test driver";
    }
    size_t pending = 1;
    EXPECT_EQ(umfxPoolCollect(pool_.get(), &pending), kUser);
    EXPECT_EQ(pending, 0U);
    EXPECT_OK(umfxPoolCollect(pool_.get(), nullptr));
}

INSTANTIATE_TEST_SUITE_P(Gpu, FreeAfterEvent, testing::ValuesIn(core_pool_kinds()),
                         [](const auto& test) { return test.param.name; });

} // namespace
} // namespace umf::test
