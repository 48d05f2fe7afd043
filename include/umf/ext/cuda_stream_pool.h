/** @file
 *  Stream-ordered allocation for CUDA. A freed block is reused at once by the stream that allocated
 *  it, and by another stream only when the work before the free has ended.
 *
 *  Each stream is served by a scalable pool of its own, so umfPoolByPtr(), properties and IPC work
 *  on the blocks. NULL and CUDA's other special streams stand for those of the provider's context;
 *  cuda.h says which default stream NULL is.
 *  A stream may be destroyed at any time between calls. A stream that is being captured into a
 * graph is refused with NOT_SUPPORTED, and as with `cudaMalloc` the driver then invalidates the
 * capture. In a build without CUDA every function here gives NOT_SUPPORTED. */
#ifndef UMFX_CUDA_STREAM_POOL_H
#define UMFX_CUDA_STREAM_POOL_H

#include <umf/ext/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A stream-ordered pool. All calls but its destruction are thread-safe. */
typedef struct umfx_cuda_stream_pool_t* umfx_cuda_stream_pool_handle_t;

/** Creates a stream-ordered pool. It takes no memory yet.
 *  @param provider a CUDA provider, best in virtual-memory mode; it must outlive the pool
 *  @param pool receives the pool
 *  @return success; INVALID_ARGUMENT for any other provider; DEPENDENCY_UNAVAILABLE for a driver
 *  older than CUDA 12; OUT_OF_HOST_MEMORY */
umf_result_t umfxCUDAStreamPoolCreate(umf_memory_provider_handle_t provider,
                                      umfx_cuda_stream_pool_handle_t* pool);

/** Waits for the work that may use the pool's memory, and gives all of it back, live blocks too.
 *  @param pool gone afterwards, whatever the result
 *  @return success, or the first failure */
umf_result_t umfxCUDAStreamPoolDestroy(umfx_cuda_stream_pool_handle_t pool);

/** Allocates a block, aligned to 512 bytes, for work that is put into a stream from now on. Other
 *  streams and the host may use it once they have waited for this point of the stream.
 *  @param pool any stream-ordered pool
 *  @param size in bytes; 0 gives NULL
 *  @param stream a stream of the provider's context
 *  @param ptr receives the block
 *  @return success; OUT_OF_HOST_MEMORY if the device is full even after all streams' idle memory
 *  was taken back; INVALID_ARGUMENT for a stream of another context; else the driver's failure */
umf_result_t umfxCUDAStreamPoolMalloc(umfx_cuda_stream_pool_handle_t pool, size_t size,
                                      struct CUstream_st* stream, void** ptr);

/** Frees a block that only the work now in one stream may still use. It does not wait.
 *  @param pool the block's pool
 *  @param ptr a live block, or NULL
 *  @param stream any stream; it is fastest with the one that allocated the block
 *  @return success; INVALID_ARGUMENT for an address that starts no live block of this pool;
 *  else the driver's failure. After a failure the block is still live */
umf_result_t umfxCUDAStreamPoolFree(umfx_cuda_stream_pool_handle_t pool, void* ptr,
                                    struct CUstream_st* stream);

/** Frees a block that the work now in several streams may still use. It does not wait.
 *  @param pool the block's pool
 *  @param ptr a live block, or NULL
 *  @param streams all of those streams, the allocating one included if it is among them
 *  @param count their number
 *  @return as umfxCUDAStreamPoolFree() */
umf_result_t umfxCUDAStreamPoolFreeAfterStreams(umfx_cuda_stream_pool_handle_t pool, void* ptr,
                                                struct CUstream_st* const* streams, size_t count);

/** Waits for the work in the provider's context, and gives the idle memory of all streams back.
 *  @param pool any stream-ordered pool
 *  @return success; else the first failure, which may be one that umfxPoolCollect() reports */
umf_result_t umfxCUDAStreamPoolTrim(umfx_cuda_stream_pool_handle_t pool);

/** As umfxCUDAStreamPoolMalloc(), but NULL is the calling thread's own stream. */
umf_result_t umfxCUDAStreamPoolMallocPerThread(umfx_cuda_stream_pool_handle_t pool, size_t size,
                                               struct CUstream_st* stream, void** ptr);

/** As umfxCUDAStreamPoolFree(), but NULL is the calling thread's own stream. */
umf_result_t umfxCUDAStreamPoolFreePerThread(umfx_cuda_stream_pool_handle_t pool, void* ptr,
                                             struct CUstream_st* stream);

/** As umfxCUDAStreamPoolFreeAfterStreams(), but NULL is the calling thread's own stream. */
umf_result_t umfxCUDAStreamPoolFreeAfterStreamsPerThread(umfx_cuda_stream_pool_handle_t pool,
                                                         void* ptr,
                                                         struct CUstream_st* const* streams,
                                                         size_t count);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define umfxCUDAStreamPoolMalloc umfxCUDAStreamPoolMallocPerThread
#define umfxCUDAStreamPoolFree umfxCUDAStreamPoolFreePerThread
#define umfxCUDAStreamPoolFreeAfterStreams umfxCUDAStreamPoolFreeAfterStreamsPerThread
#endif

#ifdef __cplusplus
}
#endif

#endif
