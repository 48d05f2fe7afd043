/* What the examples that run as one process share. */
#ifndef EXAMPLE_PROVIDERS_COMMON_H
#define EXAMPLE_PROVIDERS_COMMON_H

#include "../ipc/common.h"

#include <umf/pools/pool_scalable.h>

/* The exit status of an example that this machine can't run. */
enum { SKIPPED = 77 };

static inline int skip(const char* reason) {
    fprintf(stderr, "skipped: %s\n", reason);
    return SKIPPED;
}

static inline umf_memory_provider_handle_t create_os_provider(void) {
    umf_os_memory_provider_params_handle_t params;
    check(umfOsMemoryProviderParamsCreate(&params));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    return provider;
}

/* The pool takes the provider over. */
static inline umf_memory_pool_handle_t create_heap(umf_memory_provider_handle_t provider) {
    umf_memory_pool_handle_t pool;
    check(umfPoolCreate(umfScalablePoolOps(), provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &pool));
    return pool;
}

/* Allocates a block, writes all of it, reads it back, and frees it. */
static inline void use_block(umf_memory_pool_handle_t pool, size_t size) {
    uint64_t* block = umfPoolMalloc(pool, size);
    require(block != NULL, umfxLastErrorText());
    write_pattern(block, size, PRODUCER_MARK);
    verify_pattern(block, size, PRODUCER_MARK);
    check(umfPoolFree(pool, block));
}

#endif
