/** @file
 *  Hearing of the memory that a pool gains and loses, so as to register it with a network or a
 *  device once for each range instead of once for each block. */
#ifndef UMFX_OBSERVER_H
#define UMFX_OBSERVER_H

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Each range is gained once and lost once, with the same bounds, and every block lies within one
 *  range. Its pages stay the same throughout: an observed pool splits, joins and purges nothing, so
 *  it returns a range only when all of it is free.
 *
 *  The callbacks run with no lock held, on whichever thread makes the pool grow or shrink, and so
 *  on several threads at once for different ranges. They may call the library, but not to export
 *  from this pool, trim it, destroy it or change its observers. */
typedef struct umfx_pool_observer_t {
    /** Passed to each callback. */
    void* context;
    /** Runs before any block of a new range is handed out. A result other than success has the
     *  range go back to the provider, and the allocation fail. */
    umf_result_t (*gained)(void* context, void* base, size_t size);
    /** Runs while the range is still mapped, and before it goes back to the provider. */
    void (*losing)(void* context, void* base, size_t size);
} umfx_pool_observer_t;

/** Adds an observer, and calls its `gained` for each range that the pool has already. Destroying
 *  the pool loses all its ranges. Thread-safe.
 *  @param pool any pool but a tiered one, or a custom one without tracking
 *  @param observer copied
 *  @return success; INVALID_ARGUMENT for NULL, a NULL callback or an observer that the pool has;
 *  NOT_SUPPORTED; OUT_OF_RESOURCES beyond 8 observers; or a failure of `gained`, after `losing` has
 *  run for the ranges that it had accepted */
umf_result_t umfxPoolAddObserver(umf_memory_pool_handle_t pool,
                                 const umfx_pool_observer_t* observer);

/** Calls an observer's `losing` for each range, and removes it. No callback of it runs after the
 *  return. Thread-safe.
 *  @param pool its pool
 *  @param observer equal to the one that was added
 *  @return success; INVALID_ARGUMENT for NULL or an observer that the pool lacks */
umf_result_t umfxPoolRemoveObserver(umf_memory_pool_handle_t pool,
                                    const umfx_pool_observer_t* observer);

#ifdef __cplusplus
}
#endif

#endif
