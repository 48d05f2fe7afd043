/** @file
 *  The table of functions that makes a memory pool. */
#ifndef UMF_MEMORY_POOL_OPS_H
#define UMF_MEMORY_POOL_OPS_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The value for umf_memory_pool_ops_t::version in a table built with this header. */
#define UMF_POOL_OPS_VERSION_CURRENT UMF_MAKE_VERSION(1, 1)

/** An allocator over a provider. `pool` is always the state that `initialize` stored, which may be
 *  NULL. Members other than `initialize` and `finalize` are called from many threads at once, with
 *  the client's arguments unchanged. Members named `ext_` may be NULL. */
typedef struct umf_memory_pool_ops_t {
    /** ::UMF_POOL_OPS_VERSION_CURRENT. The shorter table of 1.0 is accepted too. */
    uint32_t version;
    /** Makes the state. Memory taken through `provider` is tracked as this pool's, so keep and use
     *  this handle, not the one given to umfPoolCreate(). */
    umf_result_t (*initialize)(umf_memory_provider_handle_t provider, const void* params,
                               void** pool);
    /** Destroys the state. */
    umf_result_t (*finalize)(void* pool);
    /** Serves umfPoolMalloc(). */
    void* (*malloc)(void* pool, size_t size);
    /** Serves umfPoolCalloc(). */
    void* (*calloc)(void* pool, size_t count, size_t size);
    /** Serves umfPoolRealloc(). */
    void* (*realloc)(void* pool, void* ptr, size_t size);
    /** Serves umfPoolAlignedMalloc(). */
    void* (*aligned_malloc)(void* pool, size_t size, size_t alignment);
    /** Serves umfPoolMallocUsableSize(). */
    umf_result_t (*malloc_usable_size)(void* pool, const void* ptr, size_t* size);
    /** Serves umfPoolFree() and umfFree(). */
    umf_result_t (*free)(void* pool, void* ptr);
    /** Tells why the calling thread's latest allocation returned NULL. */
    umf_result_t (*get_last_allocation_error)(void* pool);
    /** Gives a name that lasts as long as the state; for a NULL state, the default name. */
    umf_result_t (*get_name)(void* pool, const char** name);
    /** Answers a control query, as umf_memory_provider_ops_t::ext_ctl does. */
    umf_result_t (*ext_ctl)(void* pool, umf_ctl_query_source_t source, const char* path, void* arg,
                            size_t size, umf_ctl_query_type_t type, va_list args);
    /** Serves umfPoolTrimMemory(). */
    umf_result_t (*ext_trim_memory)(void* pool, size_t bytes_to_keep);
} umf_memory_pool_ops_t;

#ifdef __cplusplus
}
#endif

#endif
