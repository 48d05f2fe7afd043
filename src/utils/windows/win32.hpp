// What the Windows files share.
#pragma once

#include "utils/os/handle.hpp"
#include "utils/range.hpp"
#include "utils/vector.hpp"

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace umf::os {

inline HANDLE win32(Handle::Native handle) {
    return pointer_to(static_cast<uintptr_t>(handle));
}

inline HANDLE win32(const Handle& handle) {
    return win32(handle.native());
}

constexpr DWORD high_half(uint64_t value) {
    return static_cast<DWORD>(value >> 32);
}

constexpr DWORD low_half(uint64_t value) {
    return static_cast<DWORD>(value);
}

constexpr uint64_t from_halves(DWORD high, DWORD low) {
    return uint64_t{high} << 32 | low;
}

// Records GetLastError() as the failure of `action`. Shortage of handles, memory or storage gives
// OUT_OF_HOST_MEMORY; anything else gives `otherwise`.
umf_result_t fail_win32(FailureSite otherwise, const char* action, const char* subject = "");

// Takes the result of a call that makes a handle, whichever value it fails with.
Result<Handle> adopt(HANDLE result, FailureSite otherwise, const char* action,
                     const char* subject = "");

// Terminated UTF-16. Text that is not UTF-8 is taken to be in the system's code page.
Result<Vector<wchar_t>> widen(const char* text);

// Others may read, write, rename and delete our files while they are open, as on POSIX.
inline constexpr DWORD kShareEverything = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

Result<Handle> open_path(const char* path, DWORD access, DWORD disposition);

// The DLL or program that this code is part of. From the first call on, it can't be unloaded.
HMODULE own_module();

// For copying handles to and from it. While this is open, its id can't pass to another process.
Result<Handle> open_peer(uint32_t process, uint64_t token);

bool is_file(Handle::Native handle);

} // namespace umf::os
