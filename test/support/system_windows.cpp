#include "support/system.hpp"

#include <windows.h>

#include <psapi.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace umf::test {

size_t page_size() {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwPageSize;
}

uint32_t process_id() {
    return GetCurrentProcessId();
}

std::string program_path() {
    std::array<char, 4096> path{};
    return {path.data(), GetModuleFileNameA(nullptr, path.data(), path.size())};
}

std::shared_ptr<void> map_pages(size_t size, Access access) {
    void* pages = access == Access::kNone
                      ? VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_NOACCESS)
                      : VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT,
                                     access == Access::kRead ? PAGE_READONLY : PAGE_READWRITE);
    if (pages == nullptr) {
        ADD_FAILURE() << "cannot map " << size << " bytes";
        return nullptr;
    }
    return {pages, [](void* start) { VirtualFree(start, 0, MEM_RELEASE); }};
}

Access access_at(const void* ptr) {
    MEMORY_BASIC_INFORMATION info;
    if (VirtualQuery(ptr, &info, sizeof info) == 0 || info.State != MEM_COMMIT) {
        return Access::kNone;
    }
    if ((info.Protect & (PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE)) != 0) {
        return Access::kReadWrite;
    }
    return (info.Protect & (PAGE_READONLY | PAGE_EXECUTE_READ)) != 0 ? Access::kRead
                                                                     : Access::kNone;
}

void set_environment(const char* name, const char* value) {
    // The narrow call would read the text in the system's code page.
    const auto widen = [](const char* text) {
        std::vector<wchar_t> wide(std::strlen(text) + 1);
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide.data(), static_cast<int>(wide.size()));
        return wide;
    };
    EXPECT_EQ(_wputenv_s(widen(name).data(), widen(value != nullptr ? value : "").data()), 0);
}

void* find_symbol(const char* library, const char* name) {
    const HMODULE loaded = GetModuleHandleA(library);
    return loaded != nullptr ? reinterpret_cast<void*>(GetProcAddress(loaded, name)) : nullptr;
}

Resources resources_in_use() {
    // GoogleTest keeps a thread from its first trace on, and the system a handle from its first
    // named object on.
    SCOPED_TRACE("");
    CloseHandle(CreateEventA(nullptr, TRUE, FALSE, "umf-test-warm-up"));

    Resources used;
    // Wine's GetProcessHandleCount always says 0, so ask about each handle value in turn. It gives
    // out the lowest free value, so a long run of unused ones is the end.
    for (uintptr_t value = 4, unused = 0; unused < 128; value += 4) {
        DWORD flags = 0;
        const bool open = GetHandleInformation(reinterpret_cast<HANDLE>(value), &flags);
        used.descriptors += open ? 1 : 0;
        unused = open ? 0 : unused + 1;
    }
    MEMORY_BASIC_INFORMATION info;
    for (const char* at = nullptr; VirtualQuery(at, &info, sizeof info) != 0;
         at += info.RegionSize) {
        used.mappings += info.State != MEM_FREE && info.BaseAddress == info.AllocationBase ? 1 : 0;
    }
    PROCESS_MEMORY_COUNTERS counters{};
    EXPECT_TRUE(K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters));
    used.resident_bytes = counters.WorkingSetSize;
    return used;
}

} // namespace umf::test
