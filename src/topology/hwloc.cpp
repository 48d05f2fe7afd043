#include "topology/machine.hpp"

#include "utils/mutex.hpp"
#include "utils/os/library.hpp"
#include "utils/os/system.hpp"
#include "utils/vector.hpp"

#include <hwloc.h>

#include <cerrno>

namespace umf::topology {
namespace {

// Every 2.x release has this name.
constexpr const char* kLibraryName = "libhwloc.so.15";

#define UMF_HWLOC_CALLS(CALL)                                                                      \
    CALL(topology_init)                                                                            \
    CALL(topology_set_flags)                                                                       \
    CALL(topology_load)                                                                            \
    CALL(topology_destroy)                                                                         \
    CALL(topology_get_complete_nodeset)                                                            \
    CALL(get_obj_by_depth)                                                                         \
    CALL(memattr_get_value)                                                                        \
    CALL(set_area_membind)                                                                         \
    CALL(bitmap_alloc)                                                                             \
    CALL(bitmap_free)                                                                              \
    CALL(bitmap_set)                                                                               \
    CALL(bitmap_isset)                                                                             \
    CALL(bitmap_intersects)                                                                        \
    CALL(bitmap_weight)

struct Calls {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name.
#define UMF_DECLARE(name) decltype(&hwloc_##name) name = nullptr;
    UMF_HWLOC_CALLS(UMF_DECLARE)

    umf_result_t load() {
        auto library = os::Library::load(kLibraryName);
        if (!library) {
            return fail(kMissingDependency, "NUMA support needs hwloc 2 installed: %s",
                        last_error_text());
        }
#define UMF_FIND(name)                                                                             \
    if (!library->find("hwloc_" #name, name)) {                                                    \
        return fail(kMissingDependency, "%s is too old; install hwloc 2.3 or later",               \
                    kLibraryName);                                                                 \
    }
        UMF_HWLOC_CALLS(UMF_FIND)
        return kOk;
    }
};

class Machine : Pinned {
public:
    constexpr Machine() = default;
    ~Machine() {
        if (topology_ != nullptr) {
            hwloc_.topology_destroy(topology_);
        }
    }

    void swap(Machine& other) {
        std::swap(hwloc_, other.hwloc_);
        std::swap(topology_, other.topology_);
        nodes_.swap(other.nodes_);
    }

    umf_result_t read() {
        UMF_TRY(hwloc_.load());
        if (hwloc_.topology_init(&topology_) != 0) {
            return fail_os(kProviderSpecific, "hwloc cannot start");
        }
        // HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING, or discovery would move the calling thread over
        // every processor. Releases before 2.5 refuse it and do that.
        constexpr unsigned long kKeepBinding = 1UL << 6;
        hwloc_.topology_set_flags(topology_, kKeepBinding);
        if (hwloc_.topology_load(topology_) != 0) {
            return fail_os(kProviderSpecific, "hwloc cannot read the machine's topology");
        }
        for (hwloc_obj_t node = first_node(); node != nullptr; node = node->next_cousin) {
            UMF_TRY(nodes_.push_back(
                {.id = node->os_index,
                 .cpu_count = static_cast<unsigned>(hwloc_.bitmap_weight(node->cpuset)),
                 .capacity = node->attr->numanode.local_memory,
                 .bandwidth = rate(node, HWLOC_MEMATTR_ID_BANDWIDTH, std::greater<>()),
                 .latency = rate(node, HWLOC_MEMATTR_ID_LATENCY, std::less<>())}));
        }
        std::sort(nodes_.begin(), nodes_.end(),
                  [](const Node& one, const Node& other) { return one.id < other.id; });
        return kOk;
    }

    std::span<const Node> nodes() const { return {nodes_.data(), nodes_.size()}; }

