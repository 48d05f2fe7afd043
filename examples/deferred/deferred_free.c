/* Frees a buffer that a job still uses. The pool takes it back once the job has ended. */
#include <umf/ext/deferred.h>
#include <umf/ext/error.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_os_memory.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        fprintf(stderr, "%s: %s\n", umfxResultString(result), umfxLastErrorText());
        exit(EXIT_FAILURE);
    }
}

static umfx_fence_status_t query_job(void* has_ended) {
    return atomic_load((atomic_int*)has_ended) ? UMFX_FENCE_COMPLETE : UMFX_FENCE_PENDING;
}

int main(void) {
    umf_os_memory_provider_params_handle_t params = NULL;
    umf_memory_provider_handle_t provider = NULL;
    umf_memory_pool_handle_t pool = NULL;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    check(umfPoolCreate(umfDisjointPoolOps(), provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &pool));

    atomic_int has_ended = 0;
    void* buffer = umfPoolMalloc(pool, 4096);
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
