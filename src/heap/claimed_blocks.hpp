// Blocks that a program has claimed by their offsets, and the regions around them. A claim may have
// any start and size, so it knows nothing of size classes or slabs.
//
// Each byte of those regions is in a block, or old, or in a gap. Old bytes wait for a claim or for
// their release, and nothing touches them. Gaps serve new blocks, and long ones go back.
#pragma once

#include "heap/large_blocks.hpp"
#include "heap/range_table.hpp"

namespace umf::heap {

class ClaimedBlocks final : public LargeBlocks, public metadata::Object, Pinned {
public:
    // If other pools stand on the provider, only the pages that a claim touches are taken.
    ClaimedBlocks(Regions& regions, bool shares_provider);
    ~ClaimedBlocks() { spans_.delete_all(); }

    Result<void*> claim(Range offsets);
    umf_result_t release_old();

    // Only a hint, which takes no lock.
    bool may_fit(size_t size) const { return size < gap_bound_.load(std::memory_order_relaxed); }
    // NULL if no gap is found. `alignment` is 0 or a power of two.
    void* allocate(size_t size, size_t alignment);

    // Gives back every free page. True if there was any.
    bool trim();

    // Whether the address is in one of its regions.
    bool covers(uintptr_t address);

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override;
    umf_result_t release(const Block& block) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;
    umf_result_t finish() override UMF_UNCHECKED_LOCKS;

private:
    // One region.
    struct Span : TreeNode, metadata::Object {};
    class Turn;

    static constexpr size_t kBins = 8 * 56;

    // Those that reach the provider drop the lock meanwhile.
    umf_result_t extend_towards(Range offsets) UMF_REQUIRES(mutex_);
    umf_result_t add_region(Range offsets, uint64_t from, size_t unit) UMF_REQUIRES(mutex_);
    umf_result_t join_at(uintptr_t address) UMF_REQUIRES(mutex_);
    umf_result_t split_at(uintptr_t address) UMF_REQUIRES(mutex_);
    bool give_back(uintptr_t address, size_t least) UMF_REQUIRES(mutex_);
    bool give_back_all(size_t least) UMF_REQUIRES(mutex_);

    umf_result_t carve(Range block) UMF_REQUIRES(mutex_);
    umf_result_t cut_old_at(uintptr_t address) UMF_REQUIRES(mutex_);
    void count(Range block) UMF_REQUIRES(mutex_);
    Range gap_at(uintptr_t address) UMF_REQUIRES(mutex_);
    Range returnable_at(uintptr_t address, size_t least) UMF_REQUIRES(mutex_);
    void for_each_gap(FunctionRef<void(Range)> visit) UMF_REQUIRES(mutex_);
    void list_gap(Range gap) UMF_REQUIRES(mutex_);
    void list_gaps_beside(Range range) UMF_REQUIRES(mutex_);
    void list_gaps_afresh() UMF_REQUIRES(mutex_);

    Regions& regions_;
    const size_t page_;
    const size_t unit_;
    // No listed gap has this many bytes.
    std::atomic<size_t> gap_bound_{0};

    Mutex mutex_;
    // One thread at a time changes the regions.
    Busy reshaping_;
    Condition reshaping_ended_;
    AddressTree<Span> spans_ UMF_GUARDED_BY(mutex_);
    // Blocks and old bytes.
    RangeTable table_ UMF_GUARDED_BY(mutex_);
    // Where gaps start, by their sizes. One that has changed since is dropped when it comes up.
    Vector<uintptr_t> bins_[kBins] UMF_GUARDED_BY(mutex_);
    size_t listed_gaps_ UMF_GUARDED_BY(mutex_) = 0;
    // A gap has come to hold a whole page since the last trim.
    bool has_free_pages_ UMF_GUARDED_BY(mutex_) = false;
    PoolUsage usage_ UMF_GUARDED_BY(mutex_);
    LiveBytes::Share live_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf::heap
