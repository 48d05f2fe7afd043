/** @file
 *  Freeing a block that is still in use, for reuse once that use has ended. */
#ifndef UMFX_DEFERRED_H
#define UMFX_DEFERRED_H

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The state of the work behind a fence. */
typedef enum umfx_fence_status_t {
    UMFX_FENCE_PENDING = 0,  /**< Still running, or the state can't be learnt. */
    UMFX_FENCE_COMPLETE = 1, /**< Ended well. */
    UMFX_FENCE_FAILED = 2    /**< Ended in failure; the block is released all the same. */
} umfx_fence_status_t;

/** Work that a block must outlive. The callbacks run on any thread that uses the pool, one at a
 *  time for each fence. They may allocate from and free to the pool, but not destroy it. */
typedef struct umfx_fence_t {
    /** Passed to each callback. */
    void* context;
    /** Required. Reports the state without blocking. */
    umfx_fence_status_t (*query)(void* context);
    /** Optional. Blocks until the work has ended; without it, waiting polls `query`. */
    umfx_fence_status_t (*wait)(void* context);
    /** Optional. Runs exactly once, after the work has ended. */
    void (*release)(void* context);
} umfx_fence_t;

/** Frees a block once a fence has ended and no peer has the block open. The pool polls pending
 *  fences on its slow paths, on trim and before it runs out of memory; destroying it waits for
 *  them. Thread-safe.
 *  @param pool the block's pool, built-in or custom
 *  @param ptr a live block, which the caller gives up; for NULL the fence is still seen to its end
 *  @param fence copied; after a failure none of its callbacks runs, and the block is still live
 *  @return success; INVALID_ARGUMENT for a NULL pool, fence or query, or an address that starts no
 *  live block of a built-in pool; OUT_OF_HOST_MEMORY */
umf_result_t umfxPoolFreeWhen(umf_memory_pool_handle_t pool, void* ptr, const umfx_fence_t* fence);

/** Polls every pending fence of a pool now, and releases the blocks that are due. Thread-safe.
 *  @param pool any pool
 *  @param pending optional; receives the number of blocks that still wait for a fence or a peer
 *  @return success; else the first failure since the previous call, once: USER_SPECIFIC for a
 *  fence that failed, or the error from releasing a block. `pending` is written in both cases */
umf_result_t umfxPoolCollect(umf_memory_pool_handle_t pool, size_t* pending);

#ifdef __cplusplus
}
#endif

#endif
