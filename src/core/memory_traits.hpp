#pragma once

#include "utils/result.hpp"

#include <cstddef>
#include <optional>

namespace umf {

template <class... Parameters>
struct ClientFunction {
    umf_result_t (*function)(void* context, Parameters...) = nullptr;
    void* context = nullptr;
};

// What a provider states about its memory. Where an answer is empty, the library asks the system
// about each region.
struct MemoryTraits {
    // The host may read and write it. Otherwise calloc and realloc need the provider's fill and
    // copy.
    std::optional<bool> host_accessible;
    // A fork does not copy it, so it stays the parent's.
    std::optional<bool> shared;
    // A new allocation reads as zeros, so calloc may leave it untouched.
    bool zeroed = false;
    // A forced purge gives the pages back to the system, and is quick.
    bool purgeable = false;
    // Its bytes outlive the provider, so blocks that are live at a pool's end are left in place.
    bool persistent = false;
    // Its allocations extend one range and its frees are slow, so a heap should keep its gaps.
    bool prefers_growth = false;
    // 0 if a region is exported whole. Otherwise a block is exported with only the pages of this
    // size that it touches, and get_ipc_blob accepts any such part of an allocation. The blob stays
    // good, and can be put, when the allocation is split or merged outside that part.
    size_t export_granule = 0;
    // A client's ways with memory that the host can't access. A built-in provider has methods.
    ClientFunction<void*, int, size_t> fill = {};
    ClientFunction<void*, const void*, size_t> copy = {};
};

inline umf_result_t refuse_parents_memory() {
    return refuse(kNotSupported, "this shared memory belongs to the parent process; create a new "
                                 "provider and pool after fork");
}

} // namespace umf
