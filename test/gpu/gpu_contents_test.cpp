// calloc and realloc on memory that the host can't touch.
#include "gpu/gpu_rig.hpp"
#include "support/builtin.hpp"

namespace umf::test {
namespace {

using GpuContents = GpuTest;

constexpr size_t kSizes[] = {1, 4097, 70'000, 5 * kMiB + 3};

bool is_zero(const void* ptr, size_t size) {
    std::vector<char> bytes(size, 1);
    gpu_rig().copy(bytes.data(), ptr, size);
    return bytes == std::vector<char>(size);
}

TEST_F(GpuContents, CallocClearsUsedMemory) {
    for (const auto& params : rig_.params_of_each_mode()) {
        const Provider provider = make_provider(rig_.ops(), params.get());
        const Pool pool = make_pool(umfScalablePoolOps(), provider.get());
        for (const size_t size : kSizes) {
            void* used = umfPoolMalloc(pool.get(), size);
            rig_.access().fill(used, size, 1);
            EXPECT_OK(umfPoolFree(pool.get(), used));
            void* block = umfPoolCalloc(pool.get(), size, 1);
            ASSERT_NE(block, nullptr) << umfxLastErrorText();
            EXPECT_TRUE(is_zero(block, size)) << size;
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
        rig_.expect_thread_state_kept();
    }
}

TEST_F(GpuContents, ReallocKeepsTheBytes) {
    for (const auto& params : rig_.params_of_each_mode()) {
        const Provider provider = make_provider(rig_.ops(), params.get());
        const Pool pool = make_pool(umfScalablePoolOps(), provider.get());
        void* block = nullptr;
        size_t kept = 0;
        for (const size_t size : kSizes) {
            block = umfPoolRealloc(pool.get(), block, size);
            ASSERT_NE(block, nullptr) << umfxLastErrorText();
            EXPECT_TRUE(kept == 0 || rig_.access().holds(block, kept, kept)) << size;
            kept = size;
            rig_.access().fill(block, kept, kept);
        }
        EXPECT_OK(umfPoolFree(pool.get(), block));
        rig_.expect_thread_state_kept();
    }
}

} // namespace
} // namespace umf::test
