/* Opens the producer's block of device memory, checks what it holds, and overwrites it. */
#include "device.h"

int main(void) {
    open_channel();
    const gpu first = open_gpu();
    umf_memory_pool_handle_t pool = create_device_pool(&first);

    offer message;
    receive_bytes(&message, sizeof message);
    size_t handle_size;
    check(umfPoolGetIPCHandleSize(pool, &handle_size));
    require(message.handle_size == handle_size, "the handle is for another kind of memory");
    umf_ipc_handle_t handle = malloc(handle_size);
    require(handle != NULL, "out of memory");
    receive_bytes(handle, handle_size);

    umf_ipc_handler_handle_t handler;
    void* block;
    check(umfPoolGetIPCHandler(pool, &handler));
    check(umfOpenIPCHandle(handler, handle, &block));
    free(handle);
    verify_device_pattern(&first, block, message.block_size, PRODUCER_MARK);
    write_device_pattern(&first, block, message.block_size, CONSUMER_MARK);
    check(umfCloseIPCHandle(block));
    send_bytes("!", 1);

    check(umfPoolDestroy(pool));
    close_gpu(&first);
    return EXIT_SUCCESS;
}
