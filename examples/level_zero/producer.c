/* Fills a block of device memory, sends its handle, and checks what the consumer writes back. */
#include "device.h"

int main(void) {
    open_channel();
    const gpu first = open_gpu();
    umf_memory_pool_handle_t pool = create_device_pool(&first);
    const size_t size = 8 << 20;
    void* block = umfPoolMalloc(pool, size);
    require(block != NULL, umfxLastErrorText());
    write_device_pattern(&first, block, size, PRODUCER_MARK);

    send_block(block, size);
    wait_until_done();
    verify_device_pattern(&first, block, size, CONSUMER_MARK);
    fprintf(stderr, "the device holds every word that the consumer wrote\n");

    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    close_gpu(&first);
    return EXIT_SUCCESS;
}
