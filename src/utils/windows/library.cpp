#include "utils/os/library.hpp"

#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

#include <cwchar>

namespace umf::os {
namespace {

// One that the program has loaded, from wherever, comes first. The search leaves out the current
// folder and PATH, where a stranger may have put a DLL of that name.
HMODULE find_or_load(const wchar_t* name) {
    HMODULE library = nullptr;
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, name, &library)) {
        return library;
    }
    const DWORD own_folder = std::wcschr(name, L'\\') ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    library = LoadLibraryExW(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | own_folder);
    const KeepLastError kept;
    SetThreadErrorMode(mode, nullptr);
    return library;
}

HMODULE load_beside_us(const char* relative_path) {
    auto tail = widen(relative_path);
    Vector<wchar_t> path;
    if (!tail || path.resize(UNICODE_STRING_MAX_CHARS + tail->size()) != kOk) {
        return nullptr;
    }
    GetModuleFileNameW(own_module(), path.data(), UNICODE_STRING_MAX_CHARS);
    wchar_t* folder_end = std::wcsrchr(path.data(), L'\\');
    if (folder_end == nullptr) {
        return nullptr;
    }
    std::copy(tail->begin(), tail->end(), folder_end + 1);
    return find_or_load(path.data());
}

} // namespace

Result<Library> Library::load(const char* name) {
    auto wide = widen(name);
    Library library;
    library.native_ = wide ? find_or_load(wide->data()) : nullptr;
    if (library.native_ == nullptr) {
        return fail_os(kMissingDependency, "cannot load %s", name);
    }
    return library;
}

Result<Library> Library::load_bundled(const char* name) {
    Text<MAX_PATH> path;
    path.append("umf\\%s", name);
    Library library;
    library.native_ = load_beside_us(path.c_str());
    return library.native_ != nullptr ? library : load(name);
}

void* Library::symbol(const char* name) const {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(native_), name));
}

} // namespace umf::os
