/** @file
 *  Handing blocks over to other processes, and the short way in for a consumer of host memory. */
#ifndef UMFX_IPC_H
#define UMFX_IPC_H

#include <umf/ipc.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A timeout that never ends, as any negative one. Timeouts are in milliseconds; 0 tries once. */
#define UMFX_FOREVER (-1)

/** Flags for umfxIPCOpen(). */
typedef enum umfx_ipc_open_flag_t {
    UMFX_IPC_OPEN_DEFAULT = 0,  /**< Map with the producer's protection. */
    UMFX_IPC_OPEN_READ_ONLY = 1 /**< Map for reading alone. */
} umfx_ipc_open_flag_t;

/** Opens a handle to memory of the OS, file or devdax provider, with no provider or pool in this
 *  process. The block stays intact until umfCloseIPCHandle(). Thread-safe.
 *  @param bytes the handle as received, at any alignment; not needed after the call
 *  @param length the number of bytes received; nothing beyond it is read
 *  @param flags a set of ::umfx_ipc_open_flag_t
 *  @param ptr receives the exported address in this process
 *  @param size optional; receives the bytes from that address to the end of the block, which is at
 *  least what the producer asked its pool for
 *  @return success; INVALID_ARGUMENT for a handle that is cut off, damaged, stale or for other
 *  memory; else why the exporter could not be reached. See umfxLastErrorText() */
umf_result_t umfxIPCOpen(const void* bytes, size_t length, uint32_t flags, void** ptr,
                         size_t* size);

/** As umfxIPCOpen(), for any memory, a GPU's too. Thread-safe.
 *  @param pool a pool over the same kind of provider as the exporter's; its end closes the block
 *  @param bytes as for umfxIPCOpen()
 *  @param length likewise
 *  @param ptr likewise
 *  @param size likewise
 *  @return as umfOpenIPCHandle(); INVALID_ARGUMENT for a handle that is cut off */
umf_result_t umfxIPCOpenThrough(umf_memory_pool_handle_t pool, const void* bytes, size_t length,
                                void** ptr, size_t* size);

/** Makes a handle that carries a hold: the caller may free or close the block at once, and it stays
 *  intact until the receiver has opened and closed it. The handle opens once, by umfxIPCOpen() or
 *  umfOpenIPCHandle(). Until then it ends with umfxIPCCancelHandOver(), with the block's pool, or
 *  with this process, unless a keeper has it. Thread-safe.
 *  @param ptr any address in a live block of shareable memory, or in a block that this process has
 *  open, even if its exporter has died
 *  @param handle receives the bytes to send, for umfPutIPCHandle(), which leaves the hold
 *  @param size receives their number, which varies
 *  @return as umfGetIPCHandle() */
umf_result_t umfxIPCHandOver(const void* ptr, umf_ipc_handle_t* handle, size_t* size);

/** Ends a hand-over of this process's that nobody has opened. Thread-safe.
 *  @param bytes the handle, or a copy
 *  @param length its size
 *  @return success; INVALID_ARGUMENT if it was opened or cancelled, or is not such a handle */
umf_result_t umfxIPCCancelHandOver(const void* bytes, size_t length);

/** Makes this process a keeper: what its workers hand over can be opened, by any process, after
 *  they have destroyed their pools and exited. Children forked from now on are its workers. Any
 *  other process becomes one by umfxIPCUseKeeper(), or by starting with the id, in decimal, in the
 *  environment variable `UMF_IPC_KEEPER`. Calls nest. Thread-safe.
 *  @param id optional; receives the keeper's id
 *  @return success; NOT_SUPPORTED under `UMF_IPC_SOCKET=0`; else what ran out */
umf_result_t umfxIPCStartKeeper(uint64_t* id);

/** Undoes one umfxIPCStartKeeper(). The last lets go of all that was kept. Thread-safe.
 *  @return success; INVALID_ARGUMENT if this process is no keeper */
umf_result_t umfxIPCStopKeeper(void);

/** Chooses the keeper for this process's later hand-overs. Thread-safe.
 *  @param id from umfxIPCStartKeeper() in another process, or 0 for none
 *  @return success */
umf_result_t umfxIPCUseKeeper(uint64_t id);

/** Has each forked child hold the pool's blocks that are live at the fork, so that the parent may
 *  free them. The child uses them at their old addresses, can pass them on, and lets go of each by
 *  umfCloseIPCHandle(), and of all by exec or exit. A fork then costs an export and an open for
 *  each live block. Thread-safe.
 *  @param pool a built-in pool over shared host memory
 *  @param enabled 0 to turn it off again
 *  @return success; as umfPoolGetIPCHandleSize() without IPC; NOT_SUPPORTED for other pools */
umf_result_t umfxPoolSetHoldsAtFork(umf_memory_pool_handle_t pool, int enabled);

/** Allocates, and while the pool's budget or provider refuses, waits for blocks to come back from
 *  other processes or threads. Thread-safe.
 *  @param pool any pool
 *  @param size the number of bytes, not 0
 *  @param alignment a power of two, or 0 for the pool's own
 *  @param timeout_ms see ::UMFX_FOREVER
 *  @param ptr receives the block
 *  @return success; ::UMFX_RESULT_TIMED_OUT; OUT_OF_HOST_MEMORY at once for more than the whole
 *  budget; else the pool's error */
umf_result_t umfxPoolMallocWait(umf_memory_pool_handle_t pool, size_t size, size_t alignment,
                                int64_t timeout_ms, void** ptr);

/** Says that all of a range is about to be written. Shared host memory then gets its pages at once,
 *  as huge pages where the kernel allows (Linux 6.1), which speeds up the filling and every reader.
 *  The contents stay. Other memory is left as it is. Thread-safe.
 *  @param ptr an address in a live block of a tracked pool
 *  @param size the bytes from there; only whole, aligned huge pages among them count
 *  @return success, with or without huge pages; INVALID_ARGUMENT if the block has no such range */
umf_result_t umfxWillFill(void* ptr, size_t size);

/** Unmaps every imported mapping that has no open block, and lets go of exporters that have none
 *  left. Mappings of freed regions go without this call. Thread-safe.
 *  @return success, or the first error from a provider's close */
umf_result_t umfxIPCTrim(void);

#ifdef __cplusplus
}
#endif

#endif
