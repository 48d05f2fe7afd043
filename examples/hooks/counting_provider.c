/* A provider that counts the allocations of another, in one function. */
#include "../providers/common.h"

#include <umf/ext/provider.h>

typedef struct {
    umf_memory_provider_handle_t inner;
    size_t calls; /* Make it atomic if threads share the pool. */
} counter_t;

static umf_result_t count_alloc(void* context, size_t size, size_t alignment, void** ptr) {
    counter_t* counter = context;
    ++counter->calls;
    return umfMemoryProviderAlloc(counter->inner, size, alignment, ptr);
}

int main(void) {
    counter_t counter = {create_os_provider(), 0};
    const umf_memory_provider_ops_t overrides = {.alloc = count_alloc};
    umf_memory_provider_handle_t counting;
    check(umfxMemoryProviderWrap(counter.inner, &overrides, &counter, &counting));

    umf_memory_pool_handle_t pool = create_heap(counting);
    size_t blocks = 0;
    while (blocks < 10000 && umfPoolMalloc(pool, 1000)) {
        ++blocks;
    }
    printf("%zu blocks took %zu calls to the provider\n", blocks, counter.calls);
    check(umfPoolDestroy(pool));
    check(umfMemoryProviderDestroy(counter.inner));
    return blocks == 10000 && counter.calls != 0 ? 0 : 1;
}
