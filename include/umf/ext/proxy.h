/** @file
 *  What a replacement for malloc needs. The proxy library is built on these calls. */
#ifndef UMFX_PROXY_H
#define UMFX_PROXY_H

#include <umf/memory_pool.h>
#include <umf/providers/provider_os_memory.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Makes a shared OS provider fit to hold a program's heap. The default is false.
 *
 *  A child made by fork() then gets a shared object of its own, with the same contents at the same
 *  addresses, and goes on using the provider and its pools. The copy is made just before the fork.
 *  The provider also survives the program closing or replacing its descriptor, though memory
 *  allocated before that can no longer be exported. Where the system refuses shared memory, as a
 *  system-call filter may, it gives private pages, and exporting those fails with the reason.
 *
 *  Creation gives NOT_SUPPORTED on Windows, and together with secret memory, huge pages, a NUMA
 *  mode, or a name that is not late. A private provider ignores the setting.
 *  @param params the settings to change
 *  @param enable whether a child gets a copy
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfxOsMemoryProviderParamsSetCopyOnFork(umf_os_memory_provider_params_handle_t params,
                                                     bool enable);

/** Makes the shared-memory name late: it appears at the first export, followed by the id of the
 *  exporting process, and goes at destroy or exit(). So a process that exports nothing leaves
 *  nothing, however it ends. Creation, the first export and exit() also remove the names with this
 *  prefix that dead processes have left. Creation gives NOT_SUPPORTED without
 *  umfxOsMemoryProviderParamsSetCopyOnFork().
 *  @param params the settings to change; a later umfOsMemoryProviderParamsSetShmName() undoes this
 *  @param prefix neither NULL nor empty, at most 243 characters, and with no `/`; copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfxOsMemoryProviderParamsSetLateShmName(umf_os_memory_provider_params_handle_t params,
                                                      const char* prefix);

/** Tells whether an address is in a region of this pool, even one that another pool's region is
 *  nested in. It sets no error text. Thread-safe.
 *  @param pool a tracked pool; NULL contains nothing
 *  @param ptr any address
 *  @return whether it is */
bool umfxPoolContains(umf_memory_pool_handle_t pool, const void* ptr);

/** Frees an address that the pool contains, and passes any other but NULL to `otherwise`. A bad
 *  free is logged and changes nothing. It leaves `errno` as it was. Thread-safe.
 *  @param pool a tracked pool; NULL contains nothing
 *  @param ptr any address
 *  @param otherwise another allocator's free; NULL to leave such addresses alone */
void umfxPoolFreeOr(umf_memory_pool_handle_t pool, void* ptr, void (*otherwise)(void*));

/** Lends a pool's fast path to the proxy library, which is built with this one and inlines it. Its
 *  layout is private and changes between releases, so other code has no use for this call.
 *  @param pool a pool that is never destroyed
 *  @param version of the layout that the caller was built with
 *  @param path receives it
 *  @return success; INVALID_ARGUMENT for NULL; NOT_SUPPORTED for another version, or a pool with no
 *  thread caches */
umf_result_t umfxPoolGetFastPath(umf_memory_pool_handle_t pool, unsigned version, void* path);

/** Lends the heap profiler's count to the proxy library, which takes a block from the fast path
 *  only if its size is less, and then subtracts it. Other code has no use for this call.
 *  @return the calling thread's count, which lasts as long as its caches; NULL if the profiler is
 *  off */
size_t* umfxThreadBytesUntilSample(void);

/** Tells whether the calling thread holds one of the library's locks. The C library may call malloc
 *  at such a moment, and serving that from a pool could deadlock. Needs no initialisation.
 *  @return whether it does */
bool umfxThreadHoldsLock(void);

#ifdef __cplusplus
}
#endif

#endif
