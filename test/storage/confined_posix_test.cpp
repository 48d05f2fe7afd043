// Providers with an object behind them, in sandboxes and in programs that close descriptors.
#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"

#include <umf/ext/proxy.h>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

namespace umf::test {
namespace {

using Descriptors = std::map<int, std::string>;

/// Refuses a call, as gVisor does, if an argument has any of the bits, or with BPF_JEQ, is them.
void refuse_with_bits(uint32_t call, uint32_t argument, uint32_t bits, uint16_t test = BPF_JSET) {
    std::array<sock_filter, 6> steps = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, uint32_t{offsetof(seccomp_data, args)} + 8 * argument),
        BPF_JUMP(static_cast<uint16_t>(BPF_JMP | test | BPF_K), bits, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
    }};
    const sock_fprog program{steps.size(), steps.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void enter_sandbox() {
    refuse_with_bits(SYS_fallocate, 1, ~0U);
    refuse_with_bits(SYS_openat, 2, O_TMPFILE & ~O_DIRECTORY);
    refuse_with_bits(SYS_madvise, 2, MADV_FREE, BPF_JEQ);
    refuse_with_bits(SYS_madvise, 2, MADV_REMOVE, BPF_JEQ);
}

bool export_shows(void* block, size_t size, uint64_t seed) {
    const HandleBytes handle = export_handle(block);
    void* view = nullptr;
    EXPECT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &view, nullptr));
    const bool matches = view != nullptr && has_pattern(view, size, seed);
    EXPECT_OK(umfCloseIPCHandle(view));
    return matches;
}

ProviderKind named_heap_kind() {
    ProviderKind kind = anonymous_shared_os_kind();
    kind.name = "NamedHeap";
    kind.make = [] {
        const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED});
        EXPECT_OK(umfxOsMemoryProviderParamsSetCopyOnFork(params.get(), true));
        EXPECT_OK(umfxOsMemoryProviderParamsSetLateShmName(params.get(), unique_name().c_str()));
        return make_provider(umfOsMemoryProviderOps(), params.get());
    };
    return kind;
}

class Confined : public testing::TestWithParam<ProviderKind> {};

INSTANTIATE_TEST_SUITE_P(Each, Confined,
                         testing::Values(anonymous_shared_os_kind(), named_shared_os_kind(),
                                         named_heap_kind(), shared_file_kind(),
                                         private_file_kind()),
                         [](const auto& kind) { return kind.param.name; });

TEST_P(Confined, WithoutHolesMemoryIsReusedAndPurgedToZeros) {
    if (ran_in_new_process({})) {
        return;
    }
    enter_sandbox();
    const Descriptors before = open_descriptors();
    const Provider provider = GetParam().make();
    const bool is_file = name_of(provider) == "FILE";
    for (int round = 0; round < 8; ++round) {
        void* block = allocate(provider, kMiB);
        ASSERT_NE(block, nullptr);
        EXPECT_TRUE(is_file || is_zeroed(block, kMiB));
        fill_pattern(block, kMiB, 1);
        EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), block, kMiB));
        EXPECT_TRUE(is_zeroed(block, kMiB));
        fill_pattern(block, kMiB, 1);
        EXPECT_OK(umfMemoryProviderFree(provider.get(), block, kMiB));
    }
    EXPECT_OK(try_allocate(provider, 2 * kMiB));
    EXPECT_LE(stored_bytes(opened_since(before).begin()->first), 3 * kMiB);
    if (size_t size = 0; umfMemoryProviderGetIPCHandleSize(provider.get(), &size) == kOk) {
        const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
        void* block = umfPoolMalloc(pool.get(), 100);
        fill_pattern(block, 100, 2);
        EXPECT_TRUE(export_shows(block, 100, 2));
    }
}

TEST_P(Confined, AFileThatTakesItsDescriptorsIsLeftAlone) {
    if (ran_in_new_process({})) {
        return;
    }
    const TemporaryFile file;
    const std::string contents(4 * kMiB, 'u');
    file.append(contents);
    const int own = open(file.path().c_str(), O_RDWR);
    const Descriptors before = open_descriptors();
    Provider provider = GetParam().make();
    const std::array<void*, 2> blocks = {allocate(provider, kMiB), allocate(provider, kMiB)};
    fill_pattern(blocks[0], kMiB, 1);
    fill_pattern(blocks[1], kMiB, 2);
    const Descriptors ours = opened_since(before);
    for (const auto& [number, link] : ours) {
        ASSERT_EQ(dup2(own, number), number);
    }

    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), blocks[0], kMiB));
    EXPECT_TRUE(is_zeroed(blocks[0], kMiB));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), blocks[0], kMiB));
    Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    void* later = umfPoolMalloc(pool.get(), 8 * kMiB);
    ASSERT_NE(later, nullptr);
    fill_pattern(later, 8 * kMiB, 3);
    if (size_t size = 0; umfMemoryProviderGetIPCHandleSize(provider.get(), &size) == kOk) {
        EXPECT_TRUE(export_shows(later, 8 * kMiB, 3));
    }
    EXPECT_TRUE(has_pattern(blocks[1], kMiB, 2));
    EXPECT_OK(umfPoolFree(pool.get(), later));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), blocks[1], kMiB));
    pool.reset();
    provider.reset();
    EXPECT_TRUE(file.read() == contents);
    for (const auto& [number, link] : ours) {
        EXPECT_EQ(close(number), 0);
    }
}

