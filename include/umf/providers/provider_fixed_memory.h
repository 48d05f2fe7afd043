/** @file
 *  The fixed provider: page-aligned pieces of one buffer that the client supplies.
 *
 *  It keeps no bookkeeping in the buffer, and has no IPC. */
#ifndef UMF_FIXED_MEMORY_PROVIDER_H
#define UMF_FIXED_MEMORY_PROVIDER_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The first native error code of this provider. */
#define UMF_FIXED_RESULTS_START_FROM 4000

/** Codes from umfMemoryProviderGetLastNativeError(). */
typedef enum umf_fixed_memory_provider_native_error {
    /** No error so far. */
    UMF_FIXED_RESULT_SUCCESS = UMF_FIXED_RESULTS_START_FROM,
    /** A forced purge was refused. */
    UMF_FIXED_RESULT_ERROR_PURGE_FORCE_FAILED
} umf_fixed_memory_provider_native_error_t;

/** Settings for a fixed provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_fixed_memory_provider_params_t* umf_fixed_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_provider_ops_t* umfFixedMemoryProviderOps(void);

/** Makes settings for a buffer.
 *  @param ptr the buffer, at any alignment; it stays the caller's and must outlive the provider
 *  @param size its size, not 0
 *  @param params receives them, to be released with umfFixedMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfFixedMemoryProviderParamsCreate(void* ptr, size_t size,
                                                umf_fixed_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfFixedMemoryProviderParamsDestroy(umf_fixed_memory_provider_params_handle_t params);

/** Replaces the buffer.
 *  @param params the settings to change
 *  @param ptr the buffer, at any alignment; it stays the caller's and must outlive the provider
 *  @param size its size, not 0
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfFixedMemoryProviderParamsSetMemory(umf_fixed_memory_provider_params_handle_t params,
                                                   void* ptr, size_t size);

/** Sets the name that control paths and logs use. The default is `FIXED`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfFixedMemoryProviderParamsSetName(umf_fixed_memory_provider_params_handle_t params,
                                                 const char* name);

#ifdef __cplusplus
}
#endif

#endif
