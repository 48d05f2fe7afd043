// The machine's NUMA nodes. They are read on first need, and stay as read for the process's life.
#pragma once

#include "utils/range.hpp"
#include "utils/result.hpp"

#include <optional>
#include <span>

namespace umf::topology {

// A figure that the platform may publish, as a node's own processors see it.
struct Rating {
    std::optional<uint64_t> value;
    // The id of the node that is best for those processors, among the nodes that share some.
    std::optional<unsigned> best_node;
};

struct Node {
    // The operating system's number.
    unsigned id = 0;
    unsigned cpu_count = 0;
    uint64_t capacity = 0;
    Rating bandwidth;
    Rating latency;
};

// Those that this process may use, by ascending id. Gives DEPENDENCY_UNAVAILABLE without hwloc,
// and MEMORY_PROVIDER_SPECIFIC if it can't read the machine. Call it with no lock held.
Result<std::span<const Node>> nodes();

enum class Policy { Bind, Prefer, Interleave, Local };

// Sets where untouched pages will lie. nodes() has succeeded, and Local takes no ids. A refusal
// leaves its cause in os::last_error(); a system that has no NUMA calls does not refuse.
umf_result_t bind(Range pages, Policy policy, std::span<const unsigned> ids);

} // namespace umf::topology
