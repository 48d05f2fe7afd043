/* Shares a block from plain malloc, and checks what the consumer writes back. It is linked to the
 * proxy library, and needs UMF_PROXY=page.disposition=shared-fd or shared-shm. */
#include "../ipc/common.h"

int main(void) {
    const size_t size = 1 << 20;
    open_channel();

    uint64_t* block = malloc(size);
    require(block != NULL, "out of memory");
    write_pattern(block, size, PRODUCER_MARK);
    umf_ipc_handle_t handle;
    size_t handle_size;
    check(umfGetIPCHandle(block, &handle, &handle_size));

    const offer message = {size, handle_size};
    send_bytes(&message, sizeof message);
    send_bytes(handle, handle_size);
    check(umfPutIPCHandle(handle));
    char done;
    receive_bytes(&done, 1);
    verify_pattern(block, size, CONSUMER_MARK);
    free(block);
    return EXIT_SUCCESS;
}
