/** @file
 *  The table of functions that makes a memory provider. */
#ifndef UMF_MEMORY_PROVIDER_OPS_H
#define UMF_MEMORY_PROVIDER_OPS_H 1

#include <stdarg.h>
#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The value for umf_memory_provider_ops_t::version in a table built with this header. */
#define UMF_PROVIDER_OPS_VERSION_CURRENT UMF_MAKE_VERSION(1, 2)

/** A source of coarse memory. `provider` is always the state that `initialize` stored, which may
 *  be NULL. Members other than `initialize` and `finalize` are called from many threads at once.
 *
 *  Members named `ext_` may be NULL, but each of these sets is given whole or not at all: split
 *  and merge; the five for IPC; the two for properties. All other members are required. */
typedef struct umf_memory_provider_ops_t {
    /** ::UMF_PROVIDER_OPS_VERSION_CURRENT. The shorter tables of 1.0 and 1.1 are accepted too. */
    uint32_t version;
    /** Makes the state from the `params` given to umfMemoryProviderCreate(). */
    umf_result_t (*initialize)(const void* params, void** provider);
    /** Destroys the state; runs once for each successful `initialize`. */
    umf_result_t (*finalize)(void* provider);
    /** Allocates `size` bytes. An `alignment` of 0 leaves the choice to the provider. */
    umf_result_t (*alloc)(void* provider, size_t size, size_t alignment, void** ptr);
    /** Frees an allocation, or a piece that split or merge made. */
    umf_result_t (*free)(void* provider, void* ptr, size_t size);
    /** Details the calling thread's latest MEMORY_PROVIDER_SPECIFIC result. */
    umf_result_t (*get_last_native_error)(void* provider, const char** message, int32_t* code);
    /** Gives the best page size for an allocation of `size` bytes. */
    umf_result_t (*get_recommended_page_size)(void* provider, size_t size, size_t* page_size);
    /** Gives the page size at `ptr`, or for NULL the smallest that the provider uses. */
    umf_result_t (*get_min_page_size)(void* provider, const void* ptr, size_t* page_size);
    /** Gives a name that lasts as long as the state; for a NULL state, the default name. */
    umf_result_t (*get_name)(void* provider, const char** name);
    /** Lets the system take a range's pages whenever it needs them. */
    umf_result_t (*ext_purge_lazy)(void* provider, void* ptr, size_t size);
    /** Discards a range's contents now. */
    umf_result_t (*ext_purge_force)(void* provider, void* ptr, size_t size);
    /** Makes one allocation of two adjacent ones. */
    umf_result_t (*ext_allocation_merge)(void* provider, void* low, void* high, size_t total_size);
    /** Makes two allocations of one. */
    umf_result_t (*ext_allocation_split)(void* provider, void* ptr, size_t total_size,
                                         size_t first_size);
    /** Gives the size of this provider's IPC blobs. */
    umf_result_t (*ext_get_ipc_handle_size)(void* provider, size_t* size);
    /** Fills `blob` with flat bytes from which another process can map an allocation. */
    umf_result_t (*ext_get_ipc_handle)(void* provider, const void* ptr, size_t size, void* blob);
    /** Releases whatever `ext_get_ipc_handle` took for `blob`. */
    umf_result_t (*ext_put_ipc_handle)(void* provider, void* blob);
    /** Maps the allocation that `blob` describes. */
    umf_result_t (*ext_open_ipc_handle)(void* provider, void* blob, void** ptr);
    /** Undoes `ext_open_ipc_handle`. */
    umf_result_t (*ext_close_ipc_handle)(void* provider, void* ptr, size_t size);
    /** Answers a control query, or returns INVALID_CTL_PATH. `path` is the part after the one that
     *  selects this provider, and `args` holds the values for any `{}` in it. Creation ends by
     *  running the path `post_initialize`, after the defaults have been written. */
    umf_result_t (*ext_ctl)(void* provider, umf_ctl_query_source_t source, const char* path,
                            void* arg, size_t size, umf_ctl_query_type_t type, va_list args);
    /** Writes one property of the allocation that starts at `ptr`. */
    umf_result_t (*ext_get_allocation_properties)(void* provider, const void* ptr,
                                                  umf_memory_property_id_t id, void* value);
    /** Gives the size of a property's value. */
    umf_result_t (*ext_get_allocation_properties_size)(void* provider, umf_memory_property_id_t id,
                                                       size_t* size);
    /** Gives the cache line size of whatever uses this memory. */
    umf_result_t (*get_cache_line_size)(void* provider, size_t* size);
} umf_memory_provider_ops_t;

#ifdef __cplusplus
}
#endif

#endif
