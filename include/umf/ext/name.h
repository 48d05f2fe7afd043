/** @file
 *  Blocks that processes find by name. A name is any text of 1 to 200 bytes, and belongs to one
 *  user. It lives while any process has it open, and nothing is left of it afterwards. */
#ifndef UMFX_NAME_H
#define UMFX_NAME_H

#include <umf/ext/error.h>
#include <umf/ext/ipc.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes that a description has. */
#define UMFX_NAME_MAX_DESCRIPTION 4096

/** An open name. The library owns it until umfxNameClose(); don't copy or change it. */
typedef struct umfx_named_block_t {
    void* ptr;               /**< The block; NULL while the caller is yet to create it. */
    size_t size;             /**< As published. */
    const char* description; /**< As published, with a zero byte after it. */
    size_t description_size; /**< Without that byte. */
} umfx_named_block_t;

/** Flags for umfxNameOpen(). */
typedef enum umfx_name_flag_t {
    UMFX_NAME_DEFAULT = 0,  /**< Wait for the name, and map host memory for reading alone. */
    UMFX_NAME_WRITABLE = 1, /**< Map with the publisher's protection. */
    /** Where the name has no block, exactly one caller gets a result whose `ptr` is NULL. It fills
     * a block and calls umfxNameComplete(), while the others wait. If it closes the name instead,
     * or dies, another takes over. */
    UMFX_NAME_CREATE = 2
} umfx_name_flag_t;

/** Publishes a block that is ready. The caller may free it at once. Thread-safe.
 *  @param name the name
 *  @param ptr any address in a live block of shareable memory, or in a block that is open
 *  @param size the bytes from there that others are to see
 *  @param description any bytes, which are copied; may be NULL if there are none
 *  @param description_size their number
 *  @param named receives the open name, read-only
 *  @return success; INVALID_ARGUMENT if the name is in use, or for bad arguments; else as
 *  umfGetIPCHandle() */
umf_result_t umfxNamePublish(const char* name, const void* ptr, size_t size,
                             const void* description, size_t description_size,
                             umfx_named_block_t** named);

/** Opens a name. The block stays intact until umfxNameClose(), in forked children too. Thread-safe.
 *  @param name the name
 *  @param opener NULL for host memory of a built-in provider; else a pool over the publisher's kind
 *  of provider, which must outlive the result
 *  @param flags a set of ::umfx_name_flag_t
 *  @param timeout_ms how long to wait for a block; see ::UMFX_FOREVER
 *  @param named receives the open name
 *  @return success; ::UMFX_RESULT_TIMED_OUT; ::UMFX_RESULT_NEEDS_OPENER; NOT_SUPPORTED under
 *  `UMF_IPC_SOCKET=0`; else as umfOpenIPCHandle() */
umf_result_t umfxNameOpen(const char* name, umf_memory_pool_handle_t opener, uint32_t flags,
                          int64_t timeout_ms, umfx_named_block_t** named);

/** Publishes the block of a name that the caller is to create, and fills in `named`. The caller may
 *  free the block at once. After a failure it is still the creator.
 *  @param named from umfxNameOpen(), with a NULL `ptr`; one thread at a time may use it
 *  @param ptr as for umfxNamePublish()
 *  @param size likewise
 *  @param description likewise
 *  @param description_size likewise
 *  @return as umfxNamePublish() */
umf_result_t umfxNameComplete(umfx_named_block_t* named, const void* ptr, size_t size,
                              const void* description, size_t description_size);

/** Closes a name and its block.
 *  @param named released whatever the result
 *  @return success; INVALID_ARGUMENT for NULL, or if the opener was destroyed first */
umf_result_t umfxNameClose(umfx_named_block_t* named);

#ifdef __cplusplus
}
#endif

#endif
