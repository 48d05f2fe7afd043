#include "os.hpp"

#include <windows.h>

namespace test_driver::os {
namespace {

HANDLE native(Handle object) {
    return reinterpret_cast<HANDLE>(object);
}

Handle or_none(HANDLE object) {
    return object != nullptr ? reinterpret_cast<Handle>(object) : kNoHandle;
}

Handle copy_from(HANDLE process, Handle object) {
    HANDLE copy = nullptr;
    const bool copied = object > 0 && DuplicateHandle(process, native(object), GetCurrentProcess(),
                                                      &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return copied ? or_none(copy) : kNoHandle;
}

} // namespace

uint32_t process_id() {
    return GetCurrentProcessId();
}

Handle create_object(size_t size) {
    return or_none(CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                      static_cast<DWORD>(size >> 32), static_cast<DWORD>(size),
                                      nullptr));
}

Handle duplicate(Handle object) {
    return copy_from(GetCurrentProcess(), object);
}

Handle duplicate_from(uint32_t process, Handle object) {
    HANDLE owner = OpenProcess(PROCESS_DUP_HANDLE, FALSE, process);
    if (owner == nullptr) {
        return kNoHandle;
    }
    const Handle copy = copy_from(owner, object);
    CloseHandle(owner);
    return copy;
}

void close(Handle object) {
    CloseHandle(native(object));
}

std::byte* map(Handle object, size_t* size) {
    void* view = MapViewOfFile(native(object), FILE_MAP_WRITE, 0, 0, 0);
    MEMORY_BASIC_INFORMATION region{};
    if (view != nullptr && VirtualQuery(view, &region, sizeof region) != 0) {
        *size = region.RegionSize;
    }
    return static_cast<std::byte*>(view);
}

void unmap(std::byte* view, size_t /*size*/) {
    UnmapViewOfFile(view);
}

std::byte* reserve(size_t size) {
    return static_cast<std::byte*>(VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_NOACCESS));
}

void unreserve(std::byte* range, size_t /*size*/) {
    VirtualFree(range, 0, MEM_RELEASE);
}

} // namespace test_driver::os
