// Adoption over a provider whose free is the C library's, where valgrind and AddressSanitizer see
// a missing or a second free. test/gpu has the tests with GPU memory and peers.
#include "support/builtin.hpp"
#include "support/fence.hpp"
#include "support/minimal_provider.hpp"
#include "support/pattern.hpp"
#include "support/system.hpp"

#include <umf/ext/adopt.h>

#include <cstdlib>

namespace umf::test {
namespace {

constexpr size_t kSize = 1000;

class Adoption : public testing::Test {
protected:
    Provider make_counting_provider() {
        umf_memory_provider_ops_t ops = minimal_provider_ops();
        ops.free = [](void* state, void* ptr, size_t size) {
            auto& test = *static_cast<Adoption*>(state);
            EXPECT_EQ(size, kSize);
            if (std::exchange(test.refuse_free_, false)) {
                return kSpecific;
            }
            std::free(ptr);
            ++test.frees_;
            return kOk;
        };
        return make_provider(&ops, this);
    }

    void* adopt(umfx_ownership_t ownership) {
        void* ptr = std::malloc(kSize);
        EXPECT_OK(umfxPoolAdopt(pool_.get(), ptr, kSize, ownership));
        return ptr;
    }

    int frees_ = 0;
    bool refuse_free_ = false;
    Provider provider_ = make_counting_provider();
    Pool pool_ = make_pool(umfxAdoptionPoolOps(), provider_.get());
};

TEST_F(Adoption, BorrowedMemoryIsNeverFreed) {
    ManualFence fence;
    const std::array blocks{adopt(UMFX_OWNERSHIP_BORROWED), adopt(UMFX_OWNERSHIP_BORROWED),
                            adopt(UMFX_OWNERSHIP_BORROWED)};
    EXPECT_EQ(usable_size(pool_, offset_by(blocks[0], 8)), kSize - 8);
    EXPECT_OK(umfFree(blocks[0]));
    EXPECT_OK(fence.guard(pool_.get(), blocks[1]));
    pool_.reset();
    EXPECT_EQ(frees_, 0);
    for (void* block : blocks) {
        EXPECT_EQ(pool_of(block), nullptr);
        fill_pattern(block, kSize, 1);
        std::free(block);
    }
}

TEST_F(Adoption, TransferredMemoryIsFreedExactlyOnce) {
    ManualFence fence;
    void* freed = adopt(UMFX_OWNERSHIP_TRANSFERRED);
    void* fenced = adopt(UMFX_OWNERSHIP_TRANSFERRED);
    adopt(UMFX_OWNERSHIP_TRANSFERRED);
    refuse_free_ = true;
    EXPECT_EQ(umfFree(freed), kSpecific);
    EXPECT_OK(umfFree(freed));
    EXPECT_EQ(umfPoolFree(pool_.get(), freed), kArg);
    EXPECT_OK(fence.guard(pool_.get(), fenced));
    EXPECT_EQ(frees_, 1);
    pool_.reset();
    EXPECT_EQ(frees_, 3);
}

TEST_F(Adoption, ARecordThatWasBorrowedCanBeTransferred) {
    void* block = adopt(UMFX_OWNERSHIP_BORROWED);
    EXPECT_OK(umfFree(block));
    EXPECT_OK(umfxPoolAdopt(pool_.get(), block, kSize, UMFX_OWNERSHIP_TRANSFERRED));
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(frees_, 1);
}

TEST_F(Adoption, BadInputLeavesTheMemoryWithItsOwner) {
    constexpr umfx_ownership_t kTransferred = UMFX_OWNERSHIP_TRANSFERRED;
    std::array<char, kSize> memory{};
    const Pool other_kind = make_disjoint_pool(provider_.get());
    EXPECT_EQ(umfxPoolAdopt(other_kind.get(), memory.data(), kSize, kTransferred), kArg);
    EXPECT_EQ(umfxPoolAdopt(nullptr, memory.data(), kSize, kTransferred), kArg);
    EXPECT_EQ(umfxPoolAdopt(pool_.get(), nullptr, kSize, kTransferred), kArg);
    EXPECT_EQ(umfxPoolAdopt(pool_.get(), memory.data(), 0, kTransferred), kArg);
    EXPECT_EQ(umfxPoolAdopt(pool_.get(), memory.data(), SIZE_MAX, kTransferred), kArg);
    EXPECT_EQ(umfxPoolAdopt(pool_.get(), memory.data(), kSize, umfx_ownership_t{}), kArg);

    ASSERT_OK(umfxPoolAdopt(pool_.get(), &memory[100], 100, UMFX_OWNERSHIP_BORROWED));
    for (const auto& [start, size] : {std::pair{100U, 100U}, {150, 10}, {50, 100}, {0, 300}}) {
        EXPECT_EQ(umfxPoolAdopt(pool_.get(), &memory.at(start), size, kTransferred), kArg) << start;
    }
    EXPECT_EQ(umfPoolFree(pool_.get(), &memory[101]), kArg);
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 1), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool_.get()), kUnsupported);

    umf_memory_pool_handle_t untracked = nullptr;
    EXPECT_EQ(umfPoolCreate(umfxAdoptionPoolOps(), provider_.get(), nullptr,
                            UMF_POOL_CREATE_FLAG_DISABLE_TRACKING, &untracked),
              kArg);
    pool_.reset();
    EXPECT_EQ(frees_, 0);
}

TEST(AdoptionOverHostProviders, TransfersOnlyWhatTheProviderCanFree) {
    const size_t size = 2 * page_size();
    for (const Provider& provider : {make_os_provider(), make_fixed_provider(kMiB)}) {
        const Pool pool = make_pool(umfxAdoptionPoolOps(), provider.get());
        void* ptr = nullptr;
        ASSERT_OK(umfMemoryProviderAlloc(provider.get(), size, 0, &ptr));
        void* part = offset_by(ptr, 16);
        EXPECT_EQ(umfxPoolAdopt(pool.get(), part, kSize, UMFX_OWNERSHIP_TRANSFERRED), kArg);
        EXPECT_OK(umfxPoolAdopt(pool.get(), part, kSize, UMFX_OWNERSHIP_BORROWED));
        EXPECT_OK(umfFree(part));
        EXPECT_OK(umfxPoolAdopt(pool.get(), ptr, size, UMFX_OWNERSHIP_TRANSFERRED));
        EXPECT_OK(umfFree(ptr));
    }
}

} // namespace
} // namespace umf::test
