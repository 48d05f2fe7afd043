/** @file
 *  Adopting memory that other code allocated, so that lookup, properties and IPC work on it. */
#ifndef UMFX_ADOPT_H
#define UMFX_ADOPT_H

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Who frees adopted memory. */
typedef enum umfx_ownership_t {
    /** The caller does, once the block has left the pool. The library never frees it. */
    UMFX_OWNERSHIP_BORROWED = 1,
    /** The pool's provider does, exactly once, when the block has left the pool and no peer has it
     *  open. */
    UMFX_OWNERSHIP_TRANSFERRED = 2
} umfx_ownership_t;

/** Gives the table of a pool that holds adopted blocks and allocates none. It takes no params and
 *  needs tracking. Its provider stands for the memory: it answers for properties, exports the
 *  blocks, and frees those that were transferred.
 *
 *  A block leaves the pool through umfPoolFree(), umfFree(), a deferred free, or the pool's
 *  destruction. For a borrowed block that a peer has open, a free makes the handles stale, leaves
 *  the block in the pool and gives OUT_OF_RESOURCES; success means that its owner may free it.
 *  Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_pool_ops_t* umfxAdoptionPoolOps(void);

/** Makes memory a block of an adoption pool. Thread-safe.
 *  @param pool made from umfxAdoptionPoolOps(), over a provider of that kind of memory
 *  @param ptr the start; only borrowed memory may be a part of a larger allocation
 *  @param size the bytes that lookups will find
 *  @param ownership who frees it
 *  @return success; INVALID_ARGUMENT for another kind of pool, a NULL or empty range, memory that a
 *  pool has already, or memory that the provider sees is not of its type and device;
 *  OUT_OF_HOST_MEMORY. After a failure the memory is still the caller's */
umf_result_t umfxPoolAdopt(umf_memory_pool_handle_t pool, void* ptr, size_t size,
                           umfx_ownership_t ownership);

#ifdef __cplusplus
}
#endif

#endif
