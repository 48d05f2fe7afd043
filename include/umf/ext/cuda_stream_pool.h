/** @file
 *  Stream-ordered allocation for CUDA, from one heap that all streams share. A freed block is
 *  reused at once by the stream that allocated it, and by another stream in order: after the work
 *  before the free has ended, or behind a wait that the pool puts into that stream.
 *
 *  NULL and CUDA's other special streams stand for those of the provider's context; cuda.h says
 *  which default stream NULL is. A stream may be destroyed at any time between calls.
 *
 *  A stream that is being captured into a graph allocates from a private heap. That keeps its
 *  memory, at the same addresses, until the graph and all its copies, executable forms and launches
 *  are gone. No call here ruins a capture.
 *
 *  In a build without CUDA every function here gives NOT_SUPPORTED. */
#ifndef UMFX_CUDA_STREAM_POOL_H
#define UMFX_CUDA_STREAM_POOL_H

#include <umf/ext/cuda.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A stream-ordered pool. All calls but its destruction are thread-safe. */
typedef struct umfx_cuda_stream_pool_t* umfx_cuda_stream_pool_handle_t;

/** The figures of a stream-ordered pool. Blocks count at their usable sizes. */
typedef struct umfx_cuda_stream_pool_stats_t {
    size_t live_blocks; /**< allocated and not freed */
    size_t live_bytes;  /**< of those blocks */
    /** Since the peaks were reset. Streams that threads use at once count as peaking together. */
    size_t peak_live_bytes;
    size_t pending_bytes;       /**< freed, and waiting for other streams, a graph or a peer */
    size_t reserved_bytes;      /**< what the pool has from its provider, or will have on waking */
    size_t peak_reserved_bytes; /**< since the peaks were reset */
    size_t private_bytes;       /**< the part of the reserved bytes that is in private heaps */
    size_t largest_free_bytes;  /**< the largest free range for blocks above 1 MiB, outside those */
    size_t device_free_bytes;   /**< what the device has left */
    uint64_t allocations;       /**< that have succeeded so far */
    uint64_t refusals;          /**< allocations on streams that failed for lack of memory */
    int asleep;                 /**< 1 from the start of a sleep to the end of its wake */
} umfx_cuda_stream_pool_stats_t;

/** The figures of a private heap. All are 0 for an id that is not in use. */
typedef struct umfx_cuda_private_heap_stats_t {
    size_t retains;        /**< not yet released */
    size_t graphs;         /**< that were captured on it and still exist */
    size_t live_bytes;     /**< with those that are freed but pending */
    size_t reserved_bytes; /**< live or free */
} umfx_cuda_private_heap_stats_t;

/** Consecutive addresses of one heap, live or free. No block lies across the end of one. */
typedef struct umfx_cuda_range_t {
    uintptr_t address;    /**< its start */
    size_t size;          /**< in bytes */
    uint64_t heap;        /**< the id of a private heap, or else 0 */
    int for_small_blocks; /**< 1 if it serves blocks of up to 1 MiB */
} umfx_cuda_range_t;

/** What becomes of the contents of a pool that goes to sleep. */
typedef enum umfx_cuda_sleep_t {
    UMFX_CUDA_SLEEP_SAVE = 0,   /**< kept in pinned host memory, and restored on waking */
    UMFX_CUDA_SLEEP_DISCARD = 1 /**< undefined after waking */
} umfx_cuda_sleep_t;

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

/** Gives the pool as the rest of the library knows it, for statistics, observers and opening IPC
 *  handles. umfPoolMalloc() on it gives a block that no work uses, and umfPoolFree() takes one.
 *  @param pool any stream-ordered pool
 *  @param out receives the handle that umfPoolByPtr() gives for its blocks; don't destroy it
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t umfxCUDAStreamPoolGetPool(umfx_cuda_stream_pool_handle_t pool,
                                       umf_memory_pool_handle_t* out);

/** Allocates a block, aligned to 512 bytes, for work that is put into a stream from now on. Other
 *  streams and the host may use it once they have waited for this point of the stream.
 *  @param pool any stream-ordered pool
 *  @param size in bytes; 0 gives NULL
 *  @param stream a stream of the provider's context
 *  @param ptr receives the block
 *  @return success; OUT_OF_HOST_MEMORY if the device is full even after all streams' idle memory
 *  was taken back; INVALID_ARGUMENT for a stream of another context; NOT_SUPPORTED while the pool
 *  is asleep, or the stream's capture has failed; else the driver's failure */
