#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"

#include <umf/experimental/ctl.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

namespace fs = std::filesystem;

OsConfig named(const std::string& name) {
    return {.visibility = UMF_MEM_MAP_SHARED, .shm_name = name};
}

umf_result_t try_create_named(const std::string& name) {
    return try_create(umfOsMemoryProviderOps(), make_os_params(named(name)).get());
}

TEST(AnonymousSharedMemory, IsOneMemfdWhosePagesGoBackOnFree) {
    const auto before = open_descriptors();
    Provider provider = make_shared_os_provider();
    void* kept = allocate(provider, kMiB);
    void* ptr = allocate(provider, 16 * kMiB);
    fill_pattern(ptr, 16 * kMiB, 1);
    const auto opened = opened_since(before);
    ASSERT_EQ(opened.size(), 1U);
    const auto& [descriptor, link] = *opened.begin();
    EXPECT_TRUE(link.starts_with("/memfd:")) << link;
    EXPECT_GE(stored_bytes(descriptor), 16 * kMiB);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 16 * kMiB));
    EXPECT_LE(stored_bytes(descriptor), 4 * kMiB);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), kept, kMiB));
    provider.reset();
    EXPECT_EQ(open_descriptors(), before);
}

TEST(SharedMemory, DescriptorsCloseOnExecAndZeroIsAValidOne) {
    if (ran_in_new_process()) {
        return;
    }
    close(STDIN_FILENO);
    const auto before = open_descriptors();
    for (const std::string& name : {std::string(), unique_name()}) {
        const Provider provider = make_os_provider(named(name));
        const Pool pool = make_disjoint_pool(provider.get());
        void* block = umfPoolMalloc(pool.get(), 64);
        fill_pattern(block, 64, 1);
        void* seen = must_open(pool, export_handle(block));
        EXPECT_TRUE(seen != nullptr && has_pattern(seen, 64, 1));
        EXPECT_FALSE(opened_since(before).empty());
        for (const auto& [descriptor, link] : opened_since(before)) {
            EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC) << link;
        }
    }
}

TEST(PrivateMemory, FreeingForeignPagesLeavesTheCountAtZero) {
    const Provider provider = make_os_provider();
    void* foreign = mmap(nullptr, kMiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_OK(umfMemoryProviderFree(provider.get(), foreign, kMiB));
    size_t allocated = 1;
    ASSERT_OK(umfCtlGet("umf.provider.by_handle.{}.stats.allocated_memory", &allocated,
                        sizeof allocated, provider.get()));
    EXPECT_EQ(allocated, 0U);
}

TEST(SecretMemory, IsUsedOnRequestAndItsLimitGivesAnError) {
    if (ran_in_new_process({.environment = {{"UMF_MEM_FD_FUNC", "memfd_secret"}}})) {
        return;
    }
    if (syscall(SYS_memfd_secret, O_CLOEXEC) < 0) {
        GTEST_SKIP() << "this kernel has no memfd_secret";
    }
    const rlimit limit = {4 * kMiB, 4 * kMiB};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || (geteuid() == 0 && setuid(65534) != 0)) {
        GTEST_SKIP() << "cannot put this process under a limit of 4 MiB of locked memory";
    }
    const Provider provider = make_shared_os_provider();
    void* ptr = allocate(provider, kMiB);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, kMiB, 1);
    std::stringstream maps;
    maps << std::ifstream("/proc/self/maps").rdbuf();
    EXPECT_NE(maps.str().find("secretmem"), std::string::npos);
    EXPECT_EQ(try_allocate(provider, 8 * kMiB), kSpecific);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kMiB));
    ptr = allocate(provider, kMiB);
    EXPECT_TRUE(ptr != nullptr && is_zeroed(ptr, kMiB));
}

TEST(NamedSharedMemory, IsPrivateToTheUserAndGoesWithTheProvider) {
    const std::string name = unique_name() + " %s";
    const fs::path path = "/dev/shm/" + name;
    Provider provider = make_os_provider(named(name));
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(try_create_named(name), kArg);
    EXPECT_TRUE(passes_in_forked_child([&] { EXPECT_EQ(try_create_named(name), kArg); }));
    EXPECT_TRUE(fs::exists(path));
    provider.reset();
    EXPECT_FALSE(fs::exists(path));
}

TEST(NamedSharedMemory, LeavesAStrangersObjectAlone) {
    for (const std::string& contents : {std::string(), std::string(100000, 'x')}) {
        const std::string name = unique_name();
        const fs::path path = "/dev/shm/" + name;
        std::ofstream(path) << contents;
        EXPECT_EQ(try_create_named(name), kArg);
        std::string now;
        std::ifstream(path) >> now;
        EXPECT_EQ(now, contents);
        EXPECT_TRUE(fs::remove(path));
    }
}

TEST(NamedSharedMemory, ReplacesAStaleObjectWithoutChangingIt) {
    const std::string name = unique_name();
    const auto owner = start_forked([&](Channel& parent) {
        const Provider provider = make_os_provider(named(name));
        fill_pattern(allocate(provider, kMiB), kMiB, 1);
        parent.write_line("ready");
        parent.read_line();
    });
    ASSERT_TRUE(owner->channel().read_line());
    std::ifstream old("/dev/shm/" + name);
    const auto old_contents = [&] { return (std::stringstream() << old.seekg(0).rdbuf()).str(); };
    const std::string before = old_contents();
    EXPECT_GE(before.size(), kMiB);
    owner->kill();
    const Provider provider = make_os_provider(named(name));
    void* ptr = allocate(provider, kMiB);
    EXPECT_TRUE(ptr != nullptr && is_zeroed(ptr, kMiB));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kMiB));
    EXPECT_TRUE(old_contents() == before);
}

TEST(NamedSharedMemory, FullStorageIsAnErrorAtAllocationAndPurgeKeepsItsRoom) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=8m"), 0);
    const Provider provider = make_os_provider(named("small"));
    void* ptr = allocate(provider, 6 * kMiB);
    ASSERT_NE(ptr, nullptr);
    EXPECT_EQ(try_allocate(provider, 4 * kMiB), kSpecific);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), ptr, 6 * kMiB));
    std::ofstream("/dev/shm/filler") << std::string(8 * kMiB, 'x');
    fill_pattern(ptr, 6 * kMiB, 1);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 6 * kMiB));
    EXPECT_OK(try_allocate(provider, 4 * kMiB));
}

TEST(SharedBuffer, ReadsAsZerosAfterAFixedProvidersForcedPurge) {
    void* buffer = mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(buffer, MAP_FAILED);
    const Provider provider =
        make_fixed_provider(buffer, kMiB, {buffer, [](void* start) { munmap(start, kMiB); }});
    ASSERT_EQ(allocate(provider, kMiB), buffer);
    fill_pattern(buffer, kMiB, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), buffer, kMiB));
    EXPECT_TRUE(is_zeroed(buffer, kMiB));
}

TEST(PrivateMemory, ALazyPurgeLeavesThePagesUsable) {
    const Provider provider = make_os_provider();
    void* ptr = allocate(provider, kMiB);
    fill_pattern(ptr, kMiB, 1);
    EXPECT_OK(umfMemoryProviderPurgeLazy(provider.get(), ptr, kMiB - 1));
    fill_pattern(ptr, kMiB, 2);
    EXPECT_TRUE(has_pattern(ptr, kMiB, 2));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kMiB));
}

} // namespace
} // namespace umf::test
