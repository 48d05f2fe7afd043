/* Frees a buffer that a job still uses. The pool takes it back once the job has ended. */
#include "../providers/common.h"

#include <umf/ext/deferred.h>

#include <stdatomic.h>

static umfx_fence_status_t query_job(void* has_ended) {
    return atomic_load((atomic_int*)has_ended) ? UMFX_FENCE_COMPLETE : UMFX_FENCE_PENDING;
}

int main(void) {
    umf_memory_pool_handle_t pool = create_heap(create_os_provider());
    atomic_int has_ended = 0;
    void* buffer = umfPoolMalloc(pool, 4096);
    require(buffer != NULL, umfxLastErrorText());
    const umfx_fence_t fence = {.context = &has_ended, .query = query_job};
    check(umfxPoolFreeWhen(pool, buffer, &fence));

    size_t during = 0;
    size_t after = 0;
    check(umfxPoolCollect(pool, &during));
    atomic_store(&has_ended, 1);
    check(umfxPoolCollect(pool, &after));
    printf("blocks waiting: %u during the job, %u after it\n", (unsigned)during, (unsigned)after);

    check(umfPoolDestroy(pool));
    return during == 1 && after == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
