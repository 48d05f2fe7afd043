/* Opens the producer's block of device memory, checks what it holds, and overwrites it. */
#include "device.h"

int main(void) {
    open_channel();
    const gpu first = open_gpu();
    umf_memory_pool_handle_t pool = create_device_pool(&first);

    size_t size;
    void* block = receive_block(pool, &size);
    verify_device_pattern(&first, block, size, PRODUCER_MARK);
    write_device_pattern(&first, block, size, CONSUMER_MARK);
    check(umfCloseIPCHandle(block));
    send_done();

    check(umfPoolDestroy(pool));
    close_gpu(&first);
    return EXIT_SUCCESS;
}