TEST_P(Confined, ACancelledThreadGetsThroughItsCalls) {
    const Provider provider = GetParam().make();
    bool got_through = false;
    std::thread([&] {
        pthread_cancel(pthread_self());
        void* block = nullptr;
        got_through = umfMemoryProviderAlloc(provider.get(), 4 * kMiB, 0, &block) == kOk &&
                      umfMemoryProviderPurgeForce(provider.get(), block, 100) == kOk &&
                      umfMemoryProviderFree(provider.get(), block, 4 * kMiB) == kOk;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    }).join();
    EXPECT_TRUE(got_through);
}

TEST(ClosedDescriptors, ANameStaysItsProvidersAndGoesWithIt) {
    if (ran_in_new_process({})) {
        return;
    }
    const OsConfig config{.visibility = UMF_MEM_MAP_SHARED, .shm_name = unique_name()};
    const Descriptors before = open_descriptors();
    Provider provider = make_os_provider(config);
    Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    void* block = umfPoolMalloc(pool.get(), 100);
    fill_pattern(block, 100, 1);
    for (const auto& [number, link] : opened_since(before)) {
        close(number);
    }
    EXPECT_EQ(try_create(umfOsMemoryProviderOps(), make_os_params(config).get()), kArg);
    EXPECT_TRUE(export_shows(block, 100, 1));
    pool.reset();
    provider.reset();
    EXPECT_FALSE(std::filesystem::exists("/dev/shm/" + *config.shm_name));
}

TEST(ClosedDescriptors, AFileThatTookThePathIsLeftAlone) {
    if (ran_in_new_process({})) {
        return;
    }
    const TemporaryFile file;
    const Descriptors before = open_descriptors();
    umf_memory_provider_handle_t provider = nullptr;
    ASSERT_OK(umfMemoryProviderCreate(umfFileMemoryProviderOps(),
                                      make_file_params(file.path()).get(), &provider));
    for (const auto& [number, link] : opened_since(before)) {
        close(number);
    }
    std::filesystem::remove(file.path());
    file.append("successor");
    void* block = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider, 4 * kMiB, 0, &block), kUnknown);
    EXPECT_EQ(umfMemoryProviderDestroy(provider), kUnknown);
    EXPECT_EQ(file.read(), "successor");
}

TEST(AnonymousStorage, APurgeGivesItBack) {
    const Descriptors before = open_descriptors();
    const Provider provider = make_shared_os_provider();
    void* block = allocate(provider, 8 * kMiB);
    fill_pattern(block, 8 * kMiB, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), block, 8 * kMiB));
    EXPECT_EQ(stored_bytes(opened_since(before).begin()->first), 0U);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), block, 8 * kMiB));
}

// Only this process's view of the setting changes.
TEST(AnonymousStorage, IsReservedAtAllocationWhereOvercommitIsStrict) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    const TemporaryFile setting;
    setting.append("2\n");
    ASSERT_EQ(mount(setting.path().c_str(), "/proc/sys/vm/overcommit_memory", "", MS_BIND, ""), 0);
    const Descriptors before = open_descriptors();
    const Provider provider = make_shared_os_provider();
    void* block = allocate(provider, 8 * kMiB);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), block, 8 * kMiB));
    EXPECT_GE(stored_bytes(opened_since(before).begin()->first), 8 * kMiB);
    ASSERT_TRUE(refuse_system_calls({SYS_fallocate}, ENOMEM));
    EXPECT_EQ(try_allocate(provider, kMiB), kSpecific);
}

TEST(Sandbox, ALazyPurgeOfPrivateMemoryWorks) {
    EXPECT_TRUE(passes_in_forked_child([] {
        enter_sandbox();
        const Provider provider = make_os_provider();
        EXPECT_OK(umfMemoryProviderPurgeLazy(provider.get(), allocate(provider, kMiB), kMiB));
    }));
}

} // namespace
} // namespace umf::test
