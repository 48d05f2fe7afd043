// Programs close descriptors that they never opened, and reuse the numbers.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

#include <umf.h>
#include <umf/pools/pool_proxy.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

namespace umf::test {
namespace {

TEST(ReusedDescriptor, GetsNoLineOfTheLogAndIsNotClosed) {
    if (ran_in_new_process({})) {
        return;
    }
    const int log = memfd_create("log", 0);
    const int own = memfd_create("own", 0);
    const int next = dup(own);
    close(next);
    ASSERT_OK(umfTearDown());
    set_environment("UMF_LOG", ("output:file,/proc/self/fd/" + std::to_string(log)).c_str());
    ASSERT_OK(umfInit());
    EXPECT_EQ(umfPoolDestroy(nullptr), kArg);
    ASSERT_GT(lseek(log, 0, SEEK_END), 0);
    ASSERT_NE(fcntl(next, F_GETFD), -1) << "the log has another number";

    ASSERT_EQ(dup2(own, next), next);
    EXPECT_EQ(umfPoolDestroy(nullptr), kArg);
    EXPECT_EQ(lseek(own, 0, SEEK_END), 0);
    set_environment("UMF_LOG", nullptr);
    ASSERT_OK(umfTearDown());
    ASSERT_OK(umfInit());
    EXPECT_NE(fcntl(next, F_GETFD), -1);
}

TEST(ReusedDescriptor, StaysOpenInTheChildOfAnExporter) {
    if (ran_in_new_process({})) {
        return;
    }
    const int own = memfd_create("own", 0);
    const Provider provider = make_shared_os_provider();
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    EXPECT_EQ(try_export(umfPoolMalloc(pool.get(), 64)), kOk);
    std::vector<int> sockets;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        const int number = std::stoi(entry.path().filename());
        if (number > own && entry.is_socket()) {
            sockets.push_back(number);
        }
    }
    ASSERT_EQ(sockets.size(), 1U);
    ASSERT_EQ(dup2(own, sockets[0]), sockets[0]);
    EXPECT_TRUE(passes_in_forked_child([&] { EXPECT_NE(fcntl(sockets[0], F_GETFD), -1); }));
}

} // namespace
} // namespace umf::test
