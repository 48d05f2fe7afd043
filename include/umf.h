/** @file
 *  The library's life cycle and version, along with providers and pools. */
#ifndef UMF_UNIFIED_MEMORY_FRAMEWORK_H
#define UMF_UNIFIED_MEMORY_FRAMEWORK_H 1

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Adds a reference to the library's global state, and makes that state afresh if there was none.
 *  Loading the library already holds one, so most programs never call this. Thread-safe.
 *  @return success */
umf_result_t umfInit(void);

/** Drops a reference to the global state, if any is left. With the last one, tracking, control
 *  defaults and the names of budgets go, and surviving pools and providers can no longer be used.
 *  Thread-safe, provided that no other thread is using what goes.
 *  @return success */
umf_result_t umfTearDown(void);

/** Gives the API version of the library that is loaded. Thread-safe.
 *  @return ::UMF_VERSION_CURRENT as the library was built */
int umfGetCurrentVersion(void);

#ifdef __cplusplus
}
#endif

#endif
