// The bytes of Intel's IPC handle, where it names a descriptor. Both layouts start with that
// descriptor (bytes 0 to 7) and an offset in the driver's buffer. The old one goes on with the
// memory type (16: 0 for device, 1 for host). The new one has the exporter's process id (16 to 19),
// the handle type (20), the memory type (21) and the descriptor again (22 to 29).
//
// Left to itself, a driver of the new layout fetches the descriptor from the exporter, and may
// answer from a cache of earlier ones. It takes the number as given if the process id is 0
// (26.09, 26.14), or if the two copies differ (26.18 and later).
#pragma once

#include "provider/level_zero/api.hpp"
#include "utils/os/handle.hpp"

#include <algorithm>
#include <cstring>

namespace umf::level_zero {

inline os::Handle::Native descriptor_in(const ze_ipc_mem_handle_t& handle) {
    int32_t descriptor = 0;
    std::memcpy(&descriptor, handle.data, sizeof descriptor);
    return descriptor;
}

// The new number must differ from the old.
inline void replace_descriptor(ze_ipc_mem_handle_t& handle, os::Handle::Native native) {
    const auto descriptor = static_cast<int32_t>(native);
    std::memcpy(handle.data, &descriptor, sizeof descriptor);
}

inline void erase_process_id(ze_ipc_mem_handle_t& handle, uint32_t exporter, bool host_memory) {
    char* field = handle.data + 16;
    const bool old_memory_type =
        exporter == 1 && host_memory &&
        std::all_of(field + 4, handle.data + 30, [](char byte) { return byte == 0; });
    if (std::memcmp(field, &exporter, sizeof exporter) == 0 && !old_memory_type) {
        std::memset(field, 0, sizeof exporter);
    }
}

} // namespace umf::level_zero
