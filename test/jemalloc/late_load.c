/* Loads the library that its argument names with dlopen, and uses a jemalloc pool from it. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,readability-identifier-naming) */
#include <umf/ext/error.h>
#include <umf/memory_pool.h>
#include <umf/pools/pool_jemalloc.h>
#include <umf/providers/provider_os_memory.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LATE(function) ((__typeof__(function)*)dlsym(library, #function))
#define REQUIRE(condition) require(condition, #condition)

static void* library;

static void require(int holds, const char* text) {
    if (!holds) {
        fprintf(stderr, "failed: %s (%s)\n", text, library ? LATE(umfxLastErrorText)() : "");
        _Exit(1);
    }
}

int main(int argc, char** argv) {
    const void* own_malloc = dlsym(RTLD_DEFAULT, "malloc");
    REQUIRE(argc == 2);
    library = dlopen(argv[1], RTLD_NOW);
    REQUIRE(library != NULL);
    REQUIRE(chdir("/") == 0);
    const umf_memory_pool_ops_t* ops = LATE(umfJemallocPoolOps)();
    if (ops == NULL) {
        puts(LATE(umfxLastErrorText)());
        return 77;
    }

    umf_os_memory_provider_params_handle_t params = NULL;
    umf_memory_provider_handle_t provider = NULL;
    umf_memory_pool_handle_t pool = NULL;
    REQUIRE(!LATE(umfOsMemoryProviderParamsCreate)(&params));
    REQUIRE(!LATE(umfMemoryProviderCreate)(LATE(umfOsMemoryProviderOps)(), params, &provider));
    REQUIRE(!LATE(umfOsMemoryProviderParamsDestroy)(params));
    REQUIRE(!LATE(umfPoolCreate)(ops, provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool));
    void* block = LATE(umfPoolCalloc)(pool, 1000, 1000);
    REQUIRE(block != NULL);
    REQUIRE(!LATE(umfFree)(block));
    REQUIRE(!LATE(umfPoolDestroy)(pool));

    REQUIRE(dlopen("libjemalloclocal.so.2", RTLD_NOW | RTLD_NOLOAD) != NULL);
    REQUIRE(dlsym(RTLD_DEFAULT, "malloc") == own_malloc);
    REQUIRE(dlsym(RTLD_DEFAULT, "localmalloc") == NULL);
    return 0;
}
