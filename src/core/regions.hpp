// A region is one allocation that a pool has from its provider.
#pragma once

#include "core/exports.hpp"
#include "core/live_bytes.hpp"
#include "core/region.hpp"

#include <umf/ext/observer.h>

namespace umf {

// The regions of one pool. All of its memory comes and goes through here, which keeps the region
// map, the exports and the observers in step.
//
// A thread that splits, merges, exports, announces or frees a region marks it busy, and then calls
// the provider or the client with no lock held. Others wait only for that one region.
class Regions : Pinned {
public:
    static constexpr size_t kMostObservers = 8;

    Regions(umf_memory_pool_t& pool, Provider& provider) : pool_(pool), provider_(provider) {}
    ~Regions();

    // Before the first allocation: from now on lookups find the regions.
    void start_tracking() { tracked_ = true; }
    bool tracked() const { return tracked_; }

    Provider& provider() const { return provider_; }

    // As the provider's calls of these names. An address that starts no region is passed on.
    umf_result_t alloc(size_t size, size_t alignment, void** out);
    umf_result_t free(void* pointer, size_t size) { return free_when(pointer, size, nullptr); }
    umf_result_t split(void* pointer, size_t total, size_t first);
    umf_result_t merge(void* lower, void* upper, size_t total);

    // For a built-in heap. These pass wherever no export or nested region lies across the address,
    // and leave no trace where they don't. Splitting at a region's edge does nothing.
    umf_result_t split_at(uintptr_t address);
    umf_result_t merge_at(uintptr_t address);

    // Before those: properties then follow blocks, since regions are going to change.
    void expect_reshaping();

    // An observer has registered each region as it is, so none may be reshaped or purged.
    bool observed() const { return observer_mask_.load(std::memory_order_relaxed) != 0; }

    // Gives whole pages of one region back to the system, where that does anything. They then read
    // as zeros if the provider's new memory does.
    bool may_purge() const;
    size_t purge_unit() const;
    bool purge(Range pages);
    void stop_purging() { purges_stopped_ = true; }

    // Asks for huge pages. `follows` tells that the pages before them were asked for last.
    void expect_dense_use(Range pages, bool follows);

    // Makes memory a region. Unless it is borrowed, the provider frees it with the region.
    umf_result_t adopt(Range range, bool borrowed);

    // As free, for memory that a pool over this one's stand-in has exported. `holders` may be
    // empty.
    umf_result_t free_when(void* pointer, size_t size, Owned<Fence> holders);

    // Frees the regions that the pool has left behind.
    umf_result_t free_all();

    // For a pool with tracking; it takes no lock.
    bool contains(const void* pointer) const {
        return region_map.find_owned(address_of(pointer), this) != nullptr;
    }

    // Empty for an address in no region.
    Range bounds_at(uintptr_t address);

    // Runs `use` on the bounds of the region at the address, which stay as they are meanwhile.
    umf_result_t with_region(uintptr_t address, FunctionRef<umf_result_t(Range)> use);

    // Properties that describe the memory around a block for as long as that block lives.
    bool reshapes() const { return reshapes_; }
    Result<Properties*> properties_following(uintptr_t block);

    bool host_can_write(const void* block);

    umf_result_t add_observer(const umfx_pool_observer_t& observer);
    umf_result_t remove_observer(const umfx_pool_observer_t& observer);

    // What the pool has from its provider, and the most that it has had.
    size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }
    size_t peak_bytes() const { return peak_bytes_.load(std::memory_order_relaxed); }

    // What is cut from the regions; the keepers of the pool's blocks count it.
    LiveBytes live_blocks;
    // For a pool whose blocks are unknown: the regions count as such.
    void count_as_live() { counts_as_live_ = true; }

    // Set once, at the first export, and owned by this.
    std::atomic<Exports*> exports{nullptr};

private:
    struct Region : TreeNode, metadata::Object {
        RegionEntry entry;
        Busy busy;
        // A bit for each observer that has been told of it.
        uint8_t announced = 0;
        // Other code owns the memory, and frees it.
        bool borrowed : 1 = false;
        bool writable_is_known : 1 = false;
        bool writable : 1 = false;
        // At most how many runs of it have been given huge pages.
        uint16_t huge_runs = 0;
    };
    static_assert(sizeof(Region) <= 160, "a disjoint pool has one for each slab");
    // Keyed by the page in which its blocks start.
    struct Follower : TreeNode, metadata::Object {
        FollowingProperties properties;
    };
    class Claim;

    Region* wait_for(uintptr_t address) UMF_REQUIRES(mutex_);
    Result<Region*> take_record() UMF_REQUIRES(mutex_);
    umf_result_t enter(Region& region) UMF_REQUIRES(mutex_);
    void leave(Region& region) UMF_REQUIRES(mutex_);
    umf_result_t announce(Region& region, uint8_t audience) UMF_REQUIRES(mutex_);
    umf_result_t announce_to_all() UMF_REQUIRES(mutex_);
    umf_result_t check_reshapable(const Region& region, uintptr_t address) UMF_REQUIRES(mutex_);
    umf_result_t split_region(Region& lower, size_t first) UMF_REQUIRES(mutex_);
    umf_result_t merge_regions(Region& lower, Region& upper) UMF_REQUIRES(mutex_);
    umf_result_t check_not_held(Range borrowed);
    umf_result_t give_back(Range& range, size_t size, Owned<Fence> holders);

    umf_memory_pool_t& pool_;
    Provider& provider_;
    bool tracked_ = false;
    bool counts_as_live_ = false;
    std::atomic<bool> reshapes_{false};
    std::atomic<bool> purges_stopped_{false};
    std::atomic<size_t> bytes_{0};
    std::atomic<size_t> peak_bytes_{0};
    std::atomic<uint8_t> observer_mask_{0};
    Mutex mutex_;
    Condition became_idle_;
    AddressTree<Region> live_ UMF_GUARDED_BY(mutex_);
    // A pool may merge away a region while another thread reads its entry for a live block. So
    // records are reused within the pool alone, and their pool and provider never change.
    AddressTree<Region> spare_ UMF_GUARDED_BY(mutex_);
    AddressTree<Follower> followers_ UMF_GUARDED_BY(mutex_);
    // By their bits. A place with no callbacks is vacant.
    Vector<umfx_pool_observer_t> observers_ UMF_GUARDED_BY(mutex_);
};

// Marks a region busy for its own lifetime. Make and destroy it with the lock held.
class [[nodiscard]] Regions::Claim : Pinned {
public:
    Claim(Regions& regions, Region& region) : regions_(regions), region_(region) {
        region_.busy.set();
    }
    ~Claim() {
        region_.busy.clear();
        regions_.became_idle_.notify_all();
    }

private:
    Regions& regions_;
    Region& region_;
};

} // namespace umf
