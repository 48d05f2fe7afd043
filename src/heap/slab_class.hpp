// The slabs of one block size in one shard.
#pragma once

#include "core/live_bytes.hpp"
#include "heap/bin.hpp"
#include "heap/retention_limit.hpp"
#include "utils/vector.hpp"

#include <algorithm>

namespace umf::heap {

using SlabList = List<Slab, &Slab::in_class>;

struct ClassSpec {
    size_t block_size = 0;
    size_t slab_size = 0;
    // Unused slabs that are kept.
    uint32_t retained_slabs = 0;
    // The most blocks that a thread's bin may grow to.
    uint32_t cached_blocks = 0;
};

// Enough for a refill to be rare, with the cached bytes of a class bounded. The most is no power
// of two, or the tops of all stacks would compete for the same few cache sets.
constexpr uint32_t usual_cached_blocks(size_t block_size, size_t least) {
    return static_cast<uint32_t>(std::clamp<size_t>(256 * kKiB / block_size, least, 236));
}

struct ClassCounters {
    size_t slabs_in_use = 0;
    size_t slabs_retained = 0;
    size_t most_slabs_in_use = 0;
    size_t most_slabs_retained = 0;
    size_t blocks_taken = 0;
    size_t blocks_returned = 0;
    size_t slabs_made = 0;
    size_t slab_bytes = 0;
};

// It never calls a provider: slabs are handed in, and surplus ones are handed out.
class alignas(kCacheLine) SlabClass : public metadata::Object, Pinned {
public:
    // With a `leader`, the two keep unused slabs within one allowance.
    SlabClass(Shard& shard, const ClassSpec& spec, RetentionLimit* limit, SlabClass* leader)
        : shard_(shard), spec_(spec), limit_(limit),
          retained_together_(leader != nullptr ? leader->own_retained_ : own_retained_) {}

    // Fills `out` with as many free blocks as are at hand. `new_slab` may be NULL.
    size_t take(std::span<LooseBlock> out, Slab* new_slab);

    // Each block's `address` is that of its Slab. Moves those of other shards to the front, and
    // gives their number.
    size_t put(std::span<LooseBlock> blocks, SlabList& surplus);

    bool may_have_free_blocks() const { return has_free_blocks_.load(std::memory_order_relaxed); }

    // Moves a slab with a free block to the same class of another shard.
    bool give_slab_to(SlabClass& other);

    // Keeps unused slabs while `keep` is above 0, lowering it by their sizes.
    void trim(size_t& keep, SlabList& surplus);

    // Purges the free pages of slabs that are mostly free and have lain idle for that many calls.
    void purge_sparse_slabs(uint8_t idle_periods, size_t page, FunctionRef<void(Range)> purge,
                            SlabList& surplus);

    // For the end of the heap; live blocks or not.
    void take_all_slabs(SlabList& out);

    void for_each_slab_in_use(FunctionRef<void(Slab&)> visit);
    ClassCounters counters();

private:
    Slab* take_retained() UMF_REQUIRES(mutex_);
    void start_using(Slab& slab) UMF_REQUIRES(mutex_);
    void retire(Slab& slab, SlabList& surplus) UMF_REQUIRES(mutex_);
    void note_free_blocks() UMF_REQUIRES(mutex_);

    Mutex mutex_;
    std::atomic<bool> has_free_blocks_{false};
    SlabList partial_ UMF_GUARDED_BY(mutex_);
    SlabList full_ UMF_GUARDED_BY(mutex_);
    SlabList retained_ UMF_GUARDED_BY(mutex_);
    ClassCounters counters_ UMF_GUARDED_BY(mutex_);
    LiveBytes::Share taken_ UMF_GUARDED_BY(mutex_);
    Shard& shard_;
    const ClassSpec& spec_;
    RetentionLimit* const limit_;
    std::atomic<uint32_t> own_retained_{0};
    std::atomic<uint32_t>& retained_together_;
};

// A share of a heap's slabs. Each thread refills from one, and has it to itself while there are
// enough, so that threads neither wait for one lock nor write to one line of states.
struct Shard : metadata::Object, Pinned {
    static constexpr size_t kMost = 64;

    size_t index = 0;
    LiveBytes live;
    // Each is made on first use, which keeps an idle pool small.
    Vector<std::atomic<SlabClass*>> classes;
    std::atomic<uint32_t> threads{0};
};

} // namespace umf::heap
