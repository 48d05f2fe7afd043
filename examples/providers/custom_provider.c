/* A provider of one's own: it hands out a static array from the bottom up, and reuses it once
 * everything has come back. A pool on top makes a full heap of that. */
#include "common.h"

#include <stdatomic.h>

enum { PAGE = 4096, CAPACITY = 8 << 20 };

typedef struct region {
    atomic_flag lock;
    size_t used;
    size_t allocations;
    _Alignas(PAGE) char bytes[CAPACITY];
} region;

/* Pools call their provider from any thread. */
static region* lock(void* state) {
    region* self = state;
    while (atomic_flag_test_and_set(&self->lock)) {
    }
    return self;
}

static umf_result_t region_initialize(const void* params, void** state) {
    *state = *(region* const*)params;
    return UMF_RESULT_SUCCESS;
}

static umf_result_t region_finalize(void* state) {
    return ((region*)state)->allocations == 0 ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_UNKNOWN;
}

static umf_result_t region_alloc(void* state, size_t size, size_t alignment, void** ptr) {
    if (alignment != 0 && PAGE % alignment != 0) {
        return UMF_RESULT_ERROR_INVALID_ALIGNMENT;
    }
    region* self = lock(state);
    const int fits = size != 0 && size <= CAPACITY - self->used;
    if (fits) {
        *ptr = self->bytes + self->used;
        self->used += (size + PAGE - 1) / PAGE * PAGE;
        ++self->allocations;
    }
    atomic_flag_clear(&self->lock);
    return fits ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static umf_result_t region_free(void* state, void* ptr, size_t size) {
    (void)size;
    region* self = lock(state);
    if (ptr != NULL && --self->allocations == 0) {
        self->used = 0;
    }
    atomic_flag_clear(&self->lock);
    return UMF_RESULT_SUCCESS;
}

static umf_result_t region_error(void* state, const char** message, int32_t* code) {
    (void)state;
    *message = "success";
    *code = 0;
    return UMF_RESULT_SUCCESS;
}

static umf_result_t region_best_page(void* state, size_t size, size_t* page) {
    (void)state, (void)size;
    *page = PAGE;
    return UMF_RESULT_SUCCESS;
}

static umf_result_t region_least_page(void* state, const void* ptr, size_t* page) {
    (void)ptr;
    return region_best_page(state, 0, page);
}

static umf_result_t region_name(void* state, const char** name) {
    (void)state;
    *name = "region";
    return UMF_RESULT_SUCCESS;
}

static umf_result_t region_cache_line(void* state, size_t* size) {
    (void)state;
    *size = 64;
    return UMF_RESULT_SUCCESS;
}

static const umf_memory_provider_ops_t region_ops = {
    .version = UMF_PROVIDER_OPS_VERSION_CURRENT,
    .initialize = region_initialize,
    .finalize = region_finalize,
    .alloc = region_alloc,
    .free = region_free,
    .get_last_native_error = region_error,
    .get_recommended_page_size = region_best_page,
    .get_min_page_size = region_least_page,
    .get_name = region_name,
    .get_cache_line_size = region_cache_line,
};

int main(void) {
    static region memory = {.lock = ATOMIC_FLAG_INIT};
    region* const params = &memory;
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(&region_ops, &params, &provider));
    umf_memory_pool_handle_t pool = create_heap(provider);

    for (size_t size = 8; size <= 1 << 20; size *= 2) {
        use_block(pool, size);
    }
    printf("the pool took %u KiB of the region\n", (unsigned)(memory.used >> 10));
    require(umfPoolMalloc(pool, CAPACITY + 1) == NULL, "the region gave more than it has");
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
