/* SQLite's allocator on pools. New memory comes from the calling thread's present tenant. */
#ifndef SQLITE_HOOKS_H
#define SQLITE_HOOKS_H

#include <umf/ext/hooks.h>

#include <sqlite3.h>

static __thread umf_memory_pool_handle_t present_tenant;

static void* hook_malloc(int size) {
    return umfPoolMalloc(present_tenant, (size_t)size);
}

static void hook_free(void* block) {
    umfFree(block);
}

static void* hook_realloc(void* block, int size) {
    return umfxRealloc(block, (size_t)size);
}

static int hook_size(void* block) {
    size_t size = 0;
    umfxMallocUsableSize(block, &size);
    return (int)size;
}

static int hook_roundup(int size) {
    size_t rounded = (size_t)size;
    umfxPoolGoodSize(present_tenant, rounded, &rounded);
    return (int)rounded;
}

static int hook_start(void* unused) {
    (void)unused;
    return SQLITE_OK;
}

static void hook_stop(void* unused) {
    (void)unused;
}

/* Before any other call of SQLite. What it keeps for all tenants comes from `common`. */
static int install_hooks(umf_memory_pool_handle_t common) {
    static const sqlite3_mem_methods hooks = {hook_malloc,  hook_free,  hook_realloc, hook_size,
                                              hook_roundup, hook_start, hook_stop,    NULL};
    present_tenant = common;
    const int result = sqlite3_config(SQLITE_CONFIG_MALLOC, &hooks);
    return result == SQLITE_OK ? sqlite3_initialize() : result;
}

/* A table of that many rows with an index, which is searched, sorted, changed and thinned out. */
static int run_workload(sqlite3* database, int rows) {
    char* text = sqlite3_mprintf(
        "CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, body TEXT);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
        "  INSERT INTO item SELECT i, 'name' || (i * 7919 %% 10007),"
        "  printf('%%.*c', 20 + i %% 300, 'x') FROM n;"
        "CREATE INDEX by_name ON item(name);"
        "SELECT name, length(group_concat(body)) FROM item GROUP BY name ORDER BY 2 LIMIT 5;"
        "UPDATE item SET body = upper(body) || id WHERE id %% 3 = 0;"
        "DELETE FROM item WHERE id %% 5 = 0;",
        rows);
    const int result = text ? sqlite3_exec(database, text, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return result;
}

#endif
