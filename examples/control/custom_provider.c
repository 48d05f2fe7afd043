/* A provider with control leaves of its own: it fills new memory with a byte that can be set. */
#include "../providers/common.h"

#include <umf/experimental/ctl.h>

#include <string.h>

typedef struct filler {
    umf_memory_provider_handle_t upstream;
    int byte;
} filler;

static umf_result_t filler_ctl(void* state, umf_ctl_query_source_t source, const char* path,
                               void* arg, size_t size, umf_ctl_query_type_t kind, va_list rest) {
    filler* self = state;
    (void)rest;
    if (strcmp(path, "params.byte") != 0) {
        return UMF_RESULT_ERROR_INVALID_CTL_PATH;
    }
    if (source == CTL_QUERY_CONFIG_INPUT) {
        self->byte = (int)strtol(arg, NULL, 0);
    } else if (kind == CTL_QUERY_WRITE && size == sizeof self->byte) {
        memcpy(&self->byte, arg, size);
    } else if (kind == CTL_QUERY_READ && size == sizeof self->byte) {
        memcpy(arg, &self->byte, size);
    } else {
        return UMF_RESULT_ERROR_INVALID_ARGUMENT;
    }
    return UMF_RESULT_SUCCESS;
}

static umf_result_t filler_initialize(const void* params, void** state) {
    filler* self = calloc(1, sizeof *self);
    (void)params;
    if (self == NULL) {
        return UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    self->upstream = create_os_provider();
    *state = self;
    return UMF_RESULT_SUCCESS;
}

static umf_memory_provider_handle_t upstream_of(void* state) {
    return ((filler*)state)->upstream;
}

static umf_result_t filler_finalize(void* state) {
    const umf_result_t result = umfMemoryProviderDestroy(upstream_of(state));
    free(state);
    return result;
}

static umf_result_t filler_alloc(void* state, size_t size, size_t alignment, void** ptr) {
    const umf_result_t result = umfMemoryProviderAlloc(upstream_of(state), size, alignment, ptr);
    if (result == UMF_RESULT_SUCCESS) {
        memset(*ptr, ((filler*)state)->byte, size);
    }
    return result;
}

static umf_result_t filler_free(void* state, void* ptr, size_t size) {
    return umfMemoryProviderFree(upstream_of(state), ptr, size);
}

static umf_result_t filler_error(void* state, const char** message, int32_t* code) {
    return umfMemoryProviderGetLastNativeError(upstream_of(state), message, code);
}

static umf_result_t filler_recommended_page(void* state, size_t size, size_t* page) {
    return umfMemoryProviderGetRecommendedPageSize(upstream_of(state), size, page);
}

static umf_result_t filler_min_page(void* state, const void* ptr, size_t* page) {
    return umfMemoryProviderGetMinPageSize(upstream_of(state), ptr, page);
}

static umf_result_t filler_cache_line(void* state, size_t* size) {
    return umfMemoryProviderGetCacheLineSize(upstream_of(state), size);
}

static umf_result_t filler_name(void* state, const char** name) {
    (void)state;
    *name = "filler";
    return UMF_RESULT_SUCCESS;
}

static const umf_memory_provider_ops_t filler_ops = {.version = UMF_PROVIDER_OPS_VERSION_CURRENT,
                                                     .initialize = filler_initialize,
                                                     .finalize = filler_finalize,
                                                     .alloc = filler_alloc,
                                                     .free = filler_free,
                                                     .get_last_native_error = filler_error,
                                                     .get_recommended_page_size =
                                                         filler_recommended_page,
                                                     .get_min_page_size = filler_min_page,
                                                     .get_name = filler_name,
                                                     .ext_ctl = filler_ctl,
                                                     .get_cache_line_size = filler_cache_line};

static void expect_filled_with(umf_memory_provider_handle_t provider, int byte) {
    void* block;
    check(umfMemoryProviderAlloc(provider, 100, 0, &block));
    printf("filled with 0x%02x\n", *(unsigned char*)block);
    require(*(unsigned char*)block == byte, "the setting had no effect");
    check(umfMemoryProviderFree(provider, block, 100));
}

int main(void) {
    int byte = 0xAA;
    check(umfCtlSet("umf.provider.default.filler.params.byte", &byte, sizeof byte));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(&filler_ops, NULL, &provider));
    expect_filled_with(provider, 0xAA);

    byte = 0x55;
    check(umfCtlSet("umf.provider.by_handle.{}.params.byte", &byte, sizeof byte, provider));
    expect_filled_with(provider, 0x55);

    check(umfMemoryProviderDestroy(provider));
    return 0;
}
