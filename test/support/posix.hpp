// Fork, and ways to take rights and resources away from the calling process.
#pragma once

#include "support/process.hpp"

#include <gtest/gtest.h>

#include <sys/resource.h>

namespace umf::test {

/// Runs `body` in a forked child, which exits with status 1 if an assertion failed, and 0 if not.
/// The body gets the other end of the child's channel.
std::unique_ptr<Process> start_forked(const std::function<void(Channel& parent)>& body);

/// Runs `body` in a forked child; passes if the child ends in time with no failed assertion.
testing::AssertionResult passes_in_forked_child(const std::function<void()>& body);

/// Makes the system calls fail with `error`, as a container's filter does, in every thread and in
/// every later child. There is no way back. False if the kernel has no such filters.
bool refuse_system_calls(const std::vector<long>& numbers, int error);

/// Gives up CAP_SYS_PTRACE in the calling thread, so that root is checked like any other user.
void drop_ptrace_capability();

/// While it lives, the process can open just `spare` more descriptors.
class DescriptorShortage {
public:
    explicit DescriptorShortage(size_t spare = 0);
    DescriptorShortage(const DescriptorShortage&) = delete;
    DescriptorShortage& operator=(const DescriptorShortage&) = delete;
    ~DescriptorShortage();

private:
    rlimit previous_{};
    std::vector<int> taken_;
};

/// The open descriptors, each with the text of its link in /proc/self/fd.
std::map<int, std::string> open_descriptors();
std::map<int, std::string> opened_since(const std::map<int, std::string>& before);

/// The storage that a descriptor's object takes.
size_t stored_bytes(int descriptor);

} // namespace umf::test
