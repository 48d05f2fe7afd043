// Small blocks: size classes over slabs, in shards, with a cache for each thread in front.
#pragma once

#include "core/pool.hpp"
#include "heap/thread_cache.hpp"

namespace umf::heap {

// Where a heap gets its slabs. It is called with no lock held.
class SlabSource {
public:
    virtual Result<uintptr_t> acquire_slab(size_t size) = 0;
    virtual void release_slab(Range memory) = 0;

    // Called when an allocation leaves the fast path; a failure refuses it.
    virtual umf_result_t on_slow_allocation() = 0;

    // Called about once a period while the heap is in use. If it was `quiet`, it has not been used
    // for a whole period.
    virtual void decay(bool /*quiet*/) {}

protected:
    ~SlabSource() = default;
};

struct HeapSpec {
    // Ascending; at most 255. A block size is a multiple of 4 that has at most four significant
    // bits, and at most kLargestBlock. They must last as long as the heap.
    std::span<const ClassSpec> classes;
    // Requests above this are not the heap's.
    size_t largest_request = 0;
    // What slabs are expected to be aligned to.
    size_t slab_alignment = 0;
    RetentionLimit* limit = nullptr;
    // Every slab has its class's size, and is made only when no shard has a free block. Otherwise
    // a class's slabs start at `first_slab_size` and double, or are smaller if the source refuses.
    bool frugal = false;
    size_t first_slab_size = 0;
    // See FastPath.
    bool writable = false;
};

class SlabHeap final : CacheSet {
public:
    static constexpr size_t kLargestBlock = size_t{1} << 31;

    SlabHeap(SlabSource& source, LiveBytes& live) : source_(source) { taken_.become_part_of(live); }
    ~SlabHeap() { finish(); }

    umf_result_t start(const HeapSpec& spec);

    // Releases every slab, live blocks or not. It may then be started again.
    void finish();

    // The fast paths, on the calling thread's cache.
    UMF_INLINE bool try_allocate(size_t size, void*& block) {
        return path_.try_allocate(front(), size, block);
    }
    UMF_INLINE bool try_allocate(size_t size, size_t alignment, void*& block) {
        // A size that is a multiple of the alignment lands in a class that is one too.
        return alignment - 1 < slab_alignment_.load(std::memory_order_relaxed) &&
               is_zero_or_power_of_two(alignment) &&
               try_allocate((size + alignment - 1) & ~(alignment - 1), block);
    }
    UMF_INLINE bool try_free(void* pointer) { return path_.try_free(page_map, front(), pointer); }
    const FastPath& path() const { return path_; }
    using CacheSet::front;
    using CacheSet::mirror_cache;

    bool serves(size_t size) const { return path_.serves(size); }

    // For a size that it serves.
    size_t block_size_for(size_t size) const {
        return spec_.classes[path_.class_for(size)].block_size;
    }
    Result<void*> allocate(size_t size);

    // Moves the start of a block that was just allocated up to an alignment that fits in it.
    void* align_within(void* block, size_t alignment);

    static Result<Block> access(Slab& slab, uintptr_t address, Access access);

    // These take a withdrawn block.
    static void restore(const Block& block);
    void release(const Block& block);

    // Withdraws and releases in one step. False means only that the two steps must decide.
    bool free(Slab& slab, uintptr_t address);

    // Drains the threads' caches, or only the caller's; then releases unused slabs beyond `keep`
    // bytes, small classes being kept first. True if a block or a slab came back.
    bool trim(size_t keep, bool thorough = true);

    // See SlabClass.
    void purge_sparse_slabs(uint8_t idle_periods, size_t page, FunctionRef<void(Range)> purge);

    // Any slow path may call this, with no lock held. Once a period it has caches and unused slabs
    // give way, and then the source; there is no thread for that.
    void keep_time();

    // Tells apart threads that use the heap at the same time, as far as the shards go.
    size_t own_shard_index();

    // Withdrawn blocks count as live.
    PoolUsage usage();
    ClassCounters counters(size_t size_class);
    size_t slab_bytes();
    void for_each_live_block(FunctionRef<void(Range)> visit);

private:
    // slab_heap.cpp: slabs.
    void for_each_class(FunctionRef<void(size_t, SlabClass&)> visit);
    Result<Shard*> provide_shard(size_t index);
    Result<SlabClass*> provide_class(Shard& shard, size_t size_class);
    bool take_over_slab(Shard& shard, size_t size_class, bool from_any);
    Result<Slab*> make_slab(size_t size_class, size_t size);
    Result<Slab*> add_slab(SlabClass& slab_class, size_t size_class);
    void put(std::span<LooseBlock> blocks, size_t size_class, SlabList& surplus);
    void release_slabs(SlabList& surplus) override;
    bool release_unused_slabs(size_t keep);

    // slab_heap_caches.cpp: the slow paths of threads' caches.
    Shard& home_of(ThreadCache& cache) UMF_REQUIRES(cache.mutex);
    Shard& own_shard(ThreadCache* cache);
    size_t heap_budget() const;
    bool grow_bin(ThreadCache& cache, Bin& bin, const ClassSpec& spec, bool is_own)
        UMF_REQUIRES(cache.mutex);
    void* take_block(ThreadCache* cache, SlabClass& slab_class, size_t size_class, Slab* new_slab);
    void release(Slab& slab, LooseBlock block);
    bool empty_bins(ThreadCache& cache, SlabList& surplus);
    bool empty_cache(ThreadCache& cache, SlabList& surplus) override;
    void tick(ThreadCache& cache);
    void decay_if_due(uint64_t now_ms);

    FastPath path_;
    // The least that any slab has shown.
    std::atomic<size_t> slab_alignment_{0};
    SlabSource& source_;
    // The blocks that are out of their slabs.
    LiveBytes taken_;
    bool checked_ = false;
    HeapSpec spec_;
    std::atomic<Shard*> shards_[Shard::kMost] = {};
    std::atomic<uint64_t> period_end_ms_{0};

    alignas(kCacheLine) std::atomic<size_t> cache_capacity_bytes_{0};
    std::atomic<size_t> slab_bytes_made_{0};
    std::atomic<uint64_t> last_shortage_ms_{0};
};

} // namespace umf::heap
