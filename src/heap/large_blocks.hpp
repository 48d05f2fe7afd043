#pragma once

#include "core/block_owner.hpp"
#include "heap/block.hpp"

namespace umf::heap {

// Keeps the blocks of a pool that are in no slab. Thread-safe.
class LargeBlocks {
public:
    virtual Result<Block> access(uintptr_t address, Access access) = 0;

    // These take a withdrawn block. If release fails, the block is live again.
    virtual void restore(const Block& block) = 0;
    virtual umf_result_t release(const Block& block) = 0;

    // Withdraws and releases in one step. False means only that the two steps must decide.
    virtual bool try_free(uintptr_t /*address*/) { return false; }

    // Withdrawn blocks count as live.
    virtual PoolUsage usage() = 0;
    virtual void for_each_live_block(FunctionRef<void(Range)> visit) = 0;

    // Whether its reserved bytes include those of the pool's slabs.
    virtual bool contains_slabs() const { return false; }

    // 0 if it has no memory.
    virtual uintptr_t any_address() = 0;

    // Returns all memory to the provider, live blocks or not.
    virtual umf_result_t finish() = 0;

protected:
    ~LargeBlocks() = default;
};

} // namespace umf::heap
