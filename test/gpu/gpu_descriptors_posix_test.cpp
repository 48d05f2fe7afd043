// A program may close the descriptors of an export, and reuse their numbers.
#include "gpu/gpu_rig.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace umf::test {
namespace {

// A real driver keeps descriptors of its own, which it does not watch.
using GpuDescriptors = TestDriverTest;

TEST_F(GpuDescriptors, AFileThatTookAnExportsNumberIsNeitherOpenedNorClosed) {
    const auto params = rig_.params_of_each_mode().back();
    const Provider provider = make_provider(rig_.ops(), params.get());
    size_t size = 0;
    ASSERT_OK(umfMemoryProviderGetIPCHandleSize(provider.get(), &size));
    HandleBytes first(size);
    HandleBytes stale(size);
    HandleBytes fresh(size);
    void* block = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(provider.get(), 4 * kMiB, 0, &block));
    rig_.access().fill(block, kMiB, 1);
    const auto get = [&](HandleBytes& blob) {
        return umfMemoryProviderGetIPCHandle(provider.get(), block, kMiB, blob.data());
    };
    // After this the driver, and the socket, have all the descriptors that they keep.
    ASSERT_OK(get(first));
    ASSERT_OK(umfMemoryProviderPutIPCHandle(provider.get(), first.data()));
    const int file = memfd_create("the program's", MFD_CLOEXEC);
    const auto before = open_descriptors();
    ASSERT_OK(get(stale));
    std::vector<int> taken;
    for (const auto& [number, target] : open_descriptors()) {
        if (!before.contains(number) && target.find("test-driver") != std::string::npos) {
            taken.push_back(dup2(file, number));
        }
    }
    ASSERT_FALSE(taken.empty());

    void* opened = nullptr;
    EXPECT_NE(umfMemoryProviderOpenIPCHandle(provider.get(), stale.data(), &opened), kOk);
    ASSERT_OK(get(fresh));
    EXPECT_OK(umfMemoryProviderPutIPCHandle(provider.get(), stale.data()));
    ASSERT_OK(umfMemoryProviderOpenIPCHandle(provider.get(), fresh.data(), &opened));
    EXPECT_TRUE(rig_.access().holds(opened, kMiB, 1));
    EXPECT_OK(umfMemoryProviderCloseIPCHandle(provider.get(), opened, kMiB));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), block, 4 * kMiB));
    for (const int number : taken) {
        EXPECT_EQ(close(number), 0);
    }
    close(file);
}

} // namespace
} // namespace umf::test
