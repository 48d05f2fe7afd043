// The end of a thread is noticed twice. The callback of a fiber-local slot comes first and holds
// no loader lock, so providers may call their drivers. The loader's TLS callback catches the rest:
// threads that run fibers, and those whose first call came from another DLL's callback.
#include "utils/os/thread.hpp"

#include "utils/mutex.hpp"
#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {

namespace {

using ExitCallback = void (*)(ThreadState*);

constinit Mutex exit_slot_mutex;
constinit DWORD exit_slot = FLS_OUT_OF_INDEXES;
constinit ExitCallback exit_callback = nullptr;
constinit UMF_FAST_TLS ThreadState* awaiting_exit = nullptr;

using ShutdownQuery = BOOLEAN(NTAPI*)();
constinit ShutdownQuery shutdown_query = nullptr;

// No import library of kernel32.dll has these. They are NULL until this module's turn at load.
using WaitCall = BOOL(WINAPI*)(const volatile void*, void*, SIZE_T, DWORD);
using WakeCall = void(WINAPI*)(const void*);
constinit WaitCall wait_on_address = nullptr;
constinit WakeCall wake_by_address_single = nullptr;
constinit WakeCall wake_by_address_all = nullptr;

template <class Function>
void find_function(const wchar_t* module, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(
        reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(module), name)));
}

// True once ExitProcess has killed the other threads, wherever they were.
bool process_is_ending() {
    return shutdown_query != nullptr && shutdown_query();
}

void end_thread() {
    if (ThreadState* state = std::exchange(per_thread(awaiting_exit), nullptr)) {
        exit_callback(state);
    }
}

// Also called when a fiber is deleted, by any thread, and at the end of the process.
void NTAPI on_slot_release(void* state) {
    if (state == per_thread(awaiting_exit) && !IsThreadAFiber() && !process_is_ending()) {
        end_thread();
    }
}

void NTAPI on_loader_event(void* /*module*/, DWORD reason, void* /*reserved*/) {
    if (reason == DLL_THREAD_DETACH) {
        end_thread();
    }
}

// Pools, their ops tables and the callbacks above point into this module, so FreeLibrary must
// leave it in place.
void stay_loaded() {
    own_module();
    find_function(L"ntdll.dll", "RtlDllShutdownInProgress", shutdown_query);
    find_function(L"kernelbase.dll", "WakeByAddressSingle", wake_by_address_single);
    find_function(L"kernelbase.dll", "WakeByAddressAll", wake_by_address_all);
    find_function(L"kernelbase.dll", "WaitOnAddress", wait_on_address);
}

UMF_AT_LOAD(stay_loaded)

// A DLL's exit handler may wait for a lock whose holder ExitProcess has killed. Windows ends the
// process when that happens with one of its own locks, and so do we.
void give_up_on_killed_threads() {
    constexpr uint64_t kPatienceMs = 2000;
    static constinit uint64_t waiting_since = 0;
    static constinit uint64_t last_seen = 0;
    const uint64_t now = monotonic_milliseconds();
    if (now - std::exchange(last_seen, now) > kPatienceMs) {
        waiting_since = now;
    } else if (now - waiting_since > kPatienceMs) {
        write_text(Stream::Error, "[FATAL UMF] an exit handler waits for a thread that the end of "
                                  "the process has killed; join threads before exiting\n");
        TerminateProcess(GetCurrentProcess(), ERROR_POSSIBLE_DEADLOCK);
    }
}

} // namespace

// The loader calls what lies between the sections .CRT$XLA and .CRT$XLZ.
#if defined(_MSC_VER)
#pragma comment(linker, "/include:_tls_used")
#pragma comment(linker, "/include:umf_tls_callback")
#pragma section(".CRT$XLU", read)
extern "C" __declspec(allocate(".CRT$XLU")) const PIMAGE_TLS_CALLBACK umf_tls_callback =
    on_loader_event;
#else
__attribute__((section(".CRT$XLU"), used)) const PIMAGE_TLS_CALLBACK tls_callback = on_loader_event;
#endif

umf_result_t call_at_thread_exit(void (*callback)(ThreadState*), ThreadState* state) {
    {
        const Lock lock(exit_slot_mutex);
        if (exit_callback == nullptr) {
            exit_slot = FlsAlloc(on_slot_release);
            exit_callback = callback;
        }
    }
    per_thread(awaiting_exit) = state;
    // If there is no slot to be had, the loader's callback does the work.
    if (exit_slot != FLS_OUT_OF_INDEXES) {
        FlsSetValue(exit_slot, state);
    }
    return kOk;
}

bool postpone_thread_exit(ThreadState* /*state*/) {
    return false;
}

umf_result_t call_around_fork(void (* /*before*/)(), void (* /*in_parent*/)(),
                              void (* /*in_child*/)()) {
    return kOk;
}

bool process_barrier_available() {
    return true;
}

bool process_barrier() {
    FlushProcessWriteBuffers();
    return true;
}

void park(const std::atomic<uint32_t>& word, uint32_t value) {
    const KeepLastError kept;
    if (wait_on_address == nullptr || process_is_ending()) {
        sleep_microseconds(1000);
    } else {
        wait_on_address(&word, &value, sizeof value, INFINITE);
    }
}

void wake_one(const std::atomic<uint32_t>& word) {
    if (wake_by_address_single != nullptr) {
        wake_by_address_single(&word);
    }
}

void wake_all(const std::atomic<uint32_t>& word) {
    if (wake_by_address_all != nullptr) {
        wake_by_address_all(&word);
    }
}

void yield() {
    SwitchToThread();
}

void sleep_microseconds(unsigned microseconds) {
    // The shortest sleep lasts a timer tick, which is 15.6 ms by default.
    constexpr unsigned kWorthATick = 250;
    if (microseconds < kWorthATick) {
        yield();
        return;
    }
    if (process_is_ending()) {
        give_up_on_killed_threads();
    }
    Sleep((microseconds - 1) / 1000 + 1);
}

} // namespace umf::os
