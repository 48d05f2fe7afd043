/* Opens the producer's block of GPU memory, checks what it holds, and overwrites it. */
#include "common.h"

int main(void) {
    open_channel();
    use_device(0);
    umf_memory_pool_handle_t pool = create_device_pool(0);

    offer message;
    receive_bytes(&message, sizeof message);
    size_t handle_size;
    check(umfPoolGetIPCHandleSize(pool, &handle_size));
    require(message.handle_size == handle_size, "the handle is for another kind of memory");
    umf_ipc_handle_t handle = malloc(handle_size);
    require(handle != NULL, "out of memory");
    receive_bytes(handle, handle_size);

    umf_ipc_handler_handle_t handler;
    check(umfPoolGetIPCHandler(pool, &handler));
    void* block;
    check(umfOpenIPCHandle(handler, handle, &block));
    free(handle);
    verify_on_device(block, message.block_size, PRODUCER_MARK);
    write_on_device(block, message.block_size, CONSUMER_MARK);

    /* The device has finished with the block, which the producer may reuse after the close. */
    check(umfCloseIPCHandle(block));
    check(umfPoolDestroy(pool));
    send_bytes("!", 1);
    return EXIT_SUCCESS;
}
