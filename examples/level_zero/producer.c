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

    umf_ipc_handle_t handle;
    size_t handle_size;
    check(umfGetIPCHandle(block, &handle, &handle_size));
    const offer message = {size, handle_size};
    send_bytes(&message, sizeof message);
    send_bytes(handle, handle_size);
    check(umfPutIPCHandle(handle));

    char done;
    receive_bytes(&done, 1);
    verify_device_pattern(&first, block, size, CONSUMER_MARK);
    fprintf(stderr, "the device holds every word that the consumer wrote\n");

    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    close_gpu(&first);
    return EXIT_SUCCESS;
}
