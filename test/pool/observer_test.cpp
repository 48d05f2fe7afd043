#include "support/pairing.hpp"
#include "support/recording_provider.hpp"
#include "support/threads.hpp"

#include <umf/ext/error.h>
#include <umf/ext/observer.h>
#include <umf/ext/tiers.h>
#include <umf/pools/pool_proxy.h>

#include <random>

namespace umf::test {
namespace {

// Checks the promises as they are made, as a network library's table of registrations would.
class Registrations {
public:
    umfx_pool_observer_t observer() { return {this, gained, losing}; }

    bool cover(const void* block, size_t size) {
        const std::lock_guard lock(mutex_);
        auto range = ranges_.upper_bound(address_of(block));
        return range != ranges_.begin() &&
               (--range)->first + range->second >= address_of(block) + size;
    }

    size_t count() {
        const std::lock_guard lock(mutex_);
        return ranges_.size();
    }

    std::atomic<size_t> gains = 0;
    std::atomic<size_t> accepts = SIZE_MAX;

private:
    static umf_result_t gained(void* context, void* base, size_t size) {
        auto& self = *static_cast<Registrations*>(context);
        if (self.gains++ >= self.accepts) {
            return kUser;
        }
        EXPECT_FALSE(self.cover(base, 1));
        const std::lock_guard lock(self.mutex_);
        self.ranges_[address_of(base)] = size;
        return kOk;
    }

    static void losing(void* context, void* base, size_t size) {
        auto& self = *static_cast<Registrations*>(context);
        const std::lock_guard lock(self.mutex_);
        EXPECT_EQ(self.ranges_[address_of(base)], size);
        self.ranges_.erase(address_of(base));
    }

    std::mutex mutex_;
    std::map<uintptr_t, size_t> ranges_;
};

TEST(TieredPool, SendsAnObserverToItsTiers) {
    const Provider provider = make_os_provider();
    const Pool tier = make_scalable_pool(provider.get());
    umf_memory_pool_handle_t handle = tier.get();
    ASSERT_OK(umfxTieredPoolCreate(&handle, 1, nullptr, &handle));
    Registrations seen;
    const umfx_pool_observer_t observer = seen.observer();
    EXPECT_EQ(umfxPoolAddObserver(handle, &observer), kUnsupported);
    EXPECT_NE(std::string(umfxLastErrorText()).find("its tiers"), std::string::npos);
    EXPECT_OK(umfPoolDestroy(handle));
}

class Observer : public PairingTest {
protected:
    void TearDown() override {
        pool_.reset();
        EXPECT_EQ(seen_.count(), 0U);
    }

