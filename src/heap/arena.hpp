// Large blocks and slabs, carved from big provider allocations that it joins and splits.
#pragma once

#include "heap/large_blocks.hpp"
#include "heap/range_allocator.hpp"
#include "heap/reserve_policy.hpp"
#include "utils/os/memory_checker.hpp"

#include <optional>

namespace umf::heap {

struct ArenaSpec {
    // Provider requests are multiples of this, until the provider refuses one.
    size_t granularity = 2 * kMiB;
    // Passed with every provider request.
    size_t request_alignment = 0;
    // Memory goes back only through trim.
    bool keep_all = false;
    // Memory that lies idle goes back unasked.
    bool release_idle = true;
};

// Each extent of its ranges is in one region. The provider is never called under the arena's lock.
class alignas(kCacheLine) Arena final : public LargeBlocks, public metadata::Object, Pinned {
public:
    // What the lookup of a slab needs to be quick.
    static constexpr size_t kSlabAlignment = 4 * kKiB;
    // Sizes are rounded to this, so that the next block is as well aligned as a GPU wants it.
    static constexpr size_t kBlockGranule = 256;
    static constexpr size_t kLargestRequest = size_t{1} << 47;

    Arena(Regions& regions, const ArenaSpec& spec, bool crowded = false);

    struct Allocation {
        Range range;
        // The part that nothing has written to since the provider gave or purged it; may be empty.
        Range clean;
    };

    // `alignment` is 0 or a power of two.
    Result<Allocation> allocate(size_t size, size_t alignment);
    Result<uintptr_t> acquire_slab(size_t size);
    // False if it is not this arena's.
    bool release_slab(Range memory);

    // For an allocator that cuts blocks of its own. A range goes back like a slab. Only one that
    // is `dense`, or soon written to all over, is worth huge pages.
    Result<uintptr_t> acquire_range(size_t size, size_t alignment, bool dense = false);
    umf_result_t divide_range(uintptr_t base, size_t lower_size);

    // Empty for an address that is not the arena's. Slabs and ranges count as Free.
    std::optional<BlockStatus> status_at(uintptr_t address);

    // For a live block that was never exported.
    bool resize_in_place(const Block& block, size_t size);

    // Returns whole free pages until at most `keep` bytes are free, and purges those that the
    // provider won't take. Gives the bytes returned.
    Result<size_t> trim(size_t keep);

    // For once a period: purges or returns what has lain idle throughout it, or if `quiet`, all.
    void decay(bool quiet);

    // Whether threads have often found its lock taken.
    bool crowded() const { return crowded_.load(std::memory_order_relaxed); }

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override;
    umf_result_t release(const Block& block) override;
    bool try_free(uintptr_t address) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;

private:
    class Reshaping;

    static constexpr size_t kVeryLongRun = 256 * kMiB;

    // Those that reach the provider drop the lock meanwhile.

    // arena.cpp: blocks and growth.
    Result<Piece*> take(size_t size, size_t alignment, bool is_block) UMF_REQUIRES(mutex_);
    umf_result_t grow(size_t least, size_t extra) UMF_REQUIRES(mutex_);
    size_t free_tail(size_t wanted) const UMF_REQUIRES(mutex_);
    umf_result_t add_extent(Range range, bool clean) UMF_REQUIRES(mutex_);
    bool join_at(uintptr_t address) UMF_REQUIRES(mutex_);
    void end_block(Piece& piece) UMF_REQUIRES(mutex_);
    void note_wait() UMF_REQUIRES(mutex_);

    // arena_release.cpp: giving memory back.
    void give_back(Piece& piece) UMF_REQUIRES(mutex_) {
        const size_t run = ranges_.give_back(piece).range.size;
        if (ReservePolicy::may_have_collapsed(holding()) || run >= kVeryLongRun) [[unlikely]] {
            release_if_collapsed(run);
        }
    }
    void release_if_collapsed(size_t run) UMF_REQUIRES(mutex_);
    bool split_at(uintptr_t address) UMF_REQUIRES(mutex_);
    Range releasable_part(const Piece& piece, size_t wanted) const UMF_REQUIRES(mutex_);
    Result<size_t> release_part(Piece& part) UMF_REQUIRES(mutex_);
    Result<size_t> release_free(size_t wanted, size_t smallest_piece) UMF_REQUIRES(mutex_);
    void release_idle(size_t wanted, size_t smallest_piece) UMF_REQUIRES(mutex_);
    void purge_free(size_t wanted) UMF_REQUIRES(mutex_);

    Holding holding() const UMF_REQUIRES(mutex_) {
        return {ranges_.total_bytes(), ranges_.free_bytes(), ranges_.dirty_bytes()};
    }

    Mutex mutex_;
    Regions& regions_;
    const ArenaSpec spec_;
    const size_t page_;
    const bool checked_ = os::under_memory_checker();
    // The provider is the system's own memory: addresses are plentiful, and only pages that were
    // written to cost anything.
    const bool is_virtual_;
    // It gives back pieces that are too small for a request before it grows.
    const bool sheds_;
    std::atomic<bool> crowded_;
    // A pool's further arenas count in their own parts of its figure.
    LiveBytes own_live_;
    LiveBytes& live_total_;

    // One thread at a time changes where extents meet.
    Busy reshaping_;
    Condition reshaping_ended_;
    // The provider's page, at whose multiples it splits; 0 once it has proved unable to.
    size_t split_unit_ UMF_GUARDED_BY(mutex_);
    // The least alignment that the provider's allocations have shown.
    size_t provider_alignment_ UMF_GUARDED_BY(mutex_);
    // The latest provider allocation was joined to the top of the others.
    bool grows_in_place_ UMF_GUARDED_BY(mutex_);
    uint32_t waits_ UMF_GUARDED_BY(mutex_) = 0;
    uint64_t waits_since_ms_ UMF_GUARDED_BY(mutex_) = 0;
    // What it last asked huge pages for.
    Range dense_ UMF_GUARDED_BY(mutex_);
    size_t block_count_ UMF_GUARDED_BY(mutex_) = 0;
    size_t block_bytes_ UMF_GUARDED_BY(mutex_) = 0;
    LiveBytes::Share live_ UMF_GUARDED_BY(mutex_);
    ReservePolicy policy_ UMF_GUARDED_BY(mutex_);
    RangeAllocator ranges_ UMF_GUARDED_BY(mutex_);
};

// Make and destroy it with the lock held.
class [[nodiscard]] Arena::Reshaping : Pinned {
public:
    explicit Reshaping(Arena& arena) UMF_UNCHECKED_LOCKS : arena_(arena) {
        while (arena_.reshaping_) {
            arena_.reshaping_ended_.wait(arena_.mutex_);
        }
        arena_.reshaping_.set();
    }
    ~Reshaping() {
        arena_.reshaping_.clear();
        arena_.reshaping_ended_.notify_all();
    }

private:
    Arena& arena_;
};

} // namespace umf::heap
