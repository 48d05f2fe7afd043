/* Makes a heap of transparent huge pages. */
#include "common.h"

#include <umf/ext/huge_pages.h>

int main(void) {
    size_t page;
    if (umfxGetHugePageSize(UMFX_HUGE_PAGES_TRANSPARENT, &page) != UMF_RESULT_SUCCESS) {
        return skip(umfxLastErrorText());
    }
    umf_os_memory_provider_params_handle_t params;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfxOsMemoryProviderParamsSetHugePages(params, UMFX_HUGE_PAGES_TRANSPARENT));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));

    umf_memory_pool_handle_t pool = create_heap(provider);
    use_block(pool, 8 << 20);
    printf("used 8 MiB, asking for pages of %u KiB\n", (unsigned)(page >> 10));
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
