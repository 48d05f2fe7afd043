/** @file
 *  Additions to the CUDA provider: virtual memory, and freeing after the GPU's work.
 *
 *  A NULL stream means what it means to CUDA in the calling file: the legacy stream, or the
 * thread's own under `CUDA_API_PER_THREAD_DEFAULT_STREAM`, which `nvcc --default-stream per-thread`
 * defines. There, the name of each function that takes a stream stands for its `PerThread` twin.
 *
 *  In a build without CUDA every function here gives NOT_SUPPORTED. */
#ifndef UMFX_CUDA_H
#define UMFX_CUDA_H

#include <umf/memory_pool.h>
#include <umf/providers/provider_cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What `CUevent` and `cudaEvent_t` point to. */
struct CUevent_st;
/** What `CUstream` and `cudaStream_t` point to. */
struct CUstream_st;

/** Creates the recommended provider for a GPU: device memory in virtual-memory mode, in the
 *  device's primary context, which is the one that the CUDA runtime uses. It starts the driver if
 *  need be, and leaves the calling thread's current context as it is. Thread-safe.
 *  @param device the device's ordinal
 *  @param provider receives a provider for umfMemoryProviderDestroy()
 *  @return success; DEPENDENCY_UNAVAILABLE without a driver; INVALID_ARGUMENT without such a
 *  device; else the driver's failure */
umf_result_t umfxCUDAMemoryProviderCreate(int device, umf_memory_provider_handle_t* provider);

/** Selects virtual-memory mode, which needs memory type DEVICE. The provider then reserves one
 *  range of addresses and maps physical memory into it on demand, lowest address first. Sizes are
 *  rounded up to pages, allocations split and merge at page bounds, and IPC travels by descriptor.
 *  Like `cuMemFree`, umfMemoryProviderFree() waits for the work in the provider's context; a pool
 *  gives memory back without that.
 *  @param params from umfCUDAMemoryProviderParamsCreate()
 *  @param address_space the size of the range; 0 means four times the device's memory
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t
umfxCUDAMemoryProviderParamsSetVirtualMemory(umf_cuda_memory_provider_params_handle_t params,
                                             size_t address_space);

/** Tells how much physical memory a provider in virtual-memory mode has mapped. Thread-safe.
 *  @param provider a CUDA provider
 *  @param bytes optional; receives the present amount
 *  @param peak optional; receives the highest amount so far
 *  @return success; INVALID_ARGUMENT for any other provider or mode */
umf_result_t umfxCUDAMemoryProviderGetMappedBytes(umf_memory_provider_handle_t provider,
                                                  size_t* bytes, size_t* peak);

/** Lets another GPU read and write a provider's virtual memory, present and future, which
 *  `cudaDeviceEnablePeerAccess` does not. Thread-safe.
 *  @param provider a CUDA provider in virtual-memory mode
 *  @param device the other GPU's ordinal
 *  @return success; INVALID_ARGUMENT for any other provider or mode, or without such a device;
 *  NOT_SUPPORTED if the two devices have no path between them; else the driver's failure, after
 *  which the call may be repeated */
umf_result_t umfxCUDAMemoryProviderAllowAccess(umf_memory_provider_handle_t provider, int device);

/** Frees a block once an event has completed, as umfxPoolFreeWhen() does. If the work behind the
 *  event fails, the block is released too, and umfxPoolCollect() reports it. Thread-safe.
 *  @param pool the block's pool, over any provider
 *  @param ptr a live block, which the caller gives up
 *  @param event a recorded event; it must be neither destroyed nor recorded again until `done` runs
 *  @param done optional; runs once, on any thread, when the library no longer needs the event
 *  @param data passed to `done`
 *  @return the driver's failure if the event can't be queried, as one recorded during a capture;
 *  else as umfxPoolFreeWhen(). After a failure the block is still live and `done` never runs */
umf_result_t umfxCUDAFreeAfterEvent(umf_memory_pool_handle_t pool, void* ptr,
                                    struct CUevent_st* event, void (*done)(void* data), void* data);

/** Frees a block once the work now in a stream has ended, with an event of the library's own.
 *  Thread-safe.
 *  @param pool the block's pool, over any provider
 *  @param ptr a live block, which the caller gives up
 *  @param stream may be destroyed straight afterwards; NULL is the current context's default stream
 *  @return as umfxPoolFreeWhen(); NOT_SUPPORTED while the stream is being captured into a graph;
 *  else the driver's failure. After a failure the block is still live */
umf_result_t umfxCUDAFreeAfterStream(umf_memory_pool_handle_t pool, void* ptr,
                                     struct CUstream_st* stream);

/** As umfxCUDAFreeAfterStream(), but NULL is the calling thread's own stream.
 *  @copydetails umfxCUDAFreeAfterStream */
umf_result_t umfxCUDAFreeAfterStreamPerThread(umf_memory_pool_handle_t pool, void* ptr,
                                              struct CUstream_st* stream);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define umfxCUDAFreeAfterStream umfxCUDAFreeAfterStreamPerThread
#endif

#ifdef __cplusplus
}
#endif

#endif
