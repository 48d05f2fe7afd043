/** @file
 *  The devdax provider: 2 MiB pages of a Linux DAX character device, always shareable. */
#ifndef UMF_DEVDAX_MEMORY_PROVIDER_H
#define UMF_DEVDAX_MEMORY_PROVIDER_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The first native error code of this provider. */
#define UMF_DEVDAX_RESULTS_START_FROM 2000

/** Codes from umfMemoryProviderGetLastNativeError(). */
typedef enum umf_devdax_memory_provider_native_error {
    /** No error so far. */
    UMF_DEVDAX_RESULT_SUCCESS = UMF_DEVDAX_RESULTS_START_FROM,
    /** Memory could not be mapped. */
    UMF_DEVDAX_RESULT_ERROR_ALLOC_FAILED,
    /** A mapping missed its alignment. */
    UMF_DEVDAX_RESULT_ERROR_ADDRESS_NOT_ALIGNED,
    /** Memory could not be unmapped. */
    UMF_DEVDAX_RESULT_ERROR_FREE_FAILED,
    /** A forced purge was refused. */
    UMF_DEVDAX_RESULT_ERROR_PURGE_FORCE_FAILED
} umf_devdax_memory_provider_native_error_t;

/** Settings for a devdax provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_devdax_memory_provider_params_t* umf_devdax_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_provider_ops_t* umfDevDaxMemoryProviderOps(void);

/** Makes settings for a device.
 *  @param path such as `/dev/dax0.0`; not empty; copied
 *  @param size the bytes of the device to use; checked at creation
 *  @param params receives them, to be released with umfDevDaxMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t
umfDevDaxMemoryProviderParamsCreate(const char* path, size_t size,
                                    umf_devdax_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t
umfDevDaxMemoryProviderParamsDestroy(umf_devdax_memory_provider_params_handle_t params);

/** Replaces the device.
 *  @param params the settings to change
 *  @param path such as `/dev/dax0.0`; not empty; copied
 *  @param size the bytes of the device to use; checked at creation
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t
umfDevDaxMemoryProviderParamsSetDeviceDax(umf_devdax_memory_provider_params_handle_t params,
                                          const char* path, size_t size);

/** Sets the access rights to the memory. The default is reading and writing.
 *  @param params the settings to change
 *  @param protection a set of ::umf_mem_protection_flag_t; not empty
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfDevDaxMemoryProviderParamsSetProtection(umf_devdax_memory_provider_params_handle_t params,
                                           unsigned protection);

/** Sets the name that control paths and logs use. The default is `DEVDAX`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfDevDaxMemoryProviderParamsSetName(umf_devdax_memory_provider_params_handle_t params,
                                                  const char* name);

#ifdef __cplusplus
}
#endif

#endif
