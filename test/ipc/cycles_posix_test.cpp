// The two sides of a pair that goes through a million cycles of allocate, export, open, close and
// free. Handles travel in batches, and each side watches its own resources.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/system.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace umf::test {
namespace {

constexpr size_t kBatch = 100;
constexpr size_t kWarmUpBatches = 50;
constexpr size_t kBlockSize = 4096;
constexpr size_t kMarked = 64;

/// Taken before GoogleTest prints anything.
const int to_peer = [] { // NOLINT(cert-err58-cpp)
    const int copy = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return copy;
}();

bool send(const void* bytes, size_t size) {
    return write(to_peer, bytes, size) == static_cast<ssize_t>(size);
}

bool receive(void* bytes, size_t size) {
    return std::fread(bytes, size, 1, stdin) == 1;
}

class Cycles : public testing::Test {
protected:
    void SetUp() override { ASSERT_OK(umfPoolGetIPCHandleSize(pool_.get(), &handle_size_)); }

    static void run_flat(const std::function<void(uint64_t first_seed)>& batch) {
        Resources warm;
        for (size_t index = 0; index < kWarmUpBatches + rounds(1000000) / kBatch; ++index) {
            if (index == kWarmUpBatches) {
                warm = resources_in_use();
            } else if (index > kWarmUpBatches && index % 250 == 0) {
                ASSERT_TRUE(stayed_flat(warm, resources_in_use(), {0, 2 * kBatch, kMiB})) << index;
            }
            batch(index * kBatch);
            ASSERT_FALSE(HasFailure());
        }
        const testing::AssertionResult flat =
            stayed_flat(warm, resources_in_use(), {0, 2 * kBatch, kMiB});
        EXPECT_TRUE(flat);
        std::cout << flat.message() << "\n";
    }

    Provider provider_ = make_shared_os_provider();
    Pool pool_ = make_pool(umfProxyPoolOps(), provider_.get());
    size_t handle_size_ = 0;
};

TEST_F(Cycles, Producer) {
    run_flat([this](uint64_t seed) {
        std::array<void*, kBatch> blocks{};
        for (void*& block : blocks) {
            block = umfPoolMalloc(pool_.get(), kBlockSize);
            ASSERT_NE(block, nullptr) << umfxLastErrorText();
            fill_pattern(block, kMarked, seed++);
        }
        HandleBytes handles;
        for (void* block : blocks) {
            const HandleBytes handle = export_handle(block);
            handles.insert(handles.end(), handle.begin(), handle.end());
        }
        char done = 0;
        ASSERT_TRUE(send(handles.data(), handles.size()) && receive(&done, 1));
        for (void* block : blocks) {
            ASSERT_OK(umfFree(block));
            // An inaccessible mapping takes the address for good. Neighbours merge into one.
            ASSERT_EQ(mmap(block, kBlockSize, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                      block);
        }
    });
    EXPECT_TRUE(send("!", 1));
}

TEST_F(Cycles, Consumer) {
    run_flat([this](uint64_t seed) {
        HandleBytes handle(handle_size_);
        for (size_t index = 0; index < kBatch; ++index) {
            void* seen = nullptr;
            ASSERT_TRUE(receive(handle.data(), handle.size()));
            ASSERT_OK(open_handle(pool_, handle, &seen));
            ASSERT_TRUE(has_pattern(seen, kMarked, seed++));
            ASSERT_OK(umfCloseIPCHandle(seen));
        }
        ASSERT_TRUE(send("!", 1));
    });
    char done = 0;
    EXPECT_TRUE(receive(&done, 1));
}

} // namespace
} // namespace umf::test
