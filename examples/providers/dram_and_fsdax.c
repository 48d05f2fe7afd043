/* Keeps one heap in ordinary memory and one in a file on persistent memory, and moves a block from
 * the first to the second. The argument, or UMF_TEST_FSDAX, is a folder on an fsdax mount. */
#include "common.h"

#include <string.h>

#include <umf/providers/provider_file_memory.h>

static umf_memory_provider_handle_t create_file_provider(const char* path) {
    umf_file_memory_provider_params_handle_t params;
    check(umfFileMemoryProviderParamsCreate(path, &params));
    /* Only shared memory reaches the file. */
    check(umfFileMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfFileMemoryProviderOps(), params, &provider));
    check(umfFileMemoryProviderParamsDestroy(params));
    return provider;
}

int main(int argc, char** argv) {
    const char* folder = argc > 1 ? argv[1] : getenv("UMF_TEST_FSDAX");
    if (folder == NULL) {
        return skip("name a folder on an fsdax mount");
    }
    char path[4096];
    require(snprintf(path, sizeof path, "%s/dram_and_fsdax.heap", folder) < (int)sizeof path,
            "the folder's path is too long");
    umf_memory_provider_handle_t file = create_file_provider(path);
    size_t page;
    check(umfMemoryProviderGetMinPageSize(file, NULL, &page));
    printf("%s is on %s\n", path,
           page == 2 << 20 ? "persistent memory" : "an ordinary file system");

    umf_memory_pool_handle_t dram = create_heap(create_os_provider());
    umf_memory_pool_handle_t persistent = create_heap(file);
    const size_t size = 1 << 20;
    uint64_t* hot = umfPoolMalloc(dram, size);
    uint64_t* cold = umfPoolMalloc(persistent, size);
    require(hot != NULL && cold != NULL, umfxLastErrorText());
    write_pattern(hot, size, PRODUCER_MARK);
    memcpy(cold, hot, size);
    verify_pattern(cold, size, PRODUCER_MARK);

    /* umfFree finds each block's pool. With every block freed, the file ends as long as it was. */
    check(umfFree(hot));
    check(umfFree(cold));
    check(umfPoolDestroy(dram));
    check(umfPoolDestroy(persistent));
    return EXIT_SUCCESS;
}
