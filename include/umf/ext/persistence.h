/** @file
 *  Blocks in files and on DAX devices that a later process finds again, and scratch files that none
 *  does. The library keeps nothing of its own in a file: the program records offsets and sizes, and
 *  claims them after a restart.
 *
 *  The calls that take a pool need a built-in one over a shared file provider or a devdax provider,
 *  or a tiered pool with one such tier. For others they give NOT_SUPPORTED. All are thread-safe. */
#ifndef UMFX_PERSISTENCE_H
#define UMFX_PERSISTENCE_H

#include <umf/memory_pool.h>
#include <umf/providers/provider_os_memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Tells where in the file or device an address lies.
 *  @param pool the pool
 *  @param ptr any address in a live block of it
 *  @param offset receives the offset
 *  @return success; INVALID_ARGUMENT for NULL or another address; NOT_SUPPORTED */
umf_result_t umfxPoolOffsetOf(umf_memory_pool_handle_t pool, const void* ptr, uint64_t* offset);

/** The reverse of umfxPoolOffsetOf(). Addresses differ from run to run.
 *  @param pool the pool
 *  @param offset of any byte in a live block of it, so one of an earlier run must be claimed first
 *  @param ptr receives the address
 *  @return success; INVALID_ARGUMENT for NULL or another offset; NOT_SUPPORTED */
umf_result_t umfxPoolAddressOf(umf_memory_pool_handle_t pool, uint64_t offset, void** ptr);

/** Makes bytes of the file or device a live block, with the contents that they have. It can then be
 *  freed, reallocated and exported like any other. The bytes may be an earlier run's, whatever pool
 *  and release gave them, or room that is still unused, which in a new file reads as zeros.
 *
 *  Claim before allocating, and after creating all of the provider's pools. A device, unlike a
 * file, has no room known to be unused, so from the first claim until umfxPoolReleaseUnclaimed() it
 *  gives no new memory.
 *  @param pool the pool
 *  @param offset where the block starts
 *  @param size its size, which becomes its usable size; not 0
 *  @param ptr receives its address
 *  @return success; INVALID_ARGUMENT for NULL, for bytes beyond the end, and for bytes that a claim
 *  or an allocation of this provider has already; OUT_OF_RESOURCES if another provider may be using
 *  them; OUT_OF_HOST_MEMORY if a budget or the disk is full; NOT_SUPPORTED */
umf_result_t umfxPoolClaim(umf_memory_pool_handle_t pool, uint64_t offset, size_t size, void** ptr);

/** Frees all that the file or device held before and that no pool of this provider has claimed.
 *  **Those bytes are lost**, whoever wrote them.
 *  @param pool any pool of the provider
 *  @return success; INVALID_ARGUMENT for NULL; OUT_OF_RESOURCES, with nothing freed, while another
 *  provider in any process uses the file or device; NOT_SUPPORTED */
umf_result_t umfxPoolReleaseUnclaimed(umf_memory_pool_handle_t pool);

/** Returns when what was written to a range will survive a power failure: by `msync` for a file,
 * and by flushing the processor's caches for persistent memory.
 *  @param pool the pool
 *  @param ptr any address in a block of it
 *  @param size the bytes from there on; may be 0
 *  @return success; INVALID_ARGUMENT for NULL, or a range that is not the pool's; UNKNOWN if the
 *  system could not write it; NOT_SUPPORTED */
umf_result_t umfxPoolPersist(umf_memory_pool_handle_t pool, const void* ptr, size_t size);

/** Makes a provider for spilling: its memory is a file with no name, whose pages the kernel can
 * write out and drop. Nothing is left of it after destroy or a crash. Storage is reserved at
 * allocation and given back at free. It is a shared OS provider named "SCRATCH", and its blocks can
 * be exported.
 *  @param folder where the file takes its storage; on tmpfs that is memory again
 *  @param provider receives it, for umfMemoryProviderDestroy()
 *  @return success; INVALID_ARGUMENT for NULL, or a folder where no file can be made; NOT_SUPPORTED
 *  on Windows */
umf_result_t umfxScratchProviderCreate(const char* folder, umf_memory_provider_handle_t* provider);

/** Makes an OS provider such a scratch provider, to combine that with a name or a copy on fork. It
 * is then shared, whatever its visibility. Creation gives NOT_SUPPORTED together with a
 * shared-memory name, a NUMA mode or huge pages.
 *  @param params the settings to change
 *  @param folder copied; NULL for none, which is the default
 *  @return success; INVALID_ARGUMENT for NULL params, or a path that is empty or too long */
umf_result_t
umfxOsMemoryProviderParamsSetScratchFolder(umf_os_memory_provider_params_handle_t params,
                                           const char* folder);

#ifdef __cplusplus
}
#endif

#endif
