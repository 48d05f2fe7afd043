/** @file
 *  The short way in for a consumer of shared host memory. */
#ifndef UMFX_IPC_H
#define UMFX_IPC_H

#include <umf/ipc.h>

#ifdef __cplusplus
extern "C" {
#endif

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

/** Unmaps every imported mapping that has no open block, and lets go of exporters that have none
 *  left. Mappings of freed regions go without this call. Thread-safe.
 *  @return success, or the first error from a provider's close */
umf_result_t umfxIPCTrim(void);

#ifdef __cplusplus
}
#endif

#endif
