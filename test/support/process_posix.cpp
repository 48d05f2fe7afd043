#include "support/process.hpp"

#include <gtest/gtest.h>

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

namespace umf::test {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> environment_with(const Environment& added) {
    std::vector<std::string> entries;
    for (const auto& [name, value] : added) {
        entries.push_back(std::string(name).append("=").append(value));
    }
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (added.count(std::string(*entry, std::strcspn(*entry, "="))) == 0) {
            entries.emplace_back(*entry);
        }
    }
    return entries;
}

bool write_file(const char* path, const std::string_view text) {
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, text.data(), text.size()) > 0;
}

/// Prepared before the clone, since the child of a threaded process must not allocate.
struct Namespaces {
    bool needs_user_namespace = geteuid() != 0;
    std::string user_map = "0 " + std::to_string(geteuid()) + " 1";
    std::string group_map = "0 " + std::to_string(getegid()) + " 1";

    long clone_flags() const {
        return CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET |
               (needs_user_namespace ? CLONE_NEWUSER : 0);
    }

    bool furnish() const {
        const bool is_root = !needs_user_namespace || (write_file("/proc/self/setgroups", "deny") &&
                                                       write_file("/proc/self/uid_map", user_map) &&
                                                       write_file("/proc/self/gid_map", group_map));
        return is_root && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0 &&
               mount("tmpfs", "/dev/shm", "tmpfs", 0, nullptr) == 0;
    }
};

struct Pipe {
    Pipe() { EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0); }
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;
    ~Pipe() {
        for (const int end : ends) {
            if (end >= 0) {
                close(end);
            }
        }
    }
    int take(size_t end) { return std::exchange(ends[end], -1); }

    std::array<int, 2> ends{-1, -1};
};

} // namespace

Channel::~Channel() {
    close(static_cast<int>(input_));
    close_output();
}

std::unique_ptr<Channel> Channel::from_standard_streams() {
    std::fflush(stdout);
    auto channel = std::make_unique<Channel>(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                                             fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return channel;
}

bool Channel::write_line(const std::string& line) const {
    const std::string text = line + "\n";
    // Ignored for this write alone, so that a SIGPIPE raised by the library still ends the test.
    const auto previous = std::signal(SIGPIPE, SIG_IGN);
    const ssize_t written = write(static_cast<int>(output_), text.data(), text.size());
    std::signal(SIGPIPE, previous);
    return written == static_cast<ssize_t>(text.size());
}

void Channel::close_output() {
    if (output_ >= 0) {
        close(static_cast<int>(std::exchange(output_, -1)));
    }
}

bool Channel::read_more(std::chrono::seconds limit) {
    pollfd input{static_cast<int>(input_), POLLIN, 0};
    if (poll(&input, 1, static_cast<int>(limit.count() * 1000)) != 1) {
        return false;
    }
    std::array<char, 16384> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t count = read(input.fd, buffer.data(), buffer.size());
    unread_.append(buffer.data(), count > 0 ? static_cast<size_t>(count) : 0);
    return count > 0;
}

std::unique_ptr<Process> Process::start(const std::vector<std::string>& command,
                                        const ProcessOptions& options) {
    const std::vector<std::string> environment = environment_with(options.environment);
    const std::vector<char*> arguments = c_strings(command);
    const std::vector<char*> variables = c_strings(environment);
    const Namespaces namespaces;
    Pipe to_child;
    Pipe from_child;
    Pipe start_failure;
    const long flags = SIGCHLD | (options.private_namespaces ? namespaces.clone_flags() : 0);
    const long child = syscall(SYS_clone, flags, nullptr, nullptr, nullptr, nullptr);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(to_child.ends[0], STDIN_FILENO);
        dup2(from_child.ends[1], STDOUT_FILENO);
        if (options.capture_errors) {
            dup2(STDOUT_FILENO, STDERR_FILENO);
        }
        if (!options.private_namespaces || namespaces.furnish()) {
            execve(arguments[0], arguments.data(), variables.data());
        }
        _exit(write(start_failure.ends[1], "!", 1) == 1 ? 126 : 127);
    }
    if (child < 0) {
        return nullptr;
    }
    auto process = std::make_unique<Process>(child, child, from_child.take(0), to_child.take(1));
    close(start_failure.take(1));
    char failed = 0;
    return read(start_failure.ends[0], &failed, 1) == 0 ? std::move(process) : nullptr;
}

int Process::wait(std::chrono::seconds limit) {
    const auto has_ended = [this] {
        int status = 0;
        if (!status_ && waitpid(static_cast<pid_t>(handle_), &status, WNOHANG) > 0) {
            status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kKilled;
        }
        return status_.has_value();
    };
    if (!eventually(has_ended, limit)) {
        kill();
    }
    return status_.value_or(kKilled);
}

void Process::kill() {
    if (!status_) {
        ::kill(static_cast<pid_t>(handle_), SIGKILL);
        waitpid(static_cast<pid_t>(handle_), nullptr, 0);
        status_ = kKilled;
    }
}

} // namespace umf::test
