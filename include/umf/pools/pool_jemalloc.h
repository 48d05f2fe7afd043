/** @file
 *  The jemalloc pool: jemalloc arenas over a provider that can split its allocations.
 *
 *  jemalloc is loaded on first use and never replaces the program's malloc. In a build without
 *  it, the functions for settings return NOT_SUPPORTED. */
#ifndef UMF_JEMALLOC_MEMORY_POOL_H
#define UMF_JEMALLOC_MEMORY_POOL_H 1

#include <umf/memory_pool_ops.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Settings for a jemalloc pool. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_jemalloc_pool_params_t* umf_jemalloc_pool_params_handle_t;

/** Gives the table for umfPoolCreate(). Thread-safe.
 *  @return a static table, the same each time; NULL in a build without jemalloc */
const umf_memory_pool_ops_t* umfJemallocPoolOps(void);

/** Makes settings with the default values.
 *  @param params receives them, to be released with umfJemallocPoolParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfJemallocPoolParamsCreate(umf_jemalloc_pool_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfJemallocPoolParamsDestroy(umf_jemalloc_pool_params_handle_t params);

/** Sets how many arenas the pool spreads its threads over. The default is 0.
 *  @param params the settings to change
 *  @param arenas at most 4095, checked at creation; 0 chooses by the number of processors
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfJemallocPoolParamsSetNumArenas(umf_jemalloc_pool_params_handle_t params,
                                               size_t arenas);

/** Sets the name that control paths and logs use. The default is `jemalloc`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfJemallocPoolParamsSetName(umf_jemalloc_pool_params_handle_t params,
                                          const char* name);

#ifdef __cplusplus
}
#endif

#endif
