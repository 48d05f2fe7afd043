/* Makes a heap on each NUMA node in turn, and then one that is interleaved over all of them. */
#include "common.h"

#include <umf/experimental/memspace.h>

static umf_memory_pool_handle_t create_pool_on(unsigned node) {
    umf_memspace_handle_t memspace;
    check(umfMemspaceCreateFromNumaArray(&node, 1, &memspace));
    umf_memory_pool_handle_t pool;
    check(umfPoolCreateFromMemspace(memspace, NULL, &pool));
    check(umfMemspaceDestroy(memspace));
    return pool;
}

int main(void) {
    umf_const_memspace_handle_t all = umfMemspaceHostAllGet();
    if (all == NULL) {
        return skip(umfxLastErrorText());
    }
    for (unsigned i = 0; i < umfMemspaceMemtargetNum(all); ++i) {
        unsigned node;
        size_t capacity;
        check(umfMemtargetGetId(umfMemspaceMemtargetGet(all, i), &node));
        check(umfMemtargetGetCapacity(umfMemspaceMemtargetGet(all, i), &capacity));
        umf_memory_pool_handle_t pool = create_pool_on(node);
        if (umfPoolMalloc(pool, 1) == NULL) {
            /* Containers often forbid placement. */
            const int status = skip(umfxLastErrorText());
            check(umfPoolDestroy(pool));
            return status;
        }
        use_block(pool, 1 << 20);
        printf("used 1 MiB on node %u, which has %u MiB\n", node, (unsigned)(capacity >> 20));
        check(umfPoolDestroy(pool));
    }

    umf_mempolicy_handle_t interleave;
    check(umfMempolicyCreate(UMF_MEMPOLICY_INTERLEAVE, &interleave));
    umf_memory_pool_handle_t pool;
    check(umfPoolCreateFromMemspace(all, interleave, &pool));
    check(umfMempolicyDestroy(interleave));
    use_block(pool, 1 << 20);
    printf("used 1 MiB spread over all nodes\n");
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