umf_result_t umfxCUDAStreamPoolMalloc(umfx_cuda_stream_pool_handle_t pool, size_t size,
                                      struct CUstream_st* stream, void** ptr);

/** Frees a block that only the work now in one stream may still use. It does not wait. A block
 *  from before a capture that is freed during it is kept until the graph is gone.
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

/** Notes that another stream uses a block, so that its free waits for that stream too, by whichever
 *  call of this header or umfFree() it comes.
 *  @param pool the block's pool
 *  @param ptr any address in a live block
 *  @param stream it must exist until the block is freed, and can't be a thread's own stream
 *  @return success; INVALID_ARGUMENT for any other address or such a stream; OUT_OF_HOST_MEMORY */
umf_result_t umfxCUDAStreamPoolRecordStream(umfx_cuda_stream_pool_handle_t pool, const void* ptr,
                                            struct CUstream_st* stream);

/** Waits for the work in the provider's context, and gives the idle memory of all streams back,
 *  with the host memory that an earlier sleep has left. Private heaps keep theirs.
 *  @param pool any stream-ordered pool
 *  @return success; else the first failure, which may be one that umfxPoolCollect() reports */
umf_result_t umfxCUDAStreamPoolTrim(umfx_cuda_stream_pool_handle_t pool);

/** Reads a pool's figures.
 *  @param pool any stream-ordered pool
 *  @param stats receives them
 *  @return success; INVALID_ARGUMENT for NULL; else the driver's failure */
umf_result_t umfxCUDAStreamPoolGetStats(umfx_cuda_stream_pool_handle_t pool,
                                        umfx_cuda_stream_pool_stats_t* stats);

/** Lists a pool's memory at one instant, in the order of the addresses.
 *  @param pool any stream-ordered pool
 *  @param ranges receives the first `capacity` ranges; may be NULL if that is 0
 *  @param capacity the length of that array
 *  @param count receives the number of all ranges, which may be more
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t umfxCUDAStreamPoolListRanges(umfx_cuda_stream_pool_handle_t pool,
                                          umfx_cuda_range_t* ranges, size_t capacity,
                                          size_t* count);

/** Sets the two peaks of umfxCUDAStreamPoolGetStats() to the present figures.
 *  @param pool any stream-ordered pool
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t umfxCUDAStreamPoolResetPeaks(umfx_cuda_stream_pool_handle_t pool);

/** Counts one use of a private heap, which is made if need be. The heap lasts while it has a use or
 *  a graph; its memory then joins the pool's, and its live blocks stay good.
 *  @param pool any stream-ordered pool
 *  @param heap any id but 0, of the caller's choice
 *  @return success; INVALID_ARGUMENT for 0; OUT_OF_HOST_MEMORY */
umf_result_t umfxCUDAStreamPoolRetainHeap(umfx_cuda_stream_pool_handle_t pool, uint64_t heap);

/** Ends one use that umfxCUDAStreamPoolRetainHeap() counted.
 *  @param pool the heap's pool
 *  @param heap its id
 *  @return success, or INVALID_ARGUMENT if it has no such use */
umf_result_t umfxCUDAStreamPoolReleaseHeap(umfx_cuda_stream_pool_handle_t pool, uint64_t heap);

/** As umfxCUDAStreamPoolMalloc(), from a private heap, during a capture or not. Graphs that are
 *  captured on one heap reuse each other's freed blocks. So they must never run at the same time,
 *  and a launch of one may overwrite the blocks of those captured after it.
 *  @param pool the heap's pool
 *  @param heap a retained id, or 0 for no particular heap
 *  @param size in bytes; 0 gives NULL
 *  @param stream a stream of the provider's context
 *  @param ptr receives the block, which is freed like any other
 *  @return as umfxCUDAStreamPoolMalloc(); INVALID_ARGUMENT for an id that is not retained */
umf_result_t umfxCUDAStreamPoolMallocFromHeap(umfx_cuda_stream_pool_handle_t pool, uint64_t heap,
                                              size_t size, struct CUstream_st* stream, void** ptr);

/** Makes a freed block of a private heap live again, as a launch of the graph that allocated it has
 *  done in effect. Graphs that are captured next then leave it alone until it is freed. It is
 *  ordered with no stream: wait first for the work that used the addresses otherwise.
 *  @param pool the heap's pool
 *  @param heap a retained id
 *  @param ptr where the block was
 *  @param size as it was asked for, and not 0
 *  @return success; INVALID_ARGUMENT unless all of it is free memory of that heap; NOT_SUPPORTED
 *  while the pool is asleep; OUT_OF_HOST_MEMORY */
