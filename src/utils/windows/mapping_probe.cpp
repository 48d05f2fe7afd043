#include "utils/os/mapping_probe.hpp"

#include "utils/windows/win32.hpp"

namespace umf::os {

// There is no fork.
bool is_shared_mapping(const void* /*address*/) {
    return false;
}

bool host_can_write(const void* address) {
    constexpr DWORD kWritable =
        PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    MEMORY_BASIC_INFORMATION pages;
    return VirtualQuery(address, &pages, sizeof pages) != 0 && pages.State == MEM_COMMIT &&
           (pages.Protect & kWritable) != 0;
}

} // namespace umf::os
