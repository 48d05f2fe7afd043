/* Reads a pool's statistics by path and in one call, and lists its live blocks. */
#include "../providers/common.h"

#include <umf/experimental/ctl.h>
#include <umf/ext/stats.h>
#include <umf/pools/pool_disjoint.h>

static int print_block(void* total, void* block, size_t size) {
    printf("  %zu bytes at %p\n", size, block);
    *(size_t*)total += size;
    return 0;
}

int main(void) {
    umf_memory_pool_handle_t pool;
    check(umfPoolCreate(umfDisjointPoolOps(), create_os_provider(), NULL,
                        UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool));
    void* small = umfPoolMalloc(pool, 1000);
    void* large = umfPoolMalloc(pool, 8 << 20);
    require(small != NULL && large != NULL, umfxLastErrorText());

    size_t blocks, slabs;
    check(umfCtlGet("umf.pool.by_handle.{}.stats.alloc_count", &blocks, sizeof blocks, pool));
    check(umfCtlGet("umf.pool.by_name.disjoint.stats.reserved_memory", &slabs, sizeof slabs));
    printf("blocks: %zu, slabs: %zu bytes\n", blocks, slabs);

    size_t limit;
    if (umfCtlGet("umf.provider.by_name.OS.budget.limit", &limit, sizeof limit) ==
        UMF_RESULT_SUCCESS) {
        printf("budget: %zu bytes\n", limit);
    }

    umfx_pool_stats_t stats;
    check(umfxPoolGetStats(pool, &stats));
    printf("live: %zu of %zu reserved bytes\n", stats.live_bytes, stats.reserved_bytes);

    size_t walked = 0;
    check(umfxPoolForEachBlock(pool, print_block, &walked));
    require(blocks == 2 && walked == stats.live_bytes, "the figures disagree");

    check(umfPoolFree(pool, small));
    check(umfPoolFree(pool, large));
    check(umfPoolDestroy(pool));
    return 0;
}
