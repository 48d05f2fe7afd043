// How an OS provider spreads each allocation over NUMA nodes.
#pragma once

#include "topology/machine.hpp"
#include "utils/function_ref.hpp"
#include "utils/immortal.hpp"
#include "utils/vector.hpp"

#include <umf/providers/provider_os_memory.h>

#include <atomic>

namespace umf::topology {

// The most nodes in a list, and the most partitions. Linux has at most 1,024 nodes.
inline constexpr size_t kLongestList = 65536;

umf_result_t check_list_length(size_t count);

struct PlacementSpec {
    unsigned mode = UMF_NUMA_MODE_DEFAULT;
    Vector<unsigned> nodes;
    size_t part_size = 0;
    Vector<umf_numa_split_partition_t> partitions;
};

// Pure arithmetic: it knows nothing of the machine.
class Placement : Pinned {
public:
    using Binder = FunctionRef<umf_result_t(Range, Policy, std::span<const unsigned>)>;

    // Checks and copies the spec. `page` is the smallest piece that can be placed.
    umf_result_t start(const PlacementSpec& spec, size_t page);

    bool is_default() const { return mode_ == UMF_NUMA_MODE_DEFAULT; }

    std::optional<unsigned> first_node() const {
        return nodes_.empty() ? std::nullopt : std::optional(nodes_[0]);
    }

    // Whether the parts of one allocation go to different nodes.
    bool spreads() const;

    // Binds the parts of one allocation of whole pages, in address order. Thread-safe.
    umf_result_t place(Range pages, Binder bind);

private:
    umf_result_t place_stripes(Range pages, Binder bind);
    umf_result_t place_shares(Range pages, Binder bind) const;

    unsigned mode_ = UMF_NUMA_MODE_DEFAULT;
    size_t page_ = 0;
    size_t stripe_ = 0;
    // For a split, the target of each share.
    Vector<unsigned> nodes_;
    // The sum of the weights up to and including each share.
    Vector<uint64_t> weight_sums_;
    std::atomic<uint64_t> bytes_placed_{0};
};

} // namespace umf::topology
