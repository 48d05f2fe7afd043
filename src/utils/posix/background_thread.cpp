#include "utils/os/background_thread.hpp"

#include "utils/metadata.hpp"
#include "utils/posix/descriptor.hpp"

#include <csignal>
#include <pthread.h>

namespace umf::os {

umf_result_t start_background_thread(const char* name, void (*work)(void*), void* argument) {
    struct Start : metadata::Object {
        const char* name;
        void (*work)(void*);
        void* argument;
    };
    Owned<Start> start(new Start{{}, name, work, argument});
    if (!start) {
        return kOutOfMemory;
    }
    const auto run = [](void* given) -> void* {
        const Start own = *Owned<Start>(static_cast<Start*>(given));
        pthread_setname_np(pthread_self(), own.name);
        own.work(own.argument);
        return nullptr;
    };
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread{};
    const int error = pthread_create(&thread, nullptr, run, start.get());
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (error != 0) {
        errno = error;
        return fail_errno(kOutOfResources, "start the thread ", name);
    }
    std::ignore = start.release();
    pthread_detach(thread);
    return kOk;
}

} // namespace umf::os
