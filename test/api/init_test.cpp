#include "support/process.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf.h>

namespace umf::test {
namespace {

/// Uses the library before main and after it, with no call to umfInit.
class StaticClient {
public:
    StaticClient() {
        umf_os_memory_provider_params_handle_t params = nullptr;
        umfOsMemoryProviderParamsCreate(&params);
        umf_memory_provider_handle_t provider = nullptr;
        umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider);
        umfOsMemoryProviderParamsDestroy(params);
        umfPoolCreate(umfDisjointPoolOps(), provider, nullptr, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                      &pool);
        block = umfPoolMalloc(pool, 100);
    }
    StaticClient(const StaticClient&) = delete;
    StaticClient& operator=(const StaticClient&) = delete;
    ~StaticClient() {
        if (checks_at_exit && (umfFree(block) != kOk || umfPoolMalloc(pool, 5000) == nullptr ||
                               umfPoolDestroy(pool) != kOk)) {
            std::_Exit(1);
        }
    }

    umf_memory_pool_handle_t pool = nullptr;
    void* block = nullptr;
    bool checks_at_exit = false;
};

StaticClient static_client; // NOLINT(cert-err58-cpp)

void expect_a_new_pool_works() {
    const Provider provider = make_os_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 100);
    EXPECT_EQ(pool_of(block), pool.get());
    EXPECT_OK(umfFree(block));
}

TEST(Init, TheVersionIsOnePointZero) {
    EXPECT_EQ(umfGetCurrentVersion(), 0x10000);
}

TEST(Init, StaticConstructorsAndDestructorsNeedNoCall) {
    if (ran_in_new_process()) {
        return;
    }
    ASSERT_NE(static_client.block, nullptr);
    EXPECT_EQ(pool_of(static_client.block), static_client.pool);
    static_client.checks_at_exit = true;
}

TEST(Init, BalancedCallsOnManyThreadsChangeNothing) {
    const Provider provider = make_os_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 100);
    on_threads(4, [](size_t) {
        for (int round = 0; round < 1000; ++round) {
            EXPECT_OK(umfInit());
            EXPECT_OK(umfTearDown());
        }
    });
    EXPECT_EQ(pool_of(block), pool.get());
}

TEST(Init, AtZeroSurvivorsAreUnknownAndGetNoCallbacks) {
    if (ran_in_new_process()) {
        return;
    }
    // Never destroyed, since their own clean-up would be refused as well.
    static auto* provider_record = new RecordingProvider;
    static auto* pool_record = new RecordingPool;
    auto* provider = provider_record->create().release();
    auto* pool = pool_record->create(provider).release();
    void* block = umfPoolMalloc(pool, 4096);
    ASSERT_NE(block, nullptr);
    provider_record->take_calls();
    pool_record->take_calls();

    EXPECT_OK(umfTearDown());
    EXPECT_EQ(pool_of(block), nullptr);
    EXPECT_EQ(umfPoolDestroy(pool), kUnknown);
    EXPECT_EQ(umfMemoryProviderDestroy(provider), kUnknown);
    EXPECT_EQ(pool_record->take_ops(), std::vector<Op>{});
    EXPECT_EQ(provider_record->take_ops(), std::vector<Op>{});

    EXPECT_OK(umfInit());
    EXPECT_EQ(pool_of(block), nullptr);
    expect_a_new_pool_works();
}

TEST(Init, SurplusTeardownsDoNothingAndCreationStartsAfresh) {
    if (ran_in_new_process()) {
        return;
    }
    Resources early;
    for (int round = 0; round < 200; ++round) {
        EXPECT_OK(umfTearDown());
        EXPECT_OK(umfTearDown());
        expect_a_new_pool_works();
        early = round == 10 ? resources_in_use() : early;
    }
    EXPECT_TRUE(stayed_flat(early, resources_in_use()));
}

} // namespace
} // namespace umf::test
