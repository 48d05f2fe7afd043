#include "utils/os/numa.hpp"

#include "utils/windows/pages.hpp"

#include <bit>

namespace umf::os {

unsigned highest_numa_node() {
    ULONG highest = 0;
    return GetNumaHighestNodeNumber(&highest) ? highest : 0;
}

std::optional<NumaNode> numa_node(unsigned id) {
    if (id > highest_numa_node()) {
        return std::nullopt;
    }
    NumaNode node;
    if (GROUP_AFFINITY processors{};
        GetNumaNodeProcessorMaskEx(static_cast<USHORT>(id), &processors)) {
        node.cpu_count = static_cast<unsigned>(std::popcount(processors.Mask));
    }
    if (ULONGLONG bytes = 0; GetNumaAvailableMemoryNodeEx(static_cast<USHORT>(id), &bytes)) {
        node.free_bytes = bytes;
    }
    // Wine answers neither question, and has one node.
    if (MEMORYSTATUSEX memory{.dwLength = sizeof memory};
        node.free_bytes == 0 && highest_numa_node() == 0 && GlobalMemoryStatusEx(&memory)) {
        node = {GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), memory.ullAvailPhys};
    }
    return node.cpu_count != 0 || node.free_bytes != 0 ? std::optional(node) : std::nullopt;
}

DWORD node_number(PreferredNode node) {
    return node && *node <= highest_numa_node() ? *node : NUMA_NO_PREFERRED_NODE;
}

} // namespace umf::os
