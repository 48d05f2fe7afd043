/** @file
 *  Providers: sources of coarse memory, used directly or under a pool.
 *
 *  After checking its arguments, each call on a provider makes one call to the matching member of
 *  its table and returns that result; an absent member gives NOT_SUPPORTED. */
#ifndef UMF_MEMORY_PROVIDER_H
#define UMF_MEMORY_PROVIDER_H 1

#include <umf/memory_provider_ops.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Who can see a provider's memory. */
typedef enum umf_memory_visibility_t {
    UMF_MEM_MAP_PRIVATE = 1, /**< This process alone. */
    UMF_MEM_MAP_SHARED = 2   /**< Also the processes that open an IPC handle. */
} umf_memory_visibility_t;

/** Access rights, to be combined with `|`. */
typedef enum umf_mem_protection_flag_t {
    UMF_PROTECTION_NONE = 1,  /**< No access. */
    UMF_PROTECTION_READ = 2,  /**< Loads. */
    UMF_PROTECTION_WRITE = 4, /**< Stores. */
    UMF_PROTECTION_EXEC = 8,  /**< Instruction fetches. */
    UMF_PROTECTION_MAX = 9    /**< Marks the end of the list; not a right. */
} umf_mem_protection_flag_t;

/** A provider. */
typedef struct umf_memory_provider_t* umf_memory_provider_handle_t;

/** Creates a provider. Thread-safe.
 *  @param ops a built-in table or the client's own; copied
 *  @param params goes to the table's `initialize`; built-in providers require it and copy it
 *  @param provider receives the provider, which the caller destroys or hands to a pool
 *  @return success; INVALID_ARGUMENT for an incomplete table; NOT_SUPPORTED for an unknown table
 *  version; else the provider's own error */
umf_result_t umfMemoryProviderCreate(const umf_memory_provider_ops_t* ops, const void* params,
                                     umf_memory_provider_handle_t* provider);

/** Destroys a provider. No pool or other thread may still use it.
 *  @param provider may be NULL
 *  @return the result of its `finalize`; UNKNOWN if umfTearDown() has ended the library's state */
umf_result_t umfMemoryProviderDestroy(umf_memory_provider_handle_t provider);

/** Allocates memory that belongs to no pool. Thread-safe.
 *  @param provider any provider
 *  @param size in bytes
 *  @param alignment in bytes, or 0 for the provider's choice
 *  @param ptr receives the memory, to be given back with umfMemoryProviderFree()
 *  @return the provider's result */
umf_result_t umfMemoryProviderAlloc(umf_memory_provider_handle_t provider, size_t size,
                                    size_t alignment, void** ptr);

/** Frees an allocation. Thread-safe.
 *  @param provider the one that allocated it
 *  @param ptr its start; built-in providers accept NULL
 *  @param size its size
 *  @return the provider's result */
umf_result_t umfMemoryProviderFree(umf_memory_provider_handle_t provider, void* ptr, size_t size);

/** Details a MEMORY_PROVIDER_SPECIFIC result that the calling thread just got. Thread-safe.
 *  @param provider the one that failed; see umfGetLastFailedMemoryProvider()
 *  @param message receives text that the provider owns, valid until this thread next calls it
 *  @param code receives the provider's own code
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetLastNativeError(umf_memory_provider_handle_t provider,
                                                 const char** message, int32_t* code);

/** Gives the page size that suits an allocation best. Thread-safe.
 *  @param provider any provider
 *  @param size of the intended allocation
 *  @param page_size receives the answer
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetRecommendedPageSize(umf_memory_provider_handle_t provider,
                                                     size_t size, size_t* page_size);

/** Gives the unit in which memory can be purged or split. Thread-safe.
 *  @param provider any provider
 *  @param ptr an address in one of its allocations, or NULL for the smallest unit of any
 *  @param page_size receives the answer
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetMinPageSize(umf_memory_provider_handle_t provider, const void* ptr,
                                             size_t* page_size);

/** Gives the cache line size of the processor that uses this memory. Thread-safe.
 *  @param provider any provider; one with a table older than 1.2 answers 64
 *  @param size receives the answer
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetCacheLineSize(umf_memory_provider_handle_t provider, size_t* size);

/** Lets the system take a range's pages when it needs them. The range stays allocated, with
 *  unspecified contents. Thread-safe.
 *  @param provider the one that allocated it
 *  @param ptr page-aligned, not NULL
 *  @param size in bytes
 *  @return the provider's result */
