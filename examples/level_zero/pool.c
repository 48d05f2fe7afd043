/* Takes device memory from a pool, and frees a block while the GPU may still be copying from it. */
#include "device.h"

#include <umf/ext/level_zero.h>

int main(void) {
    const size_t size = 1 << 20;
    const gpu first = open_gpu();
    umf_memory_pool_handle_t pool = create_device_pool(&first);
    void* source = umfPoolMalloc(pool, size);
    void* target = umfPoolMalloc(pool, size);
    require(source != NULL && target != NULL, umfxLastErrorText());
    write_device_pattern(&first, source, size, PRODUCER_MARK);

    const ze_event_pool_desc_t one_event = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                            .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                            .count = 1};
    const ze_event_desc_t for_host = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                      .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_pool_handle_t events;
    ze_event_handle_t copied;
    check_ze(zeEventPoolCreate(first.context, &one_event, 0, NULL, &events));
    check_ze(zeEventCreate(events, &for_host, &copied));
    ze_command_list_handle_t list = create_list(&first, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);

    check_ze(zeCommandListAppendMemoryCopy(list, target, source, size, copied, 0, NULL));
    check(umfxLevelZeroFreeAfterEvent(pool, source, copied, NULL, NULL));

    check_ze(zeEventHostSynchronize(copied, UINT64_MAX));
    verify_device_pattern(&first, target, size, PRODUCER_MARK);
    check(umfPoolFree(pool, target));
    check(umfPoolDestroy(pool));

    check_ze(zeCommandListDestroy(list));
    check_ze(zeEventDestroy(copied));
    check_ze(zeEventPoolDestroy(events));
    close_gpu(&first);
    puts("copied and checked 1 MiB of device memory");
    return EXIT_SUCCESS;
}
