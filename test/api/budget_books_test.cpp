// A budget's count stays true whatever a provider or its client does with sizes and bounds.
#include "support/calls.hpp"
#include "support/minimal_provider.hpp"
#include "support/process.hpp"
#include "support/recording_provider.hpp"

#include <umf.h>
#include <umf/experimental/ctl.h>

namespace umf::test {
namespace {

class BudgetBooks : public testing::Test {
protected:
    static constexpr size_t kLimit = 4 * kMiB;

    void SetUp() override { budget_ = make_budget(kLimit); }

    void cap(const Provider& provider) {
        EXPECT_OK(umfxMemoryProviderSetBudget(provider.get(), budget_.get()));
    }

    size_t used() const { return stats_of(budget_).used; }

    OwnedBudget budget_;
};

TEST_F(BudgetBooks, JoiningTheSameBudgetAgainChargesNothing) {
    const Provider provider = make_os_provider();
    cap(provider);
    void* block = allocate(provider, kLimit);
    cap(provider);
    EXPECT_EQ(used(), kLimit);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), block, kLimit));
    EXPECT_EQ(used(), 0U);
}

TEST_F(BudgetBooks, ABlockFromBeforeTheBudgetMergesWithALaterOne) {
    const Provider provider = make_fixed_provider(kLimit);
    void* earlier = allocate(provider, kMiB);
    cap(provider);
    void* later = allocate(provider, 2 * kMiB);
    ASSERT_OK(umfMemoryProviderAllocationMerge(provider.get(), earlier, later, 3 * kMiB));
    EXPECT_EQ(used(), 3 * kMiB);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), earlier, 3 * kMiB));
    EXPECT_EQ(used(), 0U);
}

TEST_F(BudgetBooks, MemoryThatIsHandedOutAgainIsChargedOnce) {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void*, size_t, size_t, void** out) {
        *out = pointer_to(kGiB);
        return kOk;
    };
    ops.free = [](void*, void*, size_t) { return kOk; };
    const Provider provider = make_provider(&ops, nullptr);
    cap(provider);
    // Like the C library's free, this provider's takes no notice of the size.
    EXPECT_OK(umfMemoryProviderFree(provider.get(), allocate(provider, kMiB), 1));
    void* again = allocate(provider, kMiB);
    EXPECT_EQ(used(), kMiB);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), again, kMiB));
    EXPECT_EQ(used(), 0U);
}

TEST_F(BudgetBooks, ARequestThatWouldWrapTheCountNeverReachesTheProvider) {
    RecordingProvider record;
    const Provider provider = record.create();
    cap(provider);
    void* block = allocate(provider, kMiB);
    void* more = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), SIZE_MAX, 0, &more), kOom);
    EXPECT_EQ(record.count(Op::kAlloc), 1U);
    EXPECT_EQ(used(), kMiB);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), block, kMiB));
}

TEST_F(BudgetBooks, ARequestThatFailsWhileTheBudgetIsSetCostsNothing) {
    static std::function<void()> meanwhile;
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void*, size_t, size_t, void**) {
        std::exchange(meanwhile, {})();
        return kUser;
    };
    const Provider provider = make_provider(&ops, nullptr);
    meanwhile = [&] {
        cap(provider);
        EXPECT_EQ(used(), kMiB);
    };
    void* block = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), kMiB, 0, &block), kUser);
    EXPECT_EQ(used(), 0U);
}

TEST_F(BudgetBooks, ReallocInAClientsPoolMakesRoom) {
    const Provider provider = make_os_provider();
    cap(provider);
    umf_memory_pool_ops_t ops = *umfScalablePoolOps();
    ops.realloc = [](void* state, void* block, size_t size) {
        return umfScalablePoolOps()->realloc(state, block, size);
    };
    const Pool pool = make_pool(&ops, provider.get());
    const Pool idle = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 100);
    ASSERT_NE(block, nullptr);
    ASSERT_OK(umfFree(umfPoolMalloc(idle.get(), 2 * kMiB)));
    ASSERT_EQ(used(), kLimit);

    void* larger = umfPoolRealloc(pool.get(), block, 2 * kMiB);
    ASSERT_NE(larger, nullptr) << umfxLastErrorText();
    EXPECT_EQ(umfPoolRealloc(pool.get(), larger, 2 * kLimit), nullptr);
    const auto count = [&] {
        size_t blocks = SIZE_MAX;
        EXPECT_OK(umfCtlGet("umf.pool.by_handle.{}.stats.alloc_count", &blocks, sizeof blocks,
                            pool.get()));
        return blocks;
    };
    EXPECT_EQ(count(), 1U);
    EXPECT_EQ(umfPoolRealloc(pool.get(), larger, 0), nullptr);
    EXPECT_EQ(count(), 0U);
}

TEST_F(BudgetBooks, TheLeakReportReadsThem) {
    if (ran_in_new_process({.environment = {{"UMF_REPORT_LEAKS", "1"}}})) {
        return;
    }
    const Provider provider = make_os_provider();
    void* earlier = allocate(provider, 1000);
    cap(provider);
    void* later = allocate(provider, 5000);
    testing::internal::CaptureStderr();
    const umf_result_t ended = umfTearDown();
    const std::string report = testing::internal::GetCapturedStderr();
    EXPECT_OK(ended);
    EXPECT_NE(report.find("provider \"OS\": 6000 bytes"), std::string::npos) << report;
    EXPECT_OK(umfInit());
    EXPECT_OK(umfMemoryProviderFree(provider.get(), earlier, 1000));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), later, 5000));
}

TEST(NamedBudgets, HaveRoomFor1024Names) {
    if (ran_in_new_process()) {
        return;
    }
    const auto set_limit = [](size_t number) {
        size_t limit = kMiB;
        return umfCtlSet("umf.budget.{}.limit", &limit, sizeof limit,
                         ("b" + std::to_string(number)).c_str());
    };
    for (size_t number = 0; number < 1024; ++number) {
        ASSERT_OK(set_limit(number));
    }
    EXPECT_EQ(set_limit(1024), kResources);
    EXPECT_OK(set_limit(0));
}

} // namespace
} // namespace umf::test
