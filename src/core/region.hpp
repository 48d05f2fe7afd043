// The region map, which finds the pool and the properties of any address.
#pragma once

#include "core/provider.hpp"
#include "core/range_map.hpp"

struct umf_memory_pool_t {};

// What is known of a region or an imported mapping.
struct umf_memory_properties_t {
    // Fills in all but the pool.
    void describe(umf::Provider* source, void* pointer, size_t bytes);
    void renew_id();

    umf::Range bounds() const;

    // NULL for a mapping, and for a region that the library's teardown has hidden.
    std::atomic<umf_memory_pool_t*> pool{nullptr};
    // NULL for a mapping that was opened with no provider.
    std::atomic<umf::Provider*> provider{nullptr};
    std::atomic<void*> base{nullptr};
    std::atomic<size_t> size{0};
    std::atomic<uint64_t> buffer_id{0};
    std::atomic<umf_usm_memory_type_t> pointer_type{UMF_MEMORY_TYPE_UNKNOWN};
    // It is a FollowingProperties.
    bool follows = false;
};

namespace umf {

using Properties = umf_memory_properties_t;

// The bounds are those of whichever of the owner's regions `base` lies in by now.
struct FollowingProperties : Properties {
    const void* owner = nullptr;
};

// Its `owner` is the pool's Regions.
struct RegionEntry : MapEntry {
    Properties properties;
};

extern UMF_HIDDEN constinit RangeMap region_map;

// The innermost region at the address, of any pool.
UMF_INLINE RegionEntry* find_region(const void* pointer) {
    return static_cast<RegionEntry*>(region_map.find(address_of(pointer)));
}

UMF_INLINE umf_memory_pool_t* find_pool(const void* pointer) {
    const RegionEntry* region = find_region(pointer);
    return region != nullptr ? region->properties.pool.load(std::memory_order_relaxed) : nullptr;
}

// Makes lookups miss every present region. Their pools keep working.
void hide_all_regions();

} // namespace umf
