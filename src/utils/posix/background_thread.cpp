#include "utils/os/background_thread.hpp"

#include "utils/posix/descriptor.hpp"
#include "utils/range.hpp"

#include <csignal>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::os {
namespace {

// The system forgets a thread's list of robust locks when the thread ends.
bool first_thread_has_no_robust_list() {
    void* list = &list;
    size_t size = 0;
    return syscall(SYS_get_robust_list, getpid(), &list, &size) == 0 && list == nullptr;
}

// The stack is too short for a transparent huge page, which would make 2 MiB of it resident. Only a
// program whose TLS does not fit in that gets the usual one.
int create_thread(pthread_t& thread, void* (*body)(void*), void* argument) {
    constexpr size_t kStackSize = 2 * kMiB - 128 * kKiB;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackSize);
    const int error = pthread_create(&thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return error == EINVAL ? pthread_create(&thread, nullptr, body, argument) : error;
}

} // namespace

umf_result_t BackgroundThread::spawn() {
    const auto body = [](void* given) -> void* {
        auto& self = *static_cast<BackgroundThread*>(given);
        pthread_setname_np(pthread_self(), self.name_);
        if (self.run()) {
            // The last thread runs the exit handlers, which a signal must be able to end.
            sigset_t none;
            sigemptyset(&none);
            pthread_sigmask(SIG_SETMASK, &none, nullptr);
        }
        return nullptr;
    };
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread{};
    const int error = create_thread(thread, body, this);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (error != 0) {
        errno = error;
        return fail_errno(kOutOfResources, "start the thread ", name_);
    }
    pthread_detach(thread);
    return kOk;
}

// This opens nothing, since the program may be closing descriptors meanwhile. The first thread
// stays listed after its end, but with no working directory. Where /proc is out of sight, threads
// can't be counted, and that one's end stands for the program's.
bool BackgroundThread::program_has_ended(const std::atomic<unsigned>& own_threads) {
    const unsigned own_before = own_threads;
    struct stat threads {};
    if (stat("/proc/self/task", &threads) != 0) {
        return first_thread_has_no_robust_list();
    }
    constexpr nlink_t kLinksOfAnEmptyFolder = 2;
    char letter = 0;
    return threads.st_nlink <=
               kLinksOfAnEmptyFolder + 1 + std::min(own_before, own_threads.load()) &&
           readlink("/proc/self/cwd", &letter, 1) < 0 && errno == ENOENT;
}

} // namespace umf::os