    umf_result_t bind(Range pages, Policy policy, std::span<const unsigned> ids) const {
        const hwloc_const_nodeset_t all = hwloc_.topology_get_complete_nodeset(topology_);
        if (policy == Policy::Local) {
            return bind_to_set(pages, all, HWLOC_MEMBIND_FIRSTTOUCH, 0);
        }
        const std::unique_ptr<hwloc_bitmap_s, decltype(Calls::bitmap_free)> set(
            hwloc_.bitmap_alloc(), hwloc_.bitmap_free);
        for (const unsigned id : ids) {
            if (hwloc_.bitmap_isset(all, id) == 0) {
                os::set_last_error(os::kInvalidParameterError);
                return fail(kInvalidArgument, "this machine has no NUMA node %u", id);
            }
            if (!set || hwloc_.bitmap_set(set.get(), id) != 0) {
                os::set_last_error(os::kNoMemoryError);
                return fail(kOutOfMemory, "hwloc has no memory for a set of nodes");
            }
        }
        // To hwloc, a binding that is not strict is a preference.
        return bind_to_set(pages, set.get(),
                           policy == Policy::Interleave ? HWLOC_MEMBIND_INTERLEAVE
                                                        : HWLOC_MEMBIND_BIND,
                           policy == Policy::Bind ? HWLOC_MEMBIND_STRICT : 0);
    }

private:
    hwloc_obj_t first_node() const {
        return hwloc_.get_obj_by_depth(topology_, HWLOC_TYPE_DEPTH_NUMANODE, 0);
    }

    template <class Better>
    Rating rate(hwloc_obj_t node, hwloc_memattr_id_t attribute, Better better) const {
        hwloc_location processors{};
        processors.type = HWLOC_LOCATION_TYPE_CPUSET;
        processors.location.cpuset = node->cpuset;
        Rating rating;
        hwloc_uint64_t best = 0;
        for (hwloc_obj_t other = first_node(); other != nullptr; other = other->next_cousin) {
            hwloc_uint64_t value = 0;
            if (hwloc_.bitmap_intersects(node->cpuset, other->cpuset) == 0 ||
                hwloc_.memattr_get_value(topology_, attribute, other, &processors, 0, &value) !=
                    0) {
                continue;
            }
            if (other == node) {
                rating.value = value;
            }
            if (!rating.best_node || better(value, best)) {
                rating.best_node = other->os_index;
                best = value;
            }
        }
        return rating;
    }

    umf_result_t bind_to_set(Range pages, hwloc_const_nodeset_t set, hwloc_membind_policy_t policy,
                             int flags) const {
        if (hwloc_.set_area_membind(topology_, pages.pointer(), pages.size, set, policy,
                                    flags | HWLOC_MEMBIND_BYNODESET) == 0 ||
            errno == ENOSYS) {
            return kOk;
        }
        const char* remedy = errno == EPERM    ? " (a container needs CAP_SYS_NICE)"
                             : errno == ENOMEM ? " (use larger parts, or raise vm.max_map_count)"
                                               : "";
        return fail_os(kInvalidArgument, "cannot place %zu bytes on NUMA nodes%s", pages.size,
                       remedy);
    }

    Calls hwloc_;
    hwloc_topology_t topology_ = nullptr;
    Vector<Node> nodes_;
};

constinit Mutex mutex;
constinit std::atomic<bool> is_read{false};
constinit Immortal<Machine> machine;

} // namespace

Result<std::span<const Node>> nodes() {
    if (!is_read.load(std::memory_order_acquire)) {
        // Outside the lock, since hwloc calls malloc, which may be us. The first to finish wins.
        Machine fresh;
        UMF_TRY(fresh.read());
        const Lock lock(mutex);
        if (!is_read.load(std::memory_order_relaxed)) {
            machine->swap(fresh);
            is_read.store(true, std::memory_order_release);
        }
    }
    return machine->nodes();
}

umf_result_t bind(Range pages, Policy policy, std::span<const unsigned> ids) {
    return machine->bind(pages, policy, ids);
}

} // namespace umf::topology
