/** @file
 *  The scalable pool: a full heap for blocks of any size, carved from large provider
 *  allocations.
 *
 *  Only calloc and realloc touch the memory, so it serves device memory too. It needs no other
 *  library. */
#ifndef UMF_SCALABLE_MEMORY_POOL_H
#define UMF_SCALABLE_MEMORY_POOL_H 1

#include <stdbool.h>
#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Settings for a scalable pool. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_scalable_pool_params_t* umf_scalable_pool_params_handle_t;

/** Gives the table for umfPoolCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_pool_ops_t* umfScalablePoolOps(void);

/** Makes settings with the default values.
 *  @param params receives them, to be released with umfScalablePoolParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfScalablePoolParamsCreate(umf_scalable_pool_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params not NULL
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfScalablePoolParamsDestroy(umf_scalable_pool_params_handle_t params);

/** Sets the unit in which the pool takes memory from the provider. The default is 2 MiB.
 *  @param params the settings to change
 *  @param bytes not 0
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfScalablePoolParamsSetGranularity(umf_scalable_pool_params_handle_t params,
                                                 size_t bytes);

/** Sets whether the pool holds on to idle memory. By default it may give it back.
 *  @param params the settings to change
 *  @param keep true to hold on to it
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfScalablePoolParamsSetKeepAllMemory(umf_scalable_pool_params_handle_t params,
                                                   bool keep);

/** Sets the name that control paths and logs use. The default is `scalable`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfScalablePoolParamsSetName(umf_scalable_pool_params_handle_t params,
                                          const char* name);

#ifdef __cplusplus
}
#endif

#endif
