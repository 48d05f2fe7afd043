/** @file
 *  Providers in a few lines: wrap another one, and state what the memory is like. */
#ifndef UMFX_PROVIDER_H
#define UMFX_PROVIDER_H

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Makes a provider that differs from another only in the members that are given. Every NULL
 *  member passes through to the inner provider, and so do unknown control paths, its traits, and
 *  the offsets of a file or DAX device. The wrapper has a budget and statistics of its own.
 *
 *  A member that is given gets `context` as its state, and may call the inner provider. If there is
 *  an `initialize`, it gets `context` as its params and makes the state instead. Pools split and
 *  merge allocations, so `free` may be given a part of what `alloc` gave, or several. A wrapper
 * that moves or pads blocks should give split and merge members that answer NOT_SUPPORTED, and one
 * that writes to new memory should state that it is not `zeroed`. Thread-safe.
 *  @param inner any provider; if it is destroyed first, it lasts until the wrapper is
 *  @param overrides copied; its `version` may be left 0
 *  @param context the state of the given members
 *  @param provider receives the wrapper, for umfMemoryProviderDestroy()
 *  @return success; INVALID_ARGUMENT for NULL, or if the two together have only a part of a set of
 *  members; or what `initialize` gives */
umf_result_t umfxMemoryProviderWrap(umf_memory_provider_handle_t inner,
                                    const umf_memory_provider_ops_t* overrides, void* context,
                                    umf_memory_provider_handle_t* provider);

/** The answer to a question about memory. */
typedef enum umfx_trait_t {
    UMFX_TRAIT_UNKNOWN = 0, /**< The library asks the system, or assumes what is safe. */
    UMFX_TRAIT_YES = 1,     /**< It holds for all of the provider's memory. */
    UMFX_TRAIT_NO = 2       /**< It holds for none. */
} umfx_trait_t;

/** What a provider states about its memory. All zeros state nothing. */
typedef struct umfx_provider_traits_t {
    /** A fork does not copy it. A child's pools then leave it to the parent. */
    umfx_trait_t shared;
    /** The host may read and write it. If not, calloc and realloc need `fill` and `copy`. */
    umfx_trait_t host_accessible;
    /** A new allocation reads as zeros, and so does a purged page, so calloc can leave them. */
    umfx_trait_t zeroed;
    /** Sets bytes to a value, and returns when that is done. May be NULL. */
    umf_result_t (*fill)(void* context, void* ptr, int value, size_t size);
    /** Copies bytes that don't overlap, and returns when that is done. Between tiers, one side is
     *  another provider's memory. May be NULL. */
    umf_result_t (*copy)(void* context, void* to, const void* from, size_t size);
    /** Passed to `fill` and `copy`, which are called from many threads at once. */
    void* context;
    /** Zeros; room for later versions. */
    size_t unused[4];
} umfx_provider_traits_t;

/** States what a client's provider knows of its memory. What is UNKNOWN or NULL stays as it was,
 *  which for a wrapper is what the inner provider states. Call it before the provider is used.
 *  @param provider a client's provider or a wrapper, with no pool yet
 *  @param traits copied
 *  @return success; INVALID_ARGUMENT for NULL, an answer that is none of the three, a built-in
 *  provider, or one that has a pool */
umf_result_t umfxMemoryProviderSetTraits(umf_memory_provider_handle_t provider,
                                         const umfx_provider_traits_t* traits);

/** Tells what any provider states. `fill`, `copy` and `context` are set only if a client gave them.
 *  Thread-safe.
 *  @param provider any provider
 *  @param traits receives them
 *  @return success; INVALID_ARGUMENT for NULL */
umf_result_t umfxMemoryProviderGetTraits(umf_memory_provider_handle_t provider,
                                         umfx_provider_traits_t* traits);

#ifdef __cplusplus
}
#endif

#endif
