/** @file
 *  Pools: allocators that carve blocks out of a provider's memory.
 *
 *  Each allocation that a pool takes from its provider is a *region* of that pool. Regions are what
 *  umfPoolByPtr(), umfFree(), IPC and the memory properties look addresses up in. */
#ifndef UMF_MEMORY_POOL_H
#define UMF_MEMORY_POOL_H 1

#include <umf/memory_pool_ops.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A pool. */
typedef struct umf_memory_pool_t* umf_memory_pool_handle_t;

/** Options for umfPoolCreate(). */
typedef enum umf_pool_create_flag_t {
    /** No option. */
    UMF_POOL_CREATE_FLAG_NONE = 0,
    /** Destroying the pool destroys its provider. */
    UMF_POOL_CREATE_FLAG_OWN_PROVIDER = 1,
    /** Record no regions: calls that take an address without a pool won't know this memory. */
    UMF_POOL_CREATE_FLAG_DISABLE_TRACKING = 2,
    /** Fixes the size of the type; not an option. */
    UMF_POOL_CREATE_FLAG_FORCE_UINT32 = 0x7fffffff
} umf_pool_create_flag_t;

/** A set of ::umf_pool_create_flag_t. */
typedef uint32_t umf_pool_create_flags_t;

/** Creates a pool. Built-in pools take no memory from the provider yet. Thread-safe.
 *  @param ops a built-in table or the client's own; copied
 *  @param provider must outlive the pool, and may serve several; still the caller's after a failure
 *  @param params goes to the table's `initialize`; built-in pools copy it, and take NULL for
 *  their defaults
 *  @param flags a set of ::umf_pool_create_flag_t
 *  @param pool receives the pool, which the caller destroys
 *  @return success; INVALID_ARGUMENT for an unknown flag; NOT_SUPPORTED for a newer table version;
 *  else the pool's own error */
umf_result_t umfPoolCreate(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
                           const void* params, umf_pool_create_flags_t flags,
                           umf_memory_pool_handle_t* pool);

/** Destroys a pool, closes what was opened through it and returns its regions to the provider, live
 *  blocks or not. A block that a peer has open stays readable there. No other thread may still use
 *  the pool.
 *  @param pool not NULL
 *  @return success, or the first failure, in which case the remaining steps still ran; UNKNOWN if
 *  umfTearDown() has ended the library's state */
umf_result_t umfPoolDestroy(umf_memory_pool_handle_t pool);

/** Allocates an uninitialised block. Thread-safe.
 *  @param pool any pool
 *  @param size in bytes; what 0 gives depends on the pool
 *  @return a block for umfPoolFree() or umfFree(), or NULL; see umfPoolGetLastAllocationError() */
void* umfPoolMalloc(umf_memory_pool_handle_t pool, size_t size);

/** Allocates an uninitialised, aligned block. Thread-safe.
 *  @param pool any pool
 *  @param size in bytes; need not be a multiple of the alignment
 *  @param alignment a power of two
 *  @return a block for umfPoolFree() or umfFree(), or NULL; see umfPoolGetLastAllocationError() */
void* umfPoolAlignedMalloc(umf_memory_pool_handle_t pool, size_t size, size_t alignment);

/** Allocates a zeroed array. The proxy and disjoint pools don't support this. Thread-safe.
 *  @param pool a pool of memory that the host can write
 *  @param count the number of elements
 *  @param size the bytes in each
 *  @return a block for umfPoolFree() or umfFree(), or NULL, as when the product overflows */
void* umfPoolCalloc(umf_memory_pool_handle_t pool, size_t count, size_t size);

/** Resizes a block and keeps its contents. The proxy and disjoint pools don't support this.
 *  Thread-safe.
 *  @param pool the block's pool, of memory that the host can write
 *  @param ptr a live block, or NULL to allocate
 *  @param size the new size, or 0 to free
 *  @return the block, perhaps moved; NULL after freeing, or after a failure that leaves `ptr` live
 */
void* umfPoolRealloc(umf_memory_pool_handle_t pool, void* ptr, size_t size);

/** Tells how many bytes of a block may be used, at least as many as were asked for. Thread-safe.
 *  @param pool the block's pool
 *  @param ptr a live block; NULL has size 0
 *  @param size receives the answer
 *  @return success; INVALID_ARGUMENT for an unknown address; NOT_SUPPORTED from the proxy pool */
umf_result_t umfPoolMallocUsableSize(umf_memory_pool_handle_t pool, const void* ptr, size_t* size);

/** Frees a block, from any thread. One that a peer has open is reused only after the peer is done.
 *  @param pool the block's pool
 *  @param ptr a live block, or NULL
 *  @return success; from a built-in pool, INVALID_ARGUMENT, with nothing changed, for an address
 *  that starts no live block of it; else the provider's error */
umf_result_t umfPoolFree(umf_memory_pool_handle_t pool, void* ptr);

/** Frees a block in whichever pool umfPoolByPtr() finds for it. Thread-safe.
 *  @param ptr a live block of a pool with tracking; not NULL
 *  @return INVALID_ARGUMENT if no pool is found; else as umfPoolFree() */
umf_result_t umfFree(void* ptr);

/** Tells why the calling thread's latest allocation failed; meaningful only straight after one
 *  returned NULL. Thread-safe.
 *  @param pool the pool that was asked
 *  @return the cause */
umf_result_t umfPoolGetLastAllocationError(umf_memory_pool_handle_t pool);

/** Finds the pool that an address belongs to: the innermost, where pools nest. Thread-safe.
 *  @param ptr any address in a region, in a live block or not
 *  @param pool receives the pool, not owned, or NULL for an unknown address
 *  @return success, or INVALID_ARGUMENT for NULL or an unknown address */
umf_result_t umfPoolByPtr(const void* ptr, umf_memory_pool_handle_t* pool);

/** Gives the provider that a pool was created with. Thread-safe.
 *  @param pool any pool
 *  @param provider receives it; its ownership doesn't change
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfPoolGetMemoryProvider(umf_memory_pool_handle_t pool,
                                      umf_memory_provider_handle_t* provider);

/** Gives a pool's name. Thread-safe.
 *  @param pool any pool
 *  @param name receives text that the pool owns
 *  @return the pool's result */
umf_result_t umfPoolGetName(umf_memory_pool_handle_t pool, const char** name);

/** Atomically replaces the client's value attached to a pool, which starts as NULL. Thread-safe.
 *  @param pool any pool
 *  @param tag any value; the library never follows or frees it
 *  @param previous optional; receives the value that was replaced
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfPoolSetTag(umf_memory_pool_handle_t pool, void* tag, void** previous);

/** Reads the value that umfPoolSetTag() attached. Thread-safe.
 *  @param pool any pool
 *  @param tag receives it
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfPoolGetTag(umf_memory_pool_handle_t pool, void** tag);

/** Returns a pool's unused memory to its provider. Live blocks are not affected. Thread-safe.
 *  @param pool any pool
 *  @param bytes_to_keep how much unused memory the pool should go on holding
 *  @return success, or NOT_SUPPORTED if the pool can't trim */
umf_result_t umfPoolTrimMemory(umf_memory_pool_handle_t pool, size_t bytes_to_keep);

#ifdef __cplusplus
}
#endif

#endif
