// Takes the place of hwloc.cpp where os::kPlacesWholeMappings.
#include "topology/machine.hpp"
#include "utils/mutex.hpp"
#include "utils/os/numa.hpp"
#include "utils/os/system.hpp"
#include "utils/vector.hpp"

namespace umf::topology {
namespace {

constinit Mutex mutex;
constinit Immortal<Vector<Node>> known;

} // namespace

Result<std::span<const Node>> nodes() {
    const Lock lock(mutex);
    if (known->empty()) {
        Vector<Node> found;
        for (unsigned id = 0; id <= os::highest_numa_node(); ++id) {
            if (const auto node = os::numa_node(id)) {
                UMF_TRY(found.push_back(
                    {.id = id, .cpu_count = node->cpu_count, .capacity = node->free_bytes}));
            }
        }
        known->swap(found);
    }
    return std::span<const Node>(known->data(), known->size());
}

// The pages got their node when they were mapped, so this only checks.
umf_result_t bind(Range /*pages*/, Policy /*policy*/, std::span<const unsigned> ids) {
    for (const unsigned id : ids) {
        if (std::none_of(known->begin(), known->end(),
                         [id](const Node& node) { return node.id == id; })) {
            os::set_last_error(os::kInvalidParameterError);
            return fail(kInvalidArgument, "this machine has no NUMA node %u", id);
        }
    }
    return kOk;
}

} // namespace umf::topology
