// The provider among a program's own descriptors, and across a fork.
#include "level_zero/sharing_fixture.hpp"
#include "support/builtin.hpp"
#include "support/posix.hpp"

#include <umf/ext/level_zero.h>

#include <fcntl.h>
#include <unistd.h>

namespace umf::test {
namespace {

TEST_F(LevelZeroSharing, AnImportClosesNoFileThatTookItsDescriptorsNumber) {
    use(make_sharer(1, 0));
    const HandleBytes blob = get();
    int file = -1;
    std::function<void()> interfere = [&] { file = open("/dev/null", O_RDONLY | O_CLOEXEC); };
    after_next("zeMemAllocDevice", interfere);
    EXPECT_OK(try_open(provider_, blob));
    EXPECT_EQ(close(file), 0);
}

TEST_F(LevelZeroSharing, AForkedChildNeverCallsTheDriverOnItsParentsContext) {
    Pool pool = make_pool(umfProxyPoolOps(), provider_.get());
    HandleBytes blob = get();
    void* opened = nullptr;
    ASSERT_OK(umfMemoryProviderOpenIPCHandle(provider_.get(), blob.data(), &opened));
    const ZeEvent event;
    ASSERT_OK(umfxLevelZeroFreeAfterEvent(pool.get(), umfPoolMalloc(pool.get(), 64), event.get(),
                                          nullptr, nullptr));
    EXPECT_TRUE(passes_in_forked_child([&] {
        const size_t calls = driver().calls(nullptr);
        void* ptr = nullptr;
        EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), 64, 0, &ptr), kUnsupported);
        EXPECT_OK(umfMemoryProviderCloseIPCHandle(provider_.get(), opened, kSize));
        pool.reset();
        use(nullptr);
        EXPECT_EQ(driver().calls(nullptr), calls);
    }));
    EXPECT_ZE(zeEventHostSignal(event.get()));
    EXPECT_OK(umfMemoryProviderCloseIPCHandle(provider_.get(), opened, kSize));
    EXPECT_OK(try_open(provider_, blob));
    pool.reset();
}

} // namespace
} // namespace umf::test
