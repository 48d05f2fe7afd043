// NUMA on a system that has no use for hwloc: one that can't bind pages once they are mapped, and
// only takes a preferred node for each new mapping. Only such a system defines the functions.
#pragma once

#include "utils/os/platform.hpp"

#include <cstdint>
#include <optional>

namespace umf::os {

inline constexpr bool kPlacesWholeMappings = kIsWindows;

struct NumaNode {
    unsigned cpu_count = 0;
    uint64_t free_bytes = 0;
};

unsigned highest_numa_node();

// Nothing for a number that stands for no node.
std::optional<NumaNode> numa_node(unsigned id);

} // namespace umf::os
