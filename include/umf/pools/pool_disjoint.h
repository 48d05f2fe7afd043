/** @file
 *  The disjoint pool: slabs of equal blocks, with all bookkeeping on the host.
 *
 *  It never touches the memory that it manages, so it suits device memory, and has no calloc or
 *  realloc. A request for 0 bytes gives NULL. */
#ifndef UMF_DISJOINT_MEMORY_POOL_H
#define UMF_DISJOINT_MEMORY_POOL_H 1

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The smallest size class that there can be, and the one used when the provider can't tell its
 *  cache line size. */
#define UMF_DISJOINT_POOL_MIN_BUCKET_DEFAULT_SIZE ((size_t)8)

/** Settings for a disjoint pool. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_disjoint_pool_params_t* umf_disjoint_pool_params_handle_t;

/** A cap on the empty slabs that several pools retain between them. */
typedef struct umf_disjoint_pool_shared_limits_t* umf_disjoint_pool_shared_limits_handle_t;

/** Gives the table for umfPoolCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_pool_ops_t* umfDisjointPoolOps(void);

/** Makes a cap on the total size of retained empty slabs. It never makes an allocation fail.
 *  Thread-safe.
 *  @param max_bytes the cap
 *  @param limits receives it, to be released with umfDisjointPoolSharedLimitsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfDisjointPoolSharedLimitsCreate(size_t max_bytes,
                                               umf_disjoint_pool_shared_limits_handle_t* limits);

/** Releases a cap, after every pool that uses it has been destroyed. Thread-safe.
 *  @param limits may be NULL
 *  @return success */
umf_result_t umfDisjointPoolSharedLimitsDestroy(umf_disjoint_pool_shared_limits_handle_t limits);

/** Makes settings with the default values.
 *  @param params receives them, to be released with umfDisjointPoolParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfDisjointPoolParamsCreate(umf_disjoint_pool_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfDisjointPoolParamsDestroy(umf_disjoint_pool_params_handle_t params);

/** Sets the least that the pool asks of the provider for a slab. The default is 64 KiB.
 *  @param params the settings to change
 *  @param bytes the slab size for every class that is no larger
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetSlabMinSize(umf_disjoint_pool_params_handle_t params,
                                                 size_t bytes);

/** Sets the largest request that slabs serve; a larger one goes straight to the provider. The
 *  default is 2 MiB.
 *  @param params the settings to change
 *  @param bytes the limit, or 0 to pool nothing
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetMaxPoolableSize(umf_disjoint_pool_params_handle_t params,
                                                     size_t bytes);

/** Sets how many empty slabs each class above half a slab retains. The default is 4. Smaller
 *  classes always retain one.
 *  @param params the settings to change
 *  @param slabs the number for each class
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetCapacity(umf_disjoint_pool_params_handle_t params,
                                              size_t slabs);

/** Sets the smallest size class, of which all others are multiples. The default is the provider's
 *  cache line size.
 *  @param params the settings to change
 *  @param bytes a power of two
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetMinBucketSize(umf_disjoint_pool_params_handle_t params,
                                                   size_t bytes);

/** Sets how much the pool counts and logs, at some cost in speed. The default is 0.
 *  @param params the settings to change
 *  @param level 1 counts slabs; 2 also counts blocks and logs a summary at destroy; 3 also logs
 *  each call
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetTrace(umf_disjoint_pool_params_handle_t params, int level);

/** Puts the pool under a shared cap. The default is none.
 *  @param params the settings to change
 *  @param limits stays the caller's and must outlive the pool; NULL for none
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetSharedLimits(umf_disjoint_pool_params_handle_t params,
                                                  umf_disjoint_pool_shared_limits_handle_t limits);

/** Sets the name that control paths and logs use. The default is `disjoint`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDisjointPoolParamsSetName(umf_disjoint_pool_params_handle_t params,
                                          const char* name);

#ifdef __cplusplus
}
#endif

#endif
