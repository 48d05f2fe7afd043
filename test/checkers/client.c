/* A client with one bug of its own, or none: client POOL BUG SIZE. */
#define _DEFAULT_SOURCE
#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_fixed_memory.h>

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kBufferSize = 16 << 20 };

static void require(int holds) {
    if (!holds) {
        exit(2);
    }
}

int main(int argc, char** argv) {
    require(argc == 4);
    const char* bug = argv[2];
    const size_t size = strtoul(argv[3], NULL, 10);
    const int is_device = strcmp(bug, "device") == 0;
    char* buffer = mmap(NULL, kBufferSize, is_device ? PROT_NONE : PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(buffer != MAP_FAILED);

    umf_fixed_memory_provider_params_handle_t params = NULL;
    umf_memory_provider_handle_t provider = NULL;
    umf_memory_pool_handle_t pool = NULL;
    require(!umfFixedMemoryProviderParamsCreate(buffer, kBufferSize, &params));
    require(!umfMemoryProviderCreate(umfFixedMemoryProviderOps(), params, &provider));
    require(!umfFixedMemoryProviderParamsDestroy(params));
    require(
        !umfPoolCreate(strcmp(argv[1], "scalable") ? umfDisjointPoolOps() : umfScalablePoolOps(),
                       provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool));

    for (int round = 0; round < 2; ++round) {
        char* block = umfPoolMalloc(pool, size);
        size_t usable = 0;
        require(!umfPoolMallocUsableSize(pool, block, &usable));
        if (is_device) {
            /* Had the pool marked this memory, the neighbour would now be forbidden. */
            require(!mprotect(block + usable, 1, PROT_WRITE | PROT_READ));
            *(volatile char*)(block + usable) = 1;
            require(!mprotect(block + usable, 1, PROT_NONE));
        } else {
            memset(block, 1, usable);
        }
        if (strcmp(bug, "overflow") == 0) {
            *(volatile char*)(block + usable) = 1;
        }
        require(!umfPoolFree(pool, block));
        if (strcmp(bug, "use-after-free") == 0) {
            *(volatile char*)block = 1;
        }
    }

    /* The buffer is the client's again. */
    require(!umfPoolDestroy(pool));
    require(!mprotect(buffer, kBufferSize, PROT_READ | PROT_WRITE));
    memset(buffer, 2, kBufferSize);
    return 0;
}