umf_result_t umfxCUDAStreamPoolMallocAt(umfx_cuda_stream_pool_handle_t pool, uint64_t heap,
                                        void* ptr, size_t size);

/** Reads a private heap's figures.
 *  @param pool the heap's pool
 *  @param heap any id
 *  @param stats receives them
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t umfxCUDAStreamPoolGetHeapStats(umfx_cuda_stream_pool_handle_t pool, uint64_t heap,
                                            umfx_cuda_private_heap_stats_t* stats);

/** Waits for the work in the provider's context, and gives all of the pool's device memory back
 *  while keeping its addresses. Until it wakes, blocks may be freed, but not used, allocated or
 *  exported. IPC handles go stale. The host memory for saved contents is kept for the next sleep,
 *  until umfxCUDAStreamPoolTrim(). A pool that is asleep stays so.
 *  @param pool a pool over virtual memory
 *  @param contents whether to save them
 *  @return success; OUT_OF_RESOURCES while a peer has a block open, or one is on its way to a peer;
 *  NOT_SUPPORTED while the pool has an observer; INVALID_ARGUMENT over other memory; else the
 *  driver's failure. After a failure, umfxCUDAStreamPoolWake() leaves the pool as it was */
umf_result_t umfxCUDAStreamPoolSleep(umfx_cuda_stream_pool_handle_t pool,
                                     umfx_cuda_sleep_t contents);

/** Maps memory at all the addresses of a sleeping pool, and restores any saved contents. Pointers
 *  and captured graphs then work as before. A pool that is awake stays so.
 *  @param pool any stream-ordered pool
 *  @return success; OUT_OF_HOST_MEMORY if the device is too full; else the driver's failure. After
 *  a failure the pool is still asleep, with nothing lost */
umf_result_t umfxCUDAStreamPoolWake(umfx_cuda_stream_pool_handle_t pool);

/** As umfxCUDAStreamPoolMallocFromHeap(), but NULL is the calling thread's own stream.
 *  @copydetails umfxCUDAStreamPoolMallocFromHeap */
umf_result_t umfxCUDAStreamPoolMallocFromHeapPerThread(umfx_cuda_stream_pool_handle_t pool,
                                                       uint64_t heap, size_t size,
                                                       struct CUstream_st* stream, void** ptr);

/** As umfxCUDAStreamPoolRecordStream(), but NULL is the calling thread's own stream, and refused.

 *  @copydetails umfxCUDAStreamPoolRecordStream */
umf_result_t umfxCUDAStreamPoolRecordStreamPerThread(umfx_cuda_stream_pool_handle_t pool,
                                                     const void* ptr, struct CUstream_st* stream);

/** As umfxCUDAStreamPoolMalloc(), but NULL is the calling thread's own stream.
 *  @copydetails umfxCUDAStreamPoolMalloc */
umf_result_t umfxCUDAStreamPoolMallocPerThread(umfx_cuda_stream_pool_handle_t pool, size_t size,
                                               struct CUstream_st* stream, void** ptr);

/** As umfxCUDAStreamPoolFree(), but NULL is the calling thread's own stream.
 *  @copydetails umfxCUDAStreamPoolFree */
umf_result_t umfxCUDAStreamPoolFreePerThread(umfx_cuda_stream_pool_handle_t pool, void* ptr,
                                             struct CUstream_st* stream);

/** As umfxCUDAStreamPoolFreeAfterStreams(), but NULL is the calling thread's own stream.
 *  @copydetails umfxCUDAStreamPoolFreeAfterStreams */
umf_result_t umfxCUDAStreamPoolFreeAfterStreamsPerThread(umfx_cuda_stream_pool_handle_t pool,
                                                         void* ptr,
                                                         struct CUstream_st* const* streams,
                                                         size_t count);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define umfxCUDAStreamPoolMalloc umfxCUDAStreamPoolMallocPerThread
#define umfxCUDAStreamPoolMallocFromHeap umfxCUDAStreamPoolMallocFromHeapPerThread
#define umfxCUDAStreamPoolRecordStream umfxCUDAStreamPoolRecordStreamPerThread
#define umfxCUDAStreamPoolFree umfxCUDAStreamPoolFreePerThread
#define umfxCUDAStreamPoolFreeAfterStreams umfxCUDAStreamPoolFreeAfterStreamsPerThread
#endif

#ifdef __cplusplus
}
#endif

#endif
