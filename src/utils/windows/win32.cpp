#include "utils/windows/win32.hpp"

#include <cstring>

namespace umf::os {

umf_result_t fail_win32(FailureSite otherwise, const char* action, const char* subject) {
    const char* remedy = "";
    switch (GetLastError()) {
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        remedy = " (make room on the file system)";
        break;
    case ERROR_COMMITMENT_LIMIT:
        remedy = " (enlarge the paging file)";
        break;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_NOT_ENOUGH_QUOTA:
    case ERROR_NO_SYSTEM_RESOURCES:
    case ERROR_OUTOFMEMORY:
    case ERROR_TOO_MANY_OPEN_FILES:
        break;
    default:
        return fail_os(otherwise, "cannot %s%s", action, subject);
    }
    return fail_os({kOutOfMemory, otherwise.function}, "cannot %s%s%s", action, subject, remedy);
}

Result<Handle> adopt(HANDLE result, FailureSite otherwise, const char* action,
                     const char* subject) {
    if (result == nullptr || result == INVALID_HANDLE_VALUE) {
        return fail_win32(otherwise, action, subject);
    }
    return Handle(static_cast<Handle::Native>(address_of(result)));
}

Result<Vector<wchar_t>> widen(const char* text) {
    // No code page makes more UTF-16 units than it has bytes.
    const size_t room = std::strlen(text) + 1;
    if (room > UNICODE_STRING_MAX_CHARS) {
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
        return fail(kInvalidArgument, "a name of %zu bytes is too long", room - 1);
    }
    Vector<wchar_t> wide;
    UMF_TRY(wide.resize(room));
    for (const UINT code_page : {CP_UTF8, CP_ACP}) {
        if (MultiByteToWideChar(code_page, MB_ERR_INVALID_CHARS, text, -1, wide.data(),
                                static_cast<int>(room)) != 0) {
            return wide;
        }
    }
    return fail_win32(kInvalidArgument, "decode ", text);
}

HMODULE own_module() {
    static constinit wchar_t inside = 0;
    HMODULE self = nullptr;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            &inside, &self)) {
        report_cleanup(fail_win32(kUnknown, "keep the library loaded"));
    }
    return self;
}

Result<Handle> open_path(const char* path, DWORD access, DWORD disposition) {
    auto wide = widen(path);
    UMF_TRY(wide);
    // The server of a pipe that has taken the path must not get to act in our name.
    constexpr DWORD kFlags = FILE_ATTRIBUTE_NORMAL | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS;
    return adopt(
        CreateFileW(wide->data(), access, kShareEverything, nullptr, disposition, kFlags, nullptr),
        kInvalidArgument, "open ", path);
}

bool is_file(Handle::Native handle) {
    // Wine gives a section the type of a file too.
    BY_HANDLE_FILE_INFORMATION file;
    return GetFileType(win32(handle)) == FILE_TYPE_DISK &&
           (GetFileInformationByHandle(win32(handle), &file) ||
            GetLastError() != ERROR_INVALID_HANDLE);
}

} // namespace umf::os
