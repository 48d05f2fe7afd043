/* Loads the library, uses it and unloads it, again and again, as a runtime's plug-in does.
 * With a filler, it first uses up the spare static TLS. */
#define _GNU_SOURCE
#include <umf.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define CALL(name, ...) ((__typeof__(name)*)dlsym(library, #name))(__VA_ARGS__)

static void require(int holds, const char* what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static void use_once(const char* path, int surplus_teardowns) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library != NULL, "dlopen");
    umf_os_memory_provider_params_handle_t params = NULL;
    umf_memory_provider_handle_t provider = NULL;
    umf_memory_pool_handle_t pool = NULL;
    require(!CALL(umfOsMemoryProviderParamsCreate, &params), "params");
    require(!CALL(umfMemoryProviderCreate, CALL(umfOsMemoryProviderOps, ), params, &provider),
            "provider");
    require(!CALL(umfPoolCreate, CALL(umfScalablePoolOps, ), provider, NULL,
                  UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool),
            "pool");
    require(!CALL(umfFree, CALL(umfPoolCalloc, pool, 10, 10)), "block");
    require(!CALL(umfPoolDestroy, pool) && !CALL(umfOsMemoryProviderParamsDestroy, params), "end");
    while (surplus_teardowns-- > 0) {
        require(!CALL(umfTearDown, ), "teardown");
    }
    require(dlclose(library) == 0, "dlclose");
}

static void use_up_static_tls(const char* filler) {
    const int original = open(filler, O_RDONLY);
    char path[32];
    do {
        const int copy = memfd_create("filler", 0);
        off_t start = 0;
        require(sendfile(copy, original, &start, 1 << 24) > 0, "a copy of the filler");
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    } while (dlopen(path, RTLD_NOW) != NULL);
    require(strstr(dlerror(), "static TLS") != NULL, "the static TLS runs out");
}

/* The thread ends after its dlclose, so the library's exit callback must still be there. */
static void* use_in_thread(void* path) {
    for (int round = 0; round < 50; ++round) {
        use_once(path, 0);
    }
    return NULL;
}

static void use_in_threads(char* path) {
    pthread_t threads[4];
    for (int index = 0; index < 4; ++index) {
        require(pthread_create(&threads[index], NULL, use_in_thread, path) == 0, "a thread");
    }
    for (int index = 0; index < 4; ++index) {
        require(pthread_join(threads[index], NULL) == 0, "the thread's end");
    }
}

static long mapped_pages(void) {
    long pages = 0;
    FILE* status = fopen("/proc/self/statm", "r");
    require(status != NULL && fscanf(status, "%ld", &pages) == 1 && fclose(status) == 0, "statm");
    return pages;
}

int main(int argc, char** argv) {
    require(argc == 2 || argc == 3, "usage: reload LIBRARY [FILLER]");
    if (argc == 3) {
        use_up_static_tls(argv[2]);
    }
    use_in_threads(argv[1]);
    use_once(argv[1], 0);
    const long before = mapped_pages();
    for (int round = 0; round < 1000; ++round) {
        use_once(argv[1], round % 3);
    }
    require(mapped_pages() <= before + 64, "the address space stays flat");
    return 0;
}
