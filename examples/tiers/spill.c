/* 4 MiB of memory, and then a scratch file in the folder that the argument names. */
#include "../providers/common.h"

#include <umf/ext/budget.h>
#include <umf/ext/persistence.h>
#include <umf/ext/stats.h>
#include <umf/ext/tiers.h>

#include <string.h>

enum { BLOCKS = 160, BLOCK_SIZE = 100000 };

int main(int argc, char** argv) {
    umf_memory_provider_handle_t memory = create_os_provider(), scratch;
    umfx_budget_handle_t budget;
    check(umfxBudgetCreate(4 << 20, &budget));
    check(umfxMemoryProviderSetBudget(memory, budget));
    check(umfxBudgetRelease(budget));
    check(umfxScratchProviderCreate(argc > 1 ? argv[1] : "/var/tmp", &scratch));

    const umf_memory_pool_handle_t tiers[] = {create_heap(memory), create_heap(scratch)};
    const umfx_tiered_pool_params_t params = {.owns_tiers = true};
    umf_memory_pool_handle_t pool;
    check(umfxTieredPoolCreate(tiers, 2, &params, &pool));

    void* blocks[BLOCKS];
    for (int index = 0; index < BLOCKS; ++index) {
        blocks[index] = umfPoolMalloc(pool, BLOCK_SIZE);
        check(blocks[index] ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY);
        memset(blocks[index], index, BLOCK_SIZE);
    }

    /* The first block has gone cold, and makes room for the last. */
    check(umfxTieredPoolMove(pool, blocks[0], 1, &blocks[0]));
    check(umfxTieredPoolMove(pool, blocks[BLOCKS - 1], 0, &blocks[BLOCKS - 1]));

    for (int tier = 0; tier < 2; ++tier) {
        umfx_pool_stats_t stats;
        check(umfxPoolGetStats(tiers[tier], &stats));
        printf("tier %d: %zu blocks, %zu bytes\n", tier, stats.live_blocks, stats.live_bytes);
    }
    const int intact = *(unsigned char*)blocks[BLOCKS - 1] == BLOCKS - 1;
    check(umfPoolDestroy(pool));
    return intact ? 0 : 1;
}
