/** @file
 *  The CUDA provider: host, device or managed memory from the CUDA driver.
 *
 *  The driver is loaded on first need, and none of its headers is needed here. A native error
 *  code is a CUresult. */
#ifndef UMF_CUDA_PROVIDER_H
#define UMF_CUDA_PROVIDER_H 1

#include <umf/memory_provider_gpu.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Settings for a CUDA provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_cuda_memory_provider_params_t* umf_cuda_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time; NULL in a build without CUDA */
const umf_memory_provider_ops_t* umfCUDAMemoryProviderOps(void);

/** Makes settings for the calling thread's current context and device, if it has them.
 *  @param params receives them, to be released with umfCUDAMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT, OUT_OF_HOST_MEMORY, or DEPENDENCY_UNAVAILABLE without a
 *  driver */
umf_result_t umfCUDAMemoryProviderParamsCreate(umf_cuda_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfCUDAMemoryProviderParamsDestroy(umf_cuda_memory_provider_params_handle_t params);

/** Sets the context to allocate in. The provider restores a caller's own context after each call.
 *  @param params the settings to change
 *  @param context a `CUcontext`, which stays the caller's and must outlive the provider
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfCUDAMemoryProviderParamsSetContext(umf_cuda_memory_provider_params_handle_t params,
                                                   void* context);

/** Sets the device.
 *  @param params the settings to change
 *  @param device the context's `CUdevice`
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfCUDAMemoryProviderParamsSetDevice(umf_cuda_memory_provider_params_handle_t params,
                                                  int device);

/** Sets which kind of memory to allocate. There is no default.
 *  @param params the settings to change
 *  @param type host, device or shared; checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfCUDAMemoryProviderParamsSetMemoryType(umf_cuda_memory_provider_params_handle_t params,
                                         umf_usm_memory_type_t type);

/** Sets flags for the driver. The default is 0.
 *  @param params the settings to change
 *  @param flags for `cuMemHostAlloc` with host memory, or `cuMemAllocManaged` with shared memory,
 *  where 0 means `CU_MEM_ATTACH_GLOBAL`
 *  @return success, or INVALID_ARGUMENT */
umf_result_t
umfCUDAMemoryProviderParamsSetAllocFlags(umf_cuda_memory_provider_params_handle_t params,
                                         unsigned int flags);

/** Sets the name that control paths and logs use. The default is `CUDA`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfCUDAMemoryProviderParamsSetName(umf_cuda_memory_provider_params_handle_t params,
                                                const char* name);

#ifdef __cplusplus
}
#endif

#endif