    Registrations seen_;
    const umfx_pool_observer_t observer_ = seen_.observer();
};

TEST_P(Observer, HearsOfOldRangesAndNewOnes) {
    void* earlier = allocate_filled(3 * kMiB, 1);
    ASSERT_OK(umfxPoolAddObserver(pool_.get(), &observer_));
    EXPECT_TRUE(seen_.cover(earlier, 3 * kMiB));
    void* later = allocate_filled(9 * kMiB, 2);
    EXPECT_TRUE(seen_.cover(later, 9 * kMiB));
    ASSERT_OK(umfPoolFree(pool_.get(), later));
    umfPoolTrimMemory(pool_.get(), 0);
    EXPECT_FALSE(seen_.cover(later, 9 * kMiB));
    EXPECT_TRUE(seen_.cover(earlier, 3 * kMiB));
    EXPECT_TRUE(has_pattern(earlier, 3 * kMiB, 1));
}

TEST_P(Observer, EveryBlockLiesInOneRangeWhileThreadsGrowAndTrim) {
    ASSERT_OK(umfxPoolAddObserver(pool_.get(), &observer_));
    on_threads(4, [&](size_t thread) {
        std::mt19937_64 random(thread);
        std::array<std::pair<void*, size_t>, 16> blocks{};
        for (size_t round = 0; round < 1000; ++round) {
            auto& [block, size] = blocks[random() % blocks.size()];
            EXPECT_TRUE(block == nullptr || seen_.cover(block, size));
            EXPECT_OK(umfPoolFree(pool_.get(), block));
            size = 1 + random() % (size_t{1} << (6 + random() % 16));
            block = umfPoolMalloc(pool_.get(), size);
            ASSERT_TRUE(seen_.cover(block, size));
            if (round % 100 == 0) {
                umfPoolTrimMemory(pool_.get(), 0);
            }
        }
    });
}

TEST_P(Observer, ARefusalFailsTheAllocationAndLosesNothing) {
    seen_.accepts = 0;
    ASSERT_OK(umfxPoolAddObserver(pool_.get(), &observer_));
    EXPECT_EQ(umfPoolMalloc(pool_.get(), kMiB), nullptr);
    seen_.accepts = SIZE_MAX;
    EXPECT_TRUE(seen_.cover(allocate_filled(kMiB, 1), kMiB));
}

TEST_P(Observer, RemovalLosesEveryRangeAndEndsTheCalls) {
    ASSERT_OK(umfxPoolAddObserver(pool_.get(), &observer_));
    EXPECT_EQ(umfxPoolAddObserver(pool_.get(), &observer_), kArg);
    allocate_filled(kMiB, 1);
    ASSERT_OK(umfxPoolRemoveObserver(pool_.get(), &observer_));
    EXPECT_EQ(seen_.count(), 0U);
    allocate_filled(20 * kMiB, 2);
    EXPECT_EQ(seen_.count(), 0U);
    EXPECT_EQ(umfxPoolRemoveObserver(pool_.get(), &observer_), kArg);
}

INSTANTIATE_TEST_SUITE_P(
    Builtin, Observer,
    testing::ValuesIn(pairings(core_pool_kinds(), {private_os_kind(), anonymous_shared_os_kind()})),
    pairing_name);

TEST(Observers, AFailedAdditionTakesBackWhatItWasShown) {
    Registrations seen;
    const Provider provider = make_os_provider();
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    for (int block = 0; block < 3; ++block) {
        ASSERT_NE(umfPoolMalloc(pool.get(), kMiB), nullptr);
    }
    seen.accepts = 2;
    const umfx_pool_observer_t observer = seen.observer();
    EXPECT_EQ(umfxPoolAddObserver(pool.get(), &observer), kUser);
    EXPECT_EQ(seen.count(), 0U);
    EXPECT_EQ(umfxPoolRemoveObserver(pool.get(), &observer), kArg);
}

TEST(Observers, ManyBlocksTakeFewRegistrationsAndNoPageIsPurged) {
    Registrations seen;
    RecordingProvider record;
    const Provider provider = record.create();
    const Pool pool = make_scalable_pool(provider.get());
    const umfx_pool_observer_t observer = seen.observer();
    ASSERT_OK(umfxPoolAddObserver(pool.get(), &observer));
    std::vector<void*> blocks(4000);
    for (void*& block : blocks) {
        block = umfPoolMalloc(pool.get(), 4 * kKiB);
    }
    EXPECT_LE(seen.gains, 10U);
    for (size_t index = 0; index < blocks.size(); ++index) {
        ASSERT_OK(umfPoolFree(pool.get(), index % 200 != 0 ? blocks[index] : nullptr));
    }
    ASSERT_OK(umfPoolTrimMemory(pool.get(), 0));
    for (const Op op : {Op::kPurgeForce, Op::kPurgeLazy, Op::kSplit, Op::kMerge}) {
        EXPECT_EQ(record.count(op), 0U);
    }
}

TEST(Observers, BadArgumentsAndTheNinthAreRefused) {
    std::array<Registrations, 9> seen;
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    umfx_pool_observer_t observer = seen[0].observer();
    EXPECT_EQ(umfxPoolAddObserver(nullptr, &observer), kArg);
    EXPECT_EQ(umfxPoolAddObserver(pool.get(), nullptr), kArg);
    observer.losing = nullptr;
    EXPECT_EQ(umfxPoolAddObserver(pool.get(), &observer), kArg);
    for (Registrations& one : seen) {
        observer = one.observer();
        EXPECT_EQ(umfxPoolAddObserver(pool.get(), &observer),
                  &one != &seen.back() ? kOk : kResources);
    }
}

} // namespace
} // namespace umf::test
