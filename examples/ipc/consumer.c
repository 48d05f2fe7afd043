/* Opens the producer's block, checks what it holds, and overwrites it. */
#include "common.h"

int main(void) {
    open_channel();
    umf_memory_pool_handle_t pool = create_shared_pool();

    offer message;
    receive_bytes(&message, sizeof message);
    size_t handle_size;
    check(umfPoolGetIPCHandleSize(pool, &handle_size));
    require(message.handle_size == handle_size, "the handle is for another kind of memory");
    umf_ipc_handle_t handle = malloc(handle_size);
    require(handle != NULL, "out of memory");
    receive_bytes(handle, handle_size);
    const double start = milliseconds();

    umf_ipc_handler_handle_t handler;
    check(umfPoolGetIPCHandler(pool, &handler));
    void* block;
    check(umfOpenIPCHandle(handler, handle, &block));
    free(handle);
    const double opened = milliseconds();

    verify_pattern(block, message.block_size, PRODUCER_MARK);
    write_pattern(block, message.block_size, CONSUMER_MARK);
    check(umfCloseIPCHandle(block));
    fprintf(stderr, "opened the block in %.3f ms; checked and rewrote every word in %.0f ms\n",
            opened - start, milliseconds() - opened);
    send_bytes("!", 1);

    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
