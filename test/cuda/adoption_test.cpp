// What the CUDA provider checks before it stands for memory that other code allocated.
#include "cuda/cuda_rig.hpp"

#include <umf/ext/adopt.h>

namespace umf::test {
namespace {

using CudaAdoption = GpuTest;

constexpr umfx_ownership_t kBorrowed = UMFX_OWNERSHIP_BORROWED;
constexpr umfx_ownership_t kTransferred = UMFX_OWNERSHIP_TRANSFERRED;
constexpr size_t kSize = 64 * kKiB;

void* allocate(const Provider& provider, size_t size) {
    void* memory = nullptr;
    EXPECT_OK(umfMemoryProviderAlloc(provider.get(), size, 0, &memory));
    return memory;
}

umf_result_t try_borrow(const Provider& provider, void* memory, size_t size) {
    const Pool pool = make_pool(umfxAdoptionPoolOps(), provider.get());
    return umfxPoolAdopt(pool.get(), memory, size, kBorrowed);
}

TEST_F(CudaAdoption, TakesOnlyTheProvidersTypeOfMemory) {
    for (const umf_usm_memory_type_t actual : kMemoryTypes) {
        const Provider stranger = rig_.make_provider(0, actual);
        void* memory = allocate(stranger, kSize);
        for (const umf_usm_memory_type_t wanted : kMemoryTypes) {
            EXPECT_EQ(try_borrow(rig_.make_provider(0, wanted), memory, kSize),
                      wanted == actual ? kOk : kArg)
                << "type " << actual << " for a provider of type " << wanted;
        }
        EXPECT_OK(umfMemoryProviderFree(stranger.get(), memory, kSize));
    }
}

TEST_F(CudaAdoption, TakesOnlyTheProvidersDevice) {
    if (rig_.device_count() < 2) {
        GTEST_SKIP() << "needs two devices";
    }
    const Provider stranger = rig_.make_provider(1, UMF_MEMORY_TYPE_DEVICE);
    void* memory = allocate(stranger, kSize);
    EXPECT_EQ(try_borrow(rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE), memory, kSize), kArg);
    EXPECT_OK(try_borrow(rig_.make_provider(1, UMF_MEMORY_TYPE_DEVICE), memory, kSize));
    EXPECT_OK(umfMemoryProviderFree(stranger.get(), memory, kSize));
}

TEST_F(CudaAdoption, TakesNothingBeyondAnAllocationAndOwnsOnlyAWholeOne) {
    for (const Provider& provider :
         {rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE), make_virtual_provider()}) {
        const Pool pool = make_pool(umfxAdoptionPoolOps(), provider.get());
        void* memory = allocate(provider, kCudaPage);
        void* part = offset_by(memory, kSize);
        EXPECT_EQ(umfxPoolAdopt(pool.get(), part, kCudaPage, kBorrowed), kArg);
        EXPECT_EQ(umfxPoolAdopt(pool.get(), part, kSize, kTransferred), kArg);
        EXPECT_OK(try_borrow(provider, part, kSize));
        EXPECT_OK(umfxPoolAdopt(pool.get(), memory, kCudaPage, kTransferred));
        EXPECT_OK(umfFree(memory));
    }
}

} // namespace
} // namespace umf::test
