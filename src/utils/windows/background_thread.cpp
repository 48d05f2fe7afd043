#include "utils/os/background_thread.hpp"

#include "utils/windows/win32.hpp"

namespace umf::os {

umf_result_t BackgroundThread::spawn() {
    const LPTHREAD_START_ROUTINE body = [](void* self) -> DWORD {
        static_cast<BackgroundThread*>(self)->run();
        return 0;
    };
    return adopt(CreateThread(nullptr, 0, body, this, 0, nullptr), kOutOfResources,
                 "start the thread ", name_)
        .code();
}

// Only one of ours ever runs on Windows.
bool BackgroundThread::program_has_ended(const std::atomic<unsigned>& /*own_threads*/) {
    using Query = LONG(NTAPI*)(HANDLE, ULONG, void*, ULONG, ULONG*);
    constexpr ULONG kThreadAmILastThread = 12;
    const auto query = reinterpret_cast<Query>(reinterpret_cast<void*>(
        GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationThread")));
    ULONG last = 0;
    return query != nullptr &&
           query(GetCurrentThread(), kThreadAmILastThread, &last, sizeof last, nullptr) == 0 &&
           last != 0;
}

} // namespace umf::os
