// Large blocks and slabs, carved from big provider allocations that it joins and splits.
#pragma once

#include "heap/large_blocks.hpp"
#include "heap/range_allocator.hpp"
#include "heap/reserve_policy.hpp"
#include "utils/os/memory_checker.hpp"

#include <optional>

namespace umf::heap {

struct ArenaSpec {
    // Provider requests are multiples of this.
    size_t granularity = 2 * kMiB;
    // Passed with every provider request.
    size_t request_alignment = 0;
    // Memory goes back only through trim.
    bool keep_all = false;
    // Memory that lies idle goes back unasked.
    bool release_idle = true;
};

// Each extent of its ranges is one region. The provider is never called under the arena's lock.
class Arena final : public LargeBlocks, Pinned {
public:
    // What the lookup of a slab needs to be quick.
    static constexpr size_t kSlabAlignment = 4 * kKiB;
    static constexpr size_t kLargestRequest = size_t{1} << 47;

    Arena(Regions& regions, const ArenaSpec& spec);

    struct Allocation {
        Range range;
        // Came from the provider just now, so nothing has written to it; may be empty.
        Range fresh;
    };

    // `alignment` is 0 or a power of two.
    Result<Allocation> allocate(size_t size, size_t alignment);
    Result<uintptr_t> acquire_slab(size_t size);
    void release_slab(Range memory);

    // For an allocator that cuts blocks of its own. A range goes back like a slab.
    Result<uintptr_t> acquire_range(size_t size, size_t alignment);
    umf_result_t divide_range(uintptr_t base, size_t lower_size);

    // Empty for an address that is not the arena's. Slabs and ranges count as Free.
    std::optional<BlockStatus> status_at(uintptr_t address);

    // For a live block that was never exported.
    bool resize_in_place(const Block& block, size_t size);

    // Returns whole free pages until at most `keep` bytes are free. Gives the bytes returned.
    Result<size_t> trim(size_t keep);

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override;
    umf_result_t release(const Block& block) override;
    bool try_free(uintptr_t address) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;

private:
    class Reshaping;

    // Those that reach the provider drop the lock meanwhile.
    Result<Piece*> take(size_t size, size_t alignment, bool may_overshoot, Range& fresh)
        UMF_REQUIRES(mutex_);
    Result<Range> grow(size_t least, size_t extra) UMF_REQUIRES(mutex_);
    size_t free_tail(size_t wanted) const UMF_REQUIRES(mutex_);
    umf_result_t add_extent(Range range) UMF_REQUIRES(mutex_);
    bool join_at(uintptr_t address) UMF_REQUIRES(mutex_);
    bool split_at(uintptr_t address) UMF_REQUIRES(mutex_);
    Range releasable_part(const Piece& piece, size_t wanted) const UMF_REQUIRES(mutex_);
    Result<size_t> release_part(Piece& part) UMF_REQUIRES(mutex_);
    Result<size_t> release_free(size_t wanted, size_t smallest_piece) UMF_REQUIRES(mutex_);
    void give_back(Piece& piece) UMF_REQUIRES(mutex_);
    void end_block(Piece& piece) UMF_REQUIRES(mutex_);
    Holding holding() const UMF_REQUIRES(mutex_) {
        return {ranges_.total_bytes(), ranges_.free_bytes()};
    }

    Mutex mutex_;
    Regions& regions_;
    // One thread at a time changes where extents meet.
    Busy reshaping_;
    Condition reshaping_ended_;
    const ArenaSpec spec_;
    // The provider's page, at whose multiples it splits; 0 once it has proved unable to.
    size_t split_unit_;
    // The least alignment that the provider's allocations have shown.
    size_t provider_alignment_;
    const bool checked_ = os::under_memory_checker();
    // It gives back pieces that are too small for a request before it grows.
    bool sheds_ = false;
    // The latest provider allocation was joined to the top of the others.
    bool grows_in_place_ = false;
    // It has returned less than whole granules, so a full provider may have only such holes left.
    bool left_odd_holes_ = false;
    size_t block_count_ = 0;
    size_t block_bytes_ = 0;
    ReservePolicy policy_;
    RangeAllocator ranges_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf::heap
