/* SQLite with a pool and a budget for each tenant. One that outgrows its budget gets SQLITE_NOMEM,
 * and the other does not notice. */
#include "../providers/common.h"
#include "sqlite_hooks.h"

#include <umf/ext/budget.h>
#include <umf/ext/stats.h>

typedef struct {
    const char* name;
    size_t limit;
    int expected;
    umf_memory_pool_handle_t pool;
    sqlite3* database;
} tenant_t;

static umf_memory_pool_handle_t create_pool(size_t limit) {
    umf_memory_provider_handle_t provider = create_os_provider();
    umfx_budget_handle_t budget;
    check(umfxBudgetCreate(limit, &budget));
    check(umfxMemoryProviderSetBudget(provider, budget));
    check(umfxBudgetRelease(budget));
    return create_heap(provider);
}

int main(void) {
    tenant_t tenants[] = {{"small", 4 << 20, SQLITE_NOMEM, NULL, NULL},
                          {"large", 64 << 20, SQLITE_OK, NULL, NULL}};
    umf_memory_pool_handle_t common = create_pool(SIZE_MAX);
    int failed = install_hooks(common) != SQLITE_OK;

    for (tenant_t* tenant = tenants; !failed && tenant != tenants + 2; ++tenant) {
        present_tenant = tenant->pool = create_pool(tenant->limit);
        int result = sqlite3_open(":memory:", &tenant->database);
        result = result == SQLITE_OK ? run_workload(tenant->database, 50000) : result;

        umfx_pool_stats_t stats;
        check(umfxPoolGetStats(tenant->pool, &stats));
        printf("%s: %s; at most %zu bytes live, and %zu of its %zu taken\n", tenant->name,
               sqlite3_errstr(result), stats.peak_live_bytes, stats.peak_reserved_bytes,
               tenant->limit);
        failed = result != tenant->expected || stats.peak_reserved_bytes > tenant->limit;
    }

    /* A block goes back to its own pool, whichever tenant is present. */
    present_tenant = common;
    sqlite3_close(tenants[0].database);
    sqlite3_close(tenants[1].database);
    sqlite3_shutdown();
    for (tenant_t* tenant = tenants; tenant != tenants + 2 && tenant->pool; ++tenant) {
        check(umfPoolDestroy(tenant->pool));
    }
    check(umfPoolDestroy(common));
    return failed;
}
