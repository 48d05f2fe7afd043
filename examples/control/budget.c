/* Two providers share 16 MiB. When that runs out, a cache gives up its entries. */
#include "../providers/common.h"

#include <umf/ext/budget.h>

enum { MIB = 1 << 20, ENTRY_SIZE = 2 * MIB, ENTRIES = 8 };

typedef struct cache {
    void* entries[ENTRIES];
    size_t count;
} cache;

static int evict_one(void* context, size_t missing) {
    cache* own = context;
    if (own->count == 0) {
        return 0;
    }
    printf("%zu bytes are missing: evicting an entry\n", missing);
    check(umfFree(own->entries[--own->count]));
    return 1;
}

static umf_memory_pool_handle_t create_pool_under(umfx_budget_handle_t budget) {
    umf_memory_provider_handle_t provider = create_os_provider();
    check(umfxMemoryProviderSetBudget(provider, budget));
    return create_heap(provider);
}

int main(void) {
    cache results = {0};
    umfx_budget_handle_t budget;
    check(umfxBudgetCreate((size_t)16 * MIB, &budget));
    check(umfxBudgetSetCallback(budget, evict_one, &results));
    umf_memory_pool_handle_t cache_pool = create_pool_under(budget);
    umf_memory_pool_handle_t work_pool = create_pool_under(budget);

    for (int index = 0; index < ENTRIES; ++index) {
        void* entry = umfPoolMalloc(cache_pool, ENTRY_SIZE);
        require(entry != NULL, umfxLastErrorText());
        results.entries[results.count++] = entry;
    }
    void* work = umfPoolMalloc(work_pool, (size_t)6 * MIB);
    require(work != NULL && results.count == ENTRIES - 3, "three evictions should make room");

    require(umfPoolMalloc(work_pool, (size_t)12 * MIB) == NULL, "the cap did not hold");
    printf("refused: %s\n", umfxLastErrorText());

    check(umfFree(work));
    check(umfPoolDestroy(work_pool));
    check(umfPoolDestroy(cache_pool));
    check(umfxBudgetRelease(budget));
    return 0;
}
