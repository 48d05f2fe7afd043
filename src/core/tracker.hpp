#pragma once

#include "core/region.hpp"

namespace umf {

// The stand-in provider that a tracked pool is given. It forwards every call, and keeps the region
// map in step with what the pool has.
class Tracker : Pinned {
public:
    Tracker(umf_memory_pool_t& pool, Provider& upstream);
    ~Tracker();

    umf_memory_pool_t& pool() { return pool_; }
    Provider& stand_in() { return stand_in_; }
    Provider& upstream() { return upstream_; }

    // For a pool without tracking, before its first allocation: it then has no regions.
    void only_count() { only_counts_ = true; }

    // What the pool has from its provider, and the most that it has had.
    size_t held_bytes() const { return held_bytes_.load(); }
    size_t peak_bytes() const { return peak_bytes_.load(); }

    // The visitor runs under the reshape mutex.
    void for_each_exports(FunctionRef<void(RegionExports&)> visit);

    // Makes memory a region. Unless it is borrowed, the provider frees it with the region.
    umf_result_t track(void* pointer, size_t size, bool borrowed = false);

    // Frees the regions that the pool has left behind.
    umf_result_t free_all();

    Region* find(const void* pointer) {
        return static_cast<Region*>(region_map.find_owned(address_of(pointer), this));
    }

    // While it is held, no region of this pool is split, merged, exported or taken out of the map.
    Mutex& reshape_mutex() { return reshape_mutex_; }

private:
    using Regions = List<Region, &Region::link>;
    static const umf_memory_provider_ops_t kOps;

    umf_result_t alloc(size_t size, size_t alignment, void** out);
    umf_result_t free(void* pointer, size_t size);
    umf_result_t split(void* pointer, size_t total, size_t first);
    umf_result_t merge(void* lower, void* upper, size_t total);
    umf_result_t check_not_held(Region& region);
    umf_result_t give_back(Region& region, size_t size);
    umf_result_t give_back_held(void* pointer, size_t size, Owned<RegionExports> exports);
    Result<Region*> find_reshapable(void* pointer);
    Region* take_record();
    void count(size_t size);
    void recycle(Region& region);
    umf_result_t enter(Region& region);
    void set_live(Region& region, bool live);

    umf_memory_pool_t& pool_;
    Provider& upstream_;
    Provider stand_in_;
    bool only_counts_ = false;
    std::atomic<size_t> held_bytes_{0};
    std::atomic<size_t> peak_bytes_{0};
    Mutex reshape_mutex_;
    Mutex lists_mutex_;
    // Exactly those in the map, whenever a fork can happen: a child's destroy frees them all, and
    // must not free one that a thread of its parent was giving back.
    Regions live_;
    // A pool may merge away a region while another thread reads its record for a live block. So
    // records are reused within the pool alone, and their pool and provider never change.
    Regions spare_;
};

} // namespace umf
