/** @file
 *  Sharing a pool's blocks with other processes.
 *
 *  A handle is flat bytes that stay valid when copied by any means. Both ends must use this
 *  library. See also umfxIPCOpen(), which needs no pool in the consumer. */
#ifndef UMF_IPC_H
#define UMF_IPC_H 1

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The bytes of a handle. A consumer casts the buffer that it received to this type. */
typedef struct umf_ipc_data_t* umf_ipc_handle_t;

/** The part of a pool that opens handles. */
typedef void* umf_ipc_handler_handle_t;

/** Gives the size that every handle of a pool has. Thread-safe.
 *  @param pool any pool
 *  @param size receives the answer, below 8 KiB with a built-in provider
 *  @return success, or the provider's error: NOT_SUPPORTED if it has no IPC, INVALID_ARGUMENT if
 *  its memory is private */
umf_result_t umfPoolGetIPCHandleSize(umf_memory_pool_handle_t pool, size_t* size);

/** Makes a handle from which other processes can open a block until it is freed. Thread-safe.
 *  @param ptr any address in a live block of a pool with tracking; opening yields the same offset
 *  @param handle receives the handle, which the caller releases with umfPutIPCHandle()
 *  @param size receives the number of bytes to send
 *  @return success; INVALID_ARGUMENT for an address in no live block; UNKNOWN for imported memory;
 *  else the provider's error */
umf_result_t umfGetIPCHandle(const void* ptr, umf_ipc_handle_t* handle, size_t* size);

/** Releases a handle's bytes. Copies of them stay valid. Thread-safe.
 *  @param handle from umfGetIPCHandle() in this process, or NULL; its block may be gone already
 *  @return success */
umf_result_t umfPutIPCHandle(umf_ipc_handle_t handle);

/** Opens a block in this process. It stays intact until closed, even if its owner frees it or
 *  dies. A forked child has it open too. Opens within one region share a mapping. Thread-safe.
 *  @param handler from a pool whose provider is of the same kind as the producer's
 *  @param handle all the bytes of a handle; not needed after the call
 *  @param ptr receives the exported address here, to be closed with umfCloseIPCHandle()
 *  @return success; NOT_SUPPORTED if the provider has no IPC; INVALID_ARGUMENT for a handle that is
 *  damaged, stale or for another kind of provider; else why the exporter could not be reached */
umf_result_t umfOpenIPCHandle(umf_ipc_handler_handle_t handler, umf_ipc_handle_t handle,
                              void** ptr);

/** Undoes one open. The mapping may be kept for later opens, but must not be used. Thread-safe.
 *  @param ptr any address in the open block
 *  @return success, or INVALID_ARGUMENT for an address in no open block */
umf_result_t umfCloseIPCHandle(void* ptr);

/** Gives the handler with which a pool's provider opens handles. Thread-safe.
 *  @param pool any pool; destroying it closes everything opened through the handler
 *  @param handler receives it; the pool owns it
 *  @return success, even if the provider has no IPC; or INVALID_ARGUMENT */
umf_result_t umfPoolGetIPCHandler(umf_memory_pool_handle_t pool, umf_ipc_handler_handle_t* handler);

#ifdef __cplusplus
}
#endif

#endif
