// A region is one allocation that a pool has from its provider.
#pragma once

#include "core/deferred.hpp"
#include "core/provider.hpp"
#include "core/range_map.hpp"

struct umf_memory_pool_t {};

// What is known of a region or an imported mapping.
struct umf_memory_properties_t {
    // Fills in all but the pool.
    void describe(umf::Provider* source, void* pointer, size_t bytes);

    // NULL for a mapping, and for a region that the library's teardown has hidden.
    std::atomic<umf_memory_pool_t*> pool{nullptr};
    // NULL for a mapping that was opened with no provider.
    std::atomic<umf::Provider*> provider{nullptr};
    std::atomic<void*> base{nullptr};
    std::atomic<size_t> size{0};
    std::atomic<uint64_t> buffer_id{0};
    std::atomic<umf_usm_memory_type_t> pointer_type{UMF_MEMORY_TYPE_UNKNOWN};
};

namespace umf {

using Properties = umf_memory_properties_t;

// What the IPC layer attaches to an exported region. After revoke() it is a fence that ends when
// no peer holds any of the region. Destroying it ends the provider's export.
class RegionExports : public Fence {
public:
    // Makes every handle into the region stale.
    virtual void revoke() = 0;

    // Revokes only if no block is exported or held any more.
    virtual bool revoke_if_unused() = 0;
};

// The map's `owner` is the pool's Tracker.
struct Region : MapEntry, metadata::Object {
    Properties properties;
    // Guarded by the Tracker's reshape mutex.
    Owned<RegionExports> exports;
    Link<Region> link;
    // Other code owns the memory, and frees it.
    bool borrowed = false;
};

extern UMF_HIDDEN constinit RangeMap region_map;

// The innermost region at the address, of any pool.
UMF_INLINE Region* find_region(const void* pointer) {
    return static_cast<Region*>(region_map.find(address_of(pointer)));
}

UMF_INLINE umf_memory_pool_t* find_pool(const void* pointer) {
    const Region* region = find_region(pointer);
    return region != nullptr ? region->properties.pool.load(std::memory_order_relaxed) : nullptr;
}

// Makes lookups miss every present region. Their pools keep working.
void hide_all_regions();

} // namespace umf
