/* Opens the producer's block, checks what it holds, and overwrites it. */
#include "common.h"

int main(void) {
    open_channel();
    umf_memory_pool_handle_t pool = create_shared_pool();

    size_t size;
    void* block = receive_block(pool, &size);
    const double opened = milliseconds();
    verify_pattern(block, size, PRODUCER_MARK);
    write_pattern(block, size, CONSUMER_MARK);
    check(umfCloseIPCHandle(block));
    fprintf(stderr, "checked and rewrote every word in %.0f ms\n", milliseconds() - opened);
    send_done();

    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
