/* Opens the producer's block of GPU memory, checks what it holds, and overwrites it. */
#include "common.h"

int main(void) {
    open_channel();
    use_device(0);
    umf_memory_pool_handle_t pool = create_device_pool(0);

    size_t size;
    void* block = receive_block(pool, &size);
    verify_on_device(block, size, PRODUCER_MARK);
    write_on_device(block, size, CONSUMER_MARK);

    /* The device has finished with the block, which the producer may reuse after the close. */
    check(umfCloseIPCHandle(block));
    check(umfPoolDestroy(pool));
    send_done();
    return EXIT_SUCCESS;
}
