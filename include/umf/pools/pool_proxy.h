/** @file
 *  The proxy pool: every block is one provider allocation.
 *
 *  It adds tracking and IPC to a provider, caches nothing and never touches the memory. It has
 *  no settings, and no calloc, realloc, usable size or trim. */
#ifndef UMF_PROXY_MEMORY_POOL_H
#define UMF_PROXY_MEMORY_POOL_H 1

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Gives the table for umfPoolCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_pool_ops_t* umfProxyPoolOps(void);

#ifdef __cplusplus
}
#endif

#endif
