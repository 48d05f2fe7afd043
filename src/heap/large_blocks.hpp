#pragma once

#include "core/pool.hpp"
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

    // For the pool's end, which then frees whatever regions are left.
    virtual umf_result_t finish() { return kOk; }

protected:
    ~LargeBlocks() = default;
};

} // namespace umf::heap
