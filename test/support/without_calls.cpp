// Usage: without_calls membarrier|pidfd PROGRAM [ARGUMENT...]
// Runs a program, and all that it starts, with those system calls refused.
#include "support/posix.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

int main(int argc, char** argv) {
    const std::map<std::string, std::vector<long>> groups = {
        {"membarrier", {SYS_membarrier}}, {"pidfd", {SYS_pidfd_open, SYS_pidfd_getfd}}};
    if (argc < 3 || groups.count(argv[1]) == 0) {
        std::fputs("usage: without_calls membarrier|pidfd PROGRAM [ARGUMENT...]\n", stderr);
        return 2;
    }
    if (!umf::test::refuse_system_calls(groups.at(argv[1]), ENOSYS)) {
        std::perror("skipped, for want of a system call filter");
        return umf::test::kSkipStatus;
    }
    execv(argv[2], argv + 2);
    std::perror(argv[2]);
    return 1;
}
