/* Fills a block of GPU memory, sends its handle to the consumer, and checks the reply in it. */
#include "common.h"

int main(void) {
    const size_t size = (size_t)48 << 20;
    open_channel();
    use_device(0);
    umf_memory_pool_handle_t pool = create_device_pool(0);
    void* block = umfPoolMalloc(pool, size);
    require(block != NULL, umfxLastErrorText());
    write_on_device(block, size, PRODUCER_MARK);

    umf_ipc_handle_t handle;
    size_t handle_size;
    check(umfGetIPCHandle(block, &handle, &handle_size));
    const offer message = {size, handle_size};
    send_bytes(&message, sizeof message);
    send_bytes(handle, handle_size);
    check(umfPutIPCHandle(handle));

    char done;
    receive_bytes(&done, 1);
    verify_on_device(block, size, CONSUMER_MARK);
    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
