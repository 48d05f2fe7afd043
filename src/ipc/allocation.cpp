#include "ipc/allocation.hpp"

#include "core/provider.hpp"
#include "utils/os/huge_pages.hpp"

#include <umf/memory_pool.h>

namespace umf::ipc {

Result<void*> allocate_patiently(Pool& pool, size_t size, size_t alignment, Deadline& deadline,
                                 FunctionRef<void*()> make_room) {
    if (size == 0) {
        return fail(kInvalidArgument, "a block has at least one byte");
    }
    bool is_first = true;
    for (Backoff backoff;; backoff.pause()) {
        if (void* block =
                alignment != 0 ? pool.aligned_malloc(size, alignment) : pool.malloc(size)) {
            return block;
        }
        const umf_result_t cause = pool.last_allocation_error();
        const BudgetRef budget = pool.provider().ledger().budget();
        if ((cause != kOutOfMemory && cause != kProviderSpecific) ||
            (budget && size > budget->stats().limit)) {
            return cause != kOk ? cause : kOutOfMemory;
        }
        if (!std::exchange(is_first, false) && deadline.passed()) {
            return fail(kTimedOut, "no memory came back in time: %s", last_error_text());
        }
        if (void* block = make_room()) {
            return block;
        }
        pool.block_keeper().deferred().poll_all();
    }
}

umf_result_t prepare_to_fill(Range range) {
    umf_memory_pool_t* found = find_pool(range.pointer());
    if (found == nullptr) {
        return fail(kInvalidArgument, "%p is in no tracked pool", range.pointer());
    }
    Pool& pool = Pool::from(found)->block_keeper();
    auto block = pool.find_block(range.pointer(), false);
    UMF_TRY(block);
    if (!block->covers(range)) {
        return fail(kInvalidArgument, "the block ends before those %zu bytes do", range.size);
    }
    const MemoryTraits& traits = pool.provider().traits();
    if (traits.host_accessible == true && traits.shared == true && !traits.persistent) {
        os::collapse_into_huge_pages(range);
    }
    return kOk;
}

} // namespace umf::ipc
