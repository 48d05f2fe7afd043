/** @file
 *  One pool over an ordered list of pools. */
#ifndef UMFX_TIERS_H
#define UMFX_TIERS_H

#include <umf/memory_pool.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most tiers that one pool can have. */
#define UMFX_MAX_TIERS 64

/** How a tiered pool differs from the default. All zeros are the default. */
typedef struct umfx_tiered_pool_params_t {
    /** NULL, or a number for each tier: they then share the live bytes in this ratio, for as long
     *  as they have room. A tier of weight 0 gets only what the others have no room for. */
    const unsigned* weights;
    /** NULL, or a size for each tier: larger requests never go to it. 0 is no limit. */
    const size_t* max_block_sizes;
    /** The pool's name; NULL for "tiered". */
    const char* name;
    /** Destroying the pool destroys the tiers too, last first. */
    bool owns_tiers;
    /** Zeros; room for later versions. */
    size_t unused[4];
} umfx_tiered_pool_params_t;

/** Makes a pool that sends each request to the first tier with room. It is an ordinary pool, for
 *  umfPoolDestroy() and every other call. Until then the tiers can't be destroyed, and
 *  umfPoolByPtr() gives the tiered pool for their blocks. Each tier's own handle still works, for
 *  its statistics or to allocate from it alone. Blocks stay with their tiers when the pool ends.
 *
 *  No other thread may use the tiers during this call, or while the pool is being destroyed.
 *  @param tiers tracked pools, the preferred one first. None is tiered, or a tier already
 *  @param count from 1 to ::UMFX_MAX_TIERS
 *  @param params NULL for the defaults; copied, with what it points to
 *  @param pool receives the pool
 *  @return success; INVALID_ARGUMENT for NULL, an unfit tier, or weights that are all 0;
 *  OUT_OF_HOST_MEMORY. After a failure the tiers are still the caller's */
umf_result_t umfxTieredPoolCreate(const umf_memory_pool_handle_t* tiers, size_t count,
                                  const umfx_tiered_pool_params_t* params,
                                  umf_memory_pool_handle_t* pool);

/** Tells which tier an address is in. Thread-safe.
 *  @param pool a tiered pool
 *  @param ptr any address in one of its blocks
 *  @param tier receives its place in the list, from 0
 *  @return success; INVALID_ARGUMENT for NULL, another kind of pool, or an address in no tier */
umf_result_t umfxTieredPoolTierOf(umf_memory_pool_handle_t pool, const void* ptr, size_t* tier);

/** Moves a block to a tier, whatever the weights and size limits, and frees the old one. It keeps
 *  its contents, and the alignment of its address up to 4 KiB, as far as that divides its usable
 *  size. Peers that have the old block open go on seeing that. Thread-safe.
 *  @param pool a tiered pool
 *  @param ptr a live block of it, which nothing is writing to
 *  @param tier its place in the list, from 0
 *  @param moved receives the new address, which is `ptr` if the block is in that tier already
 *  @return success; INVALID_ARGUMENT for NULL, another kind of pool, no such tier or no live block;
 *  OUT_OF_HOST_MEMORY if the tier has no room; NOT_SUPPORTED if neither provider can copy. After a
 *  failure the block is as it was */
umf_result_t umfxTieredPoolMove(umf_memory_pool_handle_t pool, void* ptr, size_t tier,
                                void** moved);

#ifdef __cplusplus
}
#endif

#endif
