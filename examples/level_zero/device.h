/* What the Level Zero examples share: the first GPU, a pool of its memory, and copies. */
#ifndef EXAMPLE_LEVEL_ZERO_DEVICE_H
#define EXAMPLE_LEVEL_ZERO_DEVICE_H

#include "../ipc/common.h"

#include <level_zero/ze_api.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_level_zero.h>

typedef struct gpu {
    ze_context_handle_t context;
    ze_device_handle_t device;
    ze_command_list_handle_t copies;
} gpu;

static inline void check_ze(ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS) {
        fprintf(stderr, "Level Zero failed with 0x%x\n", (unsigned)result);
        exit(EXIT_FAILURE);
    }
}

static inline ze_command_list_handle_t create_list(const gpu* on, ze_command_queue_mode_t mode) {
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .mode = mode};
    ze_command_list_handle_t list;
    check_ze(zeCommandListCreateImmediate(on->context, on->device, &queue, &list));
    return list;
}

static inline gpu open_gpu(void) {
    require(zeInit(ZE_INIT_FLAG_GPU_ONLY) == ZE_RESULT_SUCCESS, "there is no Level Zero GPU");
    gpu first;
    ze_driver_handle_t driver;
    uint32_t count = 1;
    check_ze(zeDriverGet(&count, &driver));
    check_ze(zeDeviceGet(driver, &count, &first.device));
    const ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    check_ze(zeContextCreate(driver, &context, &first.context));
    first.copies = create_list(&first, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    return first;
}

static inline void close_gpu(const gpu* on) {
    check_ze(zeCommandListDestroy(on->copies));
    check_ze(zeContextDestroy(on->context));
}

static inline umf_memory_pool_handle_t create_device_pool(const gpu* on) {
    umf_level_zero_memory_provider_params_handle_t params;
    check(umfLevelZeroMemoryProviderParamsCreate(&params));
    check(umfLevelZeroMemoryProviderParamsSetContext(params, on->context));
    check(umfLevelZeroMemoryProviderParamsSetDevice(params, on->device));
    check(umfLevelZeroMemoryProviderParamsSetMemoryType(params, UMF_MEMORY_TYPE_DEVICE));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfLevelZeroMemoryProviderOps(), params, &provider));
    check(umfLevelZeroMemoryProviderParamsDestroy(params));

    umf_memory_pool_handle_t pool;
    check(umfPoolCreate(umfScalablePoolOps(), provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &pool));
    return pool;
}

/* The host can't touch device memory, so the pattern goes by way of a host buffer. */
static inline void write_device_pattern(const gpu* on, void* block, size_t size, uint64_t mark) {
    uint64_t* words = malloc(size);
    require(words != NULL, "out of memory");
    write_pattern(words, size, mark);
    check_ze(zeCommandListAppendMemoryCopy(on->copies, block, words, size, NULL, 0, NULL));
    free(words);
}

static inline void verify_device_pattern(const gpu* on, void* block, size_t size, uint64_t mark) {
    uint64_t* words = malloc(size);
    require(words != NULL, "out of memory");
    check_ze(zeCommandListAppendMemoryCopy(on->copies, words, block, size, NULL, 0, NULL));
    verify_pattern(words, size, mark);
    free(words);
}

#endif
