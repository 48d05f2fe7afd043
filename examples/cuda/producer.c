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

    send_block(block, size);
    wait_until_done();
    verify_on_device(block, size, CONSUMER_MARK);
    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
