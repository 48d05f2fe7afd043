#include "utils/os/thread.hpp"

#include "utils/metadata.hpp"
#include "utils/mutex.hpp"
#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <csignal>
#include <ctime>
#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::os {

namespace {

enum class Support : uint8_t { Unknown, Yes, No };

constinit Mutex exit_key_mutex;
constinit pthread_key_t exit_key = 0;
using ExitCallback = void (*)(ThreadState*);
constinit ExitCallback exit_callback = nullptr;
constinit std::atomic<Support> barrier_support{Support::Unknown};

umf_result_t check_pthread(int error, const char* action) {
    if (error == 0) {
        return kOk;
    }
    errno = error;
    return fail_errno(kOutOfResources, action);
}

umf_result_t create_exit_key(void (*callback)(ThreadState*)) {
    const Lock lock(exit_key_mutex);
    if (exit_callback == nullptr) {
        const auto run = [](void* state) { exit_callback(static_cast<ThreadState*>(state)); };
        UMF_TRY(check_pthread(pthread_key_create(&exit_key, run), "create a thread key"));
        exit_callback = callback;
    }
    return kOk;
}

void futex(const std::atomic<uint32_t>& word, int command, uint32_t value) {
    const KeepLastError kept;
    syscall(SYS_futex, &word, command, value, nullptr);
}

long membarrier(int command) {
    const KeepLastError kept;
    return syscall(SYS_membarrier, command, 0, 0);
}

bool can_be_unloaded(const link_map& module) {
    const bool is_program = module.l_name[0] == '\0';
    for (const auto* entry = module.l_ld; !is_program && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_FLAGS_1) {
            return (entry->d_un.d_val & DF_1_NODELETE) == 0;
        }
    }
    return !is_program;
}

// Pools, their ops tables and the thread-exit callback point into this module. So dlclose must
// leave a plug-in that holds the static library in place, however it was linked.
void stay_loaded() {
    Dl_info symbol{};
    link_map* module = nullptr;
    if (dladdr1(&exit_key, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 &&
        can_be_unloaded(*module) &&
        dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
        report_cleanup(
            fail(kUnknown, "cannot keep %s loaded; link it with -z nodelete", module->l_name));
    }
}

UMF_AT_LOAD(stay_loaded)

} // namespace

umf_result_t call_at_thread_exit(void (*callback)(ThreadState*), ThreadState* state) {
    UMF_TRY(create_exit_key(callback));
    return check_pthread(pthread_setspecific(exit_key, state), "watch for the thread's exit");
}

bool postpone_thread_exit(ThreadState* state) {
    return pthread_setspecific(exit_key, state) == 0;
}

umf_result_t call_around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
    return check_pthread(pthread_atfork(before, in_parent, in_child), "watch for forks");
}

// A program with one thread needs no barrier, and its system-call filter may kill for the question.
bool process_barrier_available() {
    if (is_single_threaded()) {
        return true;
    }
    if (barrier_support.load(std::memory_order_relaxed) == Support::Unknown) {
        const long commands = membarrier(MEMBARRIER_CMD_QUERY);
        const bool offered = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
        Support unknown = Support::Unknown;
        barrier_support.compare_exchange_strong(unknown, offered ? Support::Yes : Support::No);
    }
    return barrier_support.load(std::memory_order_relaxed) == Support::Yes;
}

bool process_barrier() {
    // Registering takes milliseconds in a process with threads, so it waits for the first need.
    if (is_single_threaded() || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0 ||
        (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
         membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)) {
        return true;
    }
    barrier_support = Support::No;
    return false;
}

void park(const std::atomic<uint32_t>& word, uint32_t value) {
    futex(word, FUTEX_WAIT_PRIVATE, value);
}

void wake_one(const std::atomic<uint32_t>& word) {
    futex(word, FUTEX_WAKE_PRIVATE, 1);
}

void wake_all(const std::atomic<uint32_t>& word) {
    futex(word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void yield() {
    sched_yield();
}

void sleep_microseconds(unsigned microseconds) {
    const KeepLastError kept;
    const timespec duration{microseconds / 1000000, microseconds % 1000000 * 1000L};
    // The library call is a cancellation point, and a cancelled thread would keep its locks.
    syscall(SYS_nanosleep, &duration, nullptr);
}

} // namespace umf::os
