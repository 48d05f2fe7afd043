/** @file
 *  The file provider: memory mapped from a file that grows on demand and outlasts the provider.
 *
 *  Bytes that the file already holds are left alone, and providers on one file never overlap. */
#ifndef UMF_FILE_MEMORY_PROVIDER_H
#define UMF_FILE_MEMORY_PROVIDER_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The first native error code of this provider. */
#define UMF_FILE_RESULTS_START_FROM 3000

/** Codes from umfMemoryProviderGetLastNativeError(). */
typedef enum umf_file_memory_provider_native_error {
    /** No error so far. */
    UMF_FILE_RESULT_SUCCESS = UMF_FILE_RESULTS_START_FROM,
    /** Memory could not be mapped. */
    UMF_FILE_RESULT_ERROR_ALLOC_FAILED,
    /** Memory could not be unmapped. */
    UMF_FILE_RESULT_ERROR_FREE_FAILED,
    /** A forced purge was refused. */
    UMF_FILE_RESULT_ERROR_PURGE_FORCE_FAILED
} umf_file_memory_provider_native_error_t;

/** Settings for a file provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_file_memory_provider_params_t* umf_file_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_provider_ops_t* umfFileMemoryProviderOps(void);

/** Makes settings for a file.
 *  @param path not empty; copied. A missing file is created with access for its owner alone
 *  @param params receives them, to be released with umfFileMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfFileMemoryProviderParamsCreate(const char* path,
                                               umf_file_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfFileMemoryProviderParamsDestroy(umf_file_memory_provider_params_handle_t params);

/** Replaces the file.
 *  @param params the settings to change
 *  @param path not empty; copied. A missing file is created with access for its owner alone
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfFileMemoryProviderParamsSetPath(umf_file_memory_provider_params_handle_t params,
                                                const char* path);

/** Sets the access rights to the memory. The default is reading and writing.
 *  @param params the settings to change
 *  @param protection a set of ::umf_mem_protection_flag_t; checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfFileMemoryProviderParamsSetProtection(umf_file_memory_provider_params_handle_t params,
                                         unsigned protection);

/** Sets who can see the memory. The default is private; IPC needs shared.
 *  @param params the settings to change
 *  @param visibility checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfFileMemoryProviderParamsSetVisibility(umf_file_memory_provider_params_handle_t params,
                                         umf_memory_visibility_t visibility);

/** Sets the name that control paths and logs use. The default is `FILE`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfFileMemoryProviderParamsSetName(umf_file_memory_provider_params_handle_t params,
                                                const char* name);

#ifdef __cplusplus
}
#endif

#endif
