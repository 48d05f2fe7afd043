#pragma once

#include "core/deferred.hpp"
#include "utils/function_ref.hpp"
#include "utils/range.hpp"

namespace umf {

namespace heap {
class SlabHeap;
}

// Bytes are counted at the blocks' usable sizes. Each block is in exactly one of live, cached and
// deferred.
struct PoolUsage {
    size_t live_blocks = 0;
    size_t live_bytes = 0;
    size_t cached_bytes = 0;
    size_t deferred_blocks = 0;
    size_t deferred_bytes = 0;
    size_t reserved_bytes = 0;
};

// The side of a built-in pool that its ops table can't show: its blocks.
class BlockOwner {
public:
    // Marks the live block that contains the address as exported, so that its free takes the slow
    // path, and gives its bounds.
    virtual Result<Range> mark_exported(const void* pointer) = 0;

    // Frees a live block once the fence has ended. After a failure the caller still owns both.
    virtual umf_result_t free_when(void* pointer, Owned<Fence>& work) = 0;

    // Collects deferred frees, drains caches and trims.
    virtual void give_back_unused() = 0;

    virtual DeferredQueue& deferred() = 0;
    virtual PoolUsage usage() = 0;

    // The visitor runs under the pool's locks, and must not call into the library.
    virtual void for_each_live_block(FunctionRef<void(Range)> visit) = 0;

    // The heap whose thread caches may serve malloc and free with no further ado, if any.
    virtual heap::SlabHeap* front() = 0;

protected:
    ~BlockOwner() = default;
};

} // namespace umf