umf_result_t umfMemoryProviderPurgeLazy(umf_memory_provider_handle_t provider, void* ptr,
                                        size_t size);

/** Discards a range's contents now. The range stays allocated, and with a built-in provider it
 *  then reads as zeros. Thread-safe.
 *  @param provider the one that allocated it
 *  @param ptr page-aligned, not NULL
 *  @param size in bytes
 *  @return the provider's result */
umf_result_t umfMemoryProviderPurgeForce(umf_memory_provider_handle_t provider, void* ptr,
                                         size_t size);

/** Gives the size of the blobs that umfMemoryProviderGetIPCHandle() fills. Thread-safe.
 *  @param provider any provider
 *  @param size receives the answer
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetIPCHandleSize(umf_memory_provider_handle_t provider, size_t* size);

/** Describes an allocation for another process. Unlike a handle from umfGetIPCHandle(), a blob does
 *  not keep the memory alive or notice that it was freed. Thread-safe.
 *  @param provider the one that allocated it
 *  @param ptr its start
 *  @param size its size, not 0
 *  @param blob the caller's buffer, of the size that umfMemoryProviderGetIPCHandleSize() gives
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetIPCHandle(umf_memory_provider_handle_t provider, const void* ptr,
                                           size_t size, void* blob);

/** Releases what the provider keeps for a blob. The buffer stays the caller's. Thread-safe.
 *  @param provider the one that filled it
 *  @param blob from umfMemoryProviderGetIPCHandle()
 *  @return the provider's result */
umf_result_t umfMemoryProviderPutIPCHandle(umf_memory_provider_handle_t provider, void* blob);

/** Maps the allocation that a blob describes. Thread-safe.
 *  @param provider one of the same kind as the blob's maker
 *  @param blob as filled in this process or another
 *  @param ptr receives the mapping, to be closed with umfMemoryProviderCloseIPCHandle()
 *  @return the provider's result */
umf_result_t umfMemoryProviderOpenIPCHandle(umf_memory_provider_handle_t provider, void* blob,
                                            void** ptr);

/** Unmaps what umfMemoryProviderOpenIPCHandle() mapped. Thread-safe.
 *  @param provider the one that opened it
 *  @param ptr the mapping's start
 *  @param size the exported allocation's size, not 0
 *  @return the provider's result */
umf_result_t umfMemoryProviderCloseIPCHandle(umf_memory_provider_handle_t provider, void* ptr,
                                             size_t size);

/** Gives a provider's name. Thread-safe.
 *  @param provider any provider
 *  @param name receives text that the provider owns
 *  @return the provider's result */
umf_result_t umfMemoryProviderGetName(umf_memory_provider_handle_t provider, const char** name);

/** Tells which provider last returned an error to the calling thread. Later successes don't change
 *  the answer. Thread-safe.
 *  @param provider receives it, not owned, or NULL if none has failed. After a failure inside a
 *  pool, it may be the handle that the pool's `initialize` got, which forwards to the real one
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfGetLastFailedMemoryProvider(umf_memory_provider_handle_t* provider);

/** Cuts an allocation into two that are freed separately. Thread-safe.
 *  @param provider the one that allocated it
 *  @param ptr its start
 *  @param total_size its size
 *  @param first_size the size of the lower piece: above 0 and below `total_size`
 *  @return INVALID_ARGUMENT for sizes out of that range; else the provider's result */
umf_result_t umfMemoryProviderAllocationSplit(umf_memory_provider_handle_t provider, void* ptr,
                                              size_t total_size, size_t first_size);

/** Joins two adjacent allocations into one. Thread-safe.
 *  @param provider the one that allocated both
 *  @param low the start of the lower one
 *  @param high the start of the upper one: above `low` and less than `total_size` from it
 *  @param total_size the sum of their sizes
 *  @return INVALID_ARGUMENT for addresses out of that range; else the provider's result */
umf_result_t umfMemoryProviderAllocationMerge(umf_memory_provider_handle_t provider, void* low,
                                              void* high, size_t total_size);

#ifdef __cplusplus
}
#endif

#endif
