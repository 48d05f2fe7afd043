// The slabs of one block size, which all threads share.
#pragma once

#include "heap/bin.hpp"
#include "heap/retention_limit.hpp"

#include <algorithm>

namespace umf::heap {

using SlabList = List<Slab, &Slab::in_class>;

struct ClassSpec {
    size_t block_size = 0;
    size_t slab_size = 0;
    // Unused slabs that are kept.
    uint32_t retained_slabs = 0;
    // Blocks that each thread may cache.
    uint32_t cached_blocks = 0;
    // What that may grow to, for a thread that keeps moving blocks to and fro.
    uint32_t most_cached_blocks = 0;
};

// Enough for a refill to be rare, with the cached bytes of a class bounded. The most is no power
// of two, or the tops of all stacks would compete for the same few cache sets.
constexpr uint32_t usual_cached_blocks(size_t block_size) {
    return static_cast<uint32_t>(std::clamp<size_t>(256 * kKiB / block_size, 8, 236));
}

struct ClassCounters {
    size_t slabs_in_use = 0;
    size_t slabs_retained = 0;
    size_t most_slabs_in_use = 0;
    size_t most_slabs_retained = 0;
    size_t blocks_taken = 0;
    size_t blocks_returned = 0;
    size_t slabs_made = 0;
};

// It never calls a provider: slabs are handed in, and surplus ones are handed out.
class alignas(kCacheLine) SlabClass : public metadata::Object, Pinned {
public:
    SlabClass(const ClassSpec& spec, RetentionLimit* limit) : spec_(spec), limit_(limit) {}

    // Fills `out` with as many free blocks as are at hand. Another thread's slab is taken over only
    // while the class has more than `tolerated_free_slabs` slabs' worth of free blocks. `home` and
    // `new_slab` may be NULL.
    size_t take(std::span<LooseBlock> out, Bin* home, size_t tolerated_free_slabs, Slab* new_slab);

    void put(std::span<const LooseBlock> blocks, const void* heap, SlabList& surplus);

    // Keeps unused slabs while `keep` is above 0, lowering it by their sizes.
    void trim(size_t& keep, SlabList& surplus);

    // For the end of the heap; live blocks or not.
    void take_all_slabs(SlabList& out);

    void for_each_slab_in_use(FunctionRef<void(Slab&)> visit);
    ClassCounters counters();
    const ClassSpec& spec() const { return spec_; }

private:
    Slab* choose(Bin* home, size_t tolerated_free_slabs);
    Slab* take_retained();
    void enter_partial(Slab& slab);
    void leave_partial(Slab& slab);
    void retire(Slab& slab, SlabList& surplus);

    Mutex mutex_;
    SlabList partial_;
    SlabList full_;
    SlabList retained_;
    size_t free_in_partial_ = 0;
    ClassCounters counters_;
    const ClassSpec spec_;
    RetentionLimit* const limit_;
};

} // namespace umf::heap
