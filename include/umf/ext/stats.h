/** @file
 *  What a pool holds. The figures are gathered when they are asked for, so allocating pays nothing
 *  for them. They are exact when no other thread is using the pool. */
#ifndef UMFX_STATS_H
#define UMFX_STATS_H

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A pool's statistics. Blocks count at their usable size, and those that came straight from the
 *  provider are included. The library can't see the blocks of a custom pool: there `live_bytes` is
 *  all that the pool has from its provider, and cached and deferred bytes are 0. A tiered pool has
 *  the sums of its tiers. */
typedef struct umfx_pool_stats_t {
    size_t live_blocks;         /**< Allocated and not freed. */
    size_t live_bytes;          /**< Their size. */
    size_t cached_bytes;        /**< Free blocks in the threads' caches. */
    size_t deferred_blocks;     /**< Freed, but waiting for a fence or a peer. */
    size_t deferred_bytes;      /**< Their size. */
    size_t reserved_bytes;      /**< All that the pool has from its provider. */
    size_t peak_reserved_bytes; /**< The most that it has had. */
    size_t exported_blocks;     /**< Live blocks for which an IPC handle was made. */
    size_t exported_bytes;      /**< Their size. */
    size_t imported_blocks;     /**< Blocks that are open through this pool's IPC handler. */
    size_t imported_bytes;      /**< Their size. */
    /** The most that has been live at once. Only slow paths count, so it is never too low, but may
     * be too high by what threads had cached then and by a 32nd. Each thread but the first adds up
     * to 512 KiB, and 8 MiB if threads contend for large blocks. */
    size_t peak_live_bytes;
    size_t unopened_hand_overs; /**< Of its blocks, freed or not; see umfxIPCHandOver(). */
    size_t unused[3];           /**< Zeros; room for later versions. */
} umfx_pool_stats_t;

/** Gathers a pool's statistics. Thread-safe.
 *  @param pool any pool
 *  @param stats receives them
 *  @return success; INVALID_ARGUMENT for NULL */
umf_result_t umfxPoolGetStats(umf_memory_pool_handle_t pool, umfx_pool_stats_t* stats);

/** Is shown one pool, and returns 0 to go on. It may call the library, but not destroy a pool. */
typedef int (*umfx_pool_visitor_t)(void* context, umf_memory_pool_handle_t pool,
                                   const umfx_pool_stats_t* stats);

/** Shows every pool of the process with its statistics, oldest first. Thread-safe: another thread
 *  that destroys a pool waits until the visit to it is over.
 *  @param visitor called on this thread, with no lock held
 *  @param context passed to the visitor
 *  @return success; INVALID_ARGUMENT for a NULL visitor */
umf_result_t umfxForEachPool(umfx_pool_visitor_t visitor, void* context);

/** Is shown one block with its usable size, and returns 0 to go on. It may call the library, and
 *  free the block. */
typedef int (*umfx_block_visitor_t)(void* context, void* ptr, size_t size);

/** Shows every block that was live at the call, in order of address. Thread-safe, though other
 *  threads may free a block before it is shown.
 *  @param pool a built-in pool
 *  @param visitor called on this thread, with no lock held
 *  @param context passed to the visitor
 *  @return success; INVALID_ARGUMENT for NULL; NOT_SUPPORTED for a custom pool; OUT_OF_HOST_MEMORY
 *  if there is no room for the list, which takes 16 bytes a block */
umf_result_t umfxPoolForEachBlock(umf_memory_pool_handle_t pool, umfx_block_visitor_t visitor,
                                  void* context);

#ifdef __cplusplus
}
#endif

#endif
