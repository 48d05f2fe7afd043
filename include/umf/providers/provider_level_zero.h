/** @file
 *  The Level Zero provider: host, device or shared memory from a Level Zero driver.
 *
 *  The loader is opened on first need, and none of its headers is needed here. A native error
 *  code is a ze_result_t, and comes without text. */
#ifndef UMF_LEVEL_ZERO_PROVIDER_H
#define UMF_LEVEL_ZERO_PROVIDER_H 1

#include <stdbool.h>
#include <umf/memory_provider_gpu.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A Level Zero device; the same type as in `ze_api.h`. */
typedef struct _ze_device_handle_t* ze_device_handle_t;
/** A Level Zero context; the same type as in `ze_api.h`. */
typedef struct _ze_context_handle_t* ze_context_handle_t;

/** What the driver does about commands that still use memory being freed. */
typedef enum umf_level_zero_memory_provider_free_policy_t {
    /** Nothing: the client makes sure that there are none. */
    UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFAULT = 0,
    /** The free waits for them. */
    UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_BLOCKING_FREE = 1,
    /** The free returns at once, and takes effect after them. */
    UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFER_FREE = 2
} umf_level_zero_memory_provider_free_policy_t;

/** Settings for a Level Zero provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_level_zero_memory_provider_params_t*
    umf_level_zero_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time; NULL in a build without Level Zero */
const umf_memory_provider_ops_t* umfLevelZeroMemoryProviderOps(void);

/** Makes settings with the default values.
 *  @param params receives them, to be released with umfLevelZeroMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t
umfLevelZeroMemoryProviderParamsCreate(umf_level_zero_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t
umfLevelZeroMemoryProviderParamsDestroy(umf_level_zero_memory_provider_params_handle_t params);

/** Sets the context to allocate in. There is no default.
 *  @param params the settings to change
 *  @param context not NULL; stays the caller's and must outlive the provider
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfLevelZeroMemoryProviderParamsSetContext(umf_level_zero_memory_provider_params_handle_t params,
                                           ze_context_handle_t context);

/** Sets the device. The default is none.
 *  @param params the settings to change
 *  @param device NULL for host memory, and required for the other kinds; checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfLevelZeroMemoryProviderParamsSetDevice(umf_level_zero_memory_provider_params_handle_t params,
                                          ze_device_handle_t device);

/** Sets which kind of memory to allocate. There is no default.
 *  @param params the settings to change
 *  @param type host, device or shared; checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfLevelZeroMemoryProviderParamsSetMemoryType(umf_level_zero_memory_provider_params_handle_t params,
                                              umf_usm_memory_type_t type);

/** Sets the devices on which each allocation is made resident. The default is none.
 *  @param params the settings to change
 *  @param devices without repeats; keep the array until the provider has been created
 *  @param count their number
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfLevelZeroMemoryProviderParamsSetResidentDevices(
    umf_level_zero_memory_provider_params_handle_t params, ze_device_handle_t* devices,
    uint32_t count);

/** Sets how memory is freed.
 *  @param params the settings to change
 *  @param policy any but the default needs the driver's `zeMemFreeExt`
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfLevelZeroMemoryProviderParamsSetFreePolicy(umf_level_zero_memory_provider_params_handle_t params,
                                              umf_level_zero_memory_provider_free_policy_t policy);

/** Sets which of the device's memories to allocate from. The default is 0.
 *  @param params the settings to change
 *  @param ordinal an index into the list from `zeDeviceGetMemoryProperties`
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfLevelZeroMemoryProviderParamsSetDeviceOrdinal(
    umf_level_zero_memory_provider_params_handle_t params, uint32_t ordinal);

/** Sets the name that control paths and logs use. The default is `LEVEL_ZERO`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfLevelZeroMemoryProviderParamsSetName(umf_level_zero_memory_provider_params_handle_t params,
                                        const char* name);

/** Adds or removes a resident device, for future allocations and for every region that a pool with
 *  tracking holds of this provider. Thread-safe.
 *  @param provider a Level Zero provider
 *  @param device the device
 *  @param add true to make memory resident there, false to evict it
 *  @return success; INVALID_ARGUMENT if the set would not change; MEMORY_PROVIDER_SPECIFIC if the
 *  driver refuses a region, in which case the set stays changed */
umf_result_t umfLevelZeroMemoryProviderResidentDeviceChange(umf_memory_provider_handle_t provider,
                                                            ze_device_handle_t device, bool add);

#ifdef __cplusplus
}
#endif

#endif
