/* Shares a block from plain malloc, and checks what the consumer writes back. It is linked to the
 * proxy library, and needs UMF_PROXY=page.disposition=shared-fd or shared-shm. */
#include "../ipc/common.h"

int main(void) {
    const size_t size = 1 << 20;
    open_channel();

    uint64_t* block = malloc(size);
    require(block != NULL, "out of memory");
    write_pattern(block, size, PRODUCER_MARK);
    send_block(block, size);
    wait_until_done();
    verify_pattern(block, size, CONSUMER_MARK);
    free(block);
    return EXIT_SUCCESS;
}
