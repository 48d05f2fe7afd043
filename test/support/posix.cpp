#include "support/posix.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

// Present only in a coverage build.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __gcov_dump();

namespace umf::test {

std::unique_ptr<Process> start_forked(const std::function<void(Channel& parent)>& body) {
    std::array<int, 2> down{-1, -1};
    std::array<int, 2> up{-1, -1};
    EXPECT_EQ(pipe2(down.data(), O_CLOEXEC), 0);
    EXPECT_EQ(pipe2(up.data(), O_CLOEXEC), 0);
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) {
        std::perror("fork");
        std::abort();
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(down[1]);
        close(up[0]);
        Channel parent(down[0], up[1]);
        body(parent);
        std::fflush(stdout);
        // _exit writes no line counts. This writes the static library's; the shared one hides its.
        if (__gcov_dump != nullptr) {
            __gcov_dump();
        }
        _exit(testing::Test::HasFailure() ? 1 : 0);
    }
    close(down[0]);
    close(up[1]);
    return std::make_unique<Process>(child, child, up[0], down[1]);
}

testing::AssertionResult passes_in_forked_child(const std::function<void()>& body) {
    const int status = start_forked([&](Channel&) { body(); })->wait(std::chrono::seconds(60));
    return testing::AssertionResult(status == 0)
           << (status == Process::kKilled ? "the child crashed or hung" : "the child failed");
}

bool refuse_system_calls(const std::vector<long>& numbers, int error) {
    std::vector<sock_filter> filter = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
    for (const long number : numbers) {
        filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0, 1));
        filter.push_back(
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<uint32_t>(error)));
    }
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

void drop_ptrace_capability() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    ASSERT_EQ(syscall(SYS_capget, &header, sets.data()), 0);
    sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    sets[0].permitted &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    ASSERT_EQ(syscall(SYS_capset, &header, sets.data()), 0);
}

DescriptorShortage::DescriptorShortage(size_t spare) {
    EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &previous_), 0);
    rlimit lowered = previous_;
    lowered.rlim_cur = static_cast<rlim_t>(open_descriptors().rbegin()->first) + 1 + spare;
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &lowered), 0);
    for (int copy = 0; (copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0;) {
        taken_.push_back(copy);
    }
    for (; spare > 0; --spare) {
        close(taken_.back());
        taken_.pop_back();
    }
}

DescriptorShortage::~DescriptorShortage() {
    for (const int copy : taken_) {
        close(copy);
    }
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &previous_), 0);
}

std::map<int, std::string> open_descriptors() {
    std::map<int, std::string> descriptors;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        std::error_code closed_meanwhile;
        const std::string target = std::filesystem::read_symlink(entry, closed_meanwhile);
        const bool is_this_listing = target.starts_with("/proc/") && target.ends_with("/fd");
        if (!closed_meanwhile && !is_this_listing) {
            descriptors[std::stoi(entry.path().filename())] = target;
        }
    }
    return descriptors;
}

std::map<int, std::string> opened_since(const std::map<int, std::string>& before) {
    std::map<int, std::string> now = open_descriptors();
    std::erase_if(now, [&](const auto& entry) { return before.count(entry.first) != 0; });
    return now;
}

size_t stored_bytes(int descriptor) {
    struct stat status {};
    EXPECT_EQ(fstat(descriptor, &status), 0);
    return static_cast<size_t>(status.st_blocks) * 512;
}

} // namespace umf::test
