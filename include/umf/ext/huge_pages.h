/** @file
 *  Huge pages for the OS provider. They speed up scattered access to large amounts of memory. */
#ifndef UMFX_HUGE_PAGES_H
#define UMFX_HUGE_PAGES_H

#include <umf/providers/provider_os_memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where huge pages come from. */
typedef enum umfx_huge_pages_t {
    /** None are asked for. A system that is set to use them everywhere still does. */
    UMFX_HUGE_PAGES_DEFAULT = 0,
    /** The system uses them where it can, in allocations of at least their size, and ordinary
     *  pages elsewhere. */
    UMFX_HUGE_PAGES_TRANSPARENT = 1,
    /** Every allocation is whole pages from the reserve that the administrator has set aside, and
     *  fails when that runs out. Not for named shared memory. */
    UMFX_HUGE_PAGES_EXPLICIT = 2
} umfx_huge_pages_t;

/** Sets whether an OS provider asks for huge pages. Creation gives NOT_SUPPORTED on a system that
 *  has none of that kind.
 *  @param params the settings to change
 *  @param mode checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfxOsMemoryProviderParamsSetHugePages(umf_os_memory_provider_params_handle_t params,
                                                    umfx_huge_pages_t mode);

/** Gives the size of the pages that a mode asks for. Thread-safe.
 *  @param mode ::UMFX_HUGE_PAGES_DEFAULT stands for ordinary pages
 *  @param size receives the number of bytes
 *  @return success; NOT_SUPPORTED on a system that has no such pages; INVALID_ARGUMENT */
umf_result_t umfxGetHugePageSize(umfx_huge_pages_t mode, size_t* size);

#ifdef __cplusplus
}
#endif

#endif
