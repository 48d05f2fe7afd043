#include "utils/os/library.hpp"

#include "utils/windows/win32.hpp"

namespace umf::os {

Result<Library> Library::load(const char* name) {
    auto wide = widen(name);
    if (!wide) {
        return kMissingDependency;
    }
    std::replace(wide->begin(), wide->end(), L'/', L'\\');
    // One that the program has loaded, from wherever, comes first. Otherwise the search leaves out
    // the current folder and PATH, where a stranger may have put a DLL of that name.
    HMODULE library = nullptr;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, wide->data(), &library)) {
        const bool is_path = std::find(wide->begin(), wide->end(), L'\\') != wide->end();
        DWORD mode = 0;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
        library = LoadLibraryExW(wide->data(), nullptr,
                                 LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                                     (is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0));
        const DWORD error = GetLastError();
        SetThreadErrorMode(mode, nullptr);
        SetLastError(error);
    }
    if (library == nullptr) {
        return fail_os(kMissingDependency, "cannot load %s", name);
    }
    Library loaded;
    loaded.native_ = library;
    return loaded;
}

void* Library::symbol(const char* name) const {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(native_), name));
}

} // namespace umf::os
