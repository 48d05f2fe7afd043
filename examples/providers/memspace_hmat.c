/* Makes one heap in the memory with the highest bandwidth and one in that with the lowest latency,
 * by the figures that the firmware publishes (HMAT). */
#include "common.h"

#include <umf/experimental/memspace.h>
#include <umf/ext/topology.h>

static void use(umf_const_memspace_handle_t memspace, umfx_memtarget_attribute_t attribute,
                const char* unit) {
    for (unsigned i = 0; i < umfMemspaceMemtargetNum(memspace); ++i) {
        umf_const_memtarget_handle_t target = umfMemspaceMemtargetGet(memspace, i);
        unsigned node;
        uint64_t figure;
        check(umfMemtargetGetId(target, &node));
        if (umfxMemtargetGetAttribute(target, attribute, &figure) == UMF_RESULT_SUCCESS) {
            printf("node %u: %u %s\n", node, (unsigned)figure, unit);
        }
    }
    umf_memory_pool_handle_t pool;
    check(umfPoolCreateFromMemspace(memspace, NULL, &pool));
    use_block(pool, 1 << 20);
    check(umfPoolDestroy(pool));
}

int main(void) {
    umf_const_memspace_handle_t widest = umfMemspaceHighestBandwidthGet();
    umf_const_memspace_handle_t nearest = umfMemspaceLowestLatencyGet();
    if (widest == NULL || nearest == NULL) {
        return skip(umfxLastErrorText());
    }
    use(widest, UMFX_MEMTARGET_BANDWIDTH, "MiB/s");
    use(nearest, UMFX_MEMTARGET_LATENCY, "ns");
    return EXIT_SUCCESS;
}
