/* Fills a block, sends its handle to the consumer, and checks what the consumer writes back.
 * The optional argument is the block's size in MiB. */
#include "common.h"

int main(int argc, char** argv) {
    char* rest = "";
    const unsigned long mebibytes = argc > 1 ? strtoul(argv[1], &rest, 10) : 1024;
    require(*rest == '\0' && mebibytes >= 1 && mebibytes <= 1UL << 20,
            "the size must be from 1 to 1048576 MiB");
    const size_t size = (size_t)mebibytes << 20;
    open_channel();
    const double start = milliseconds();

    umf_memory_pool_handle_t pool = create_shared_pool();
    uint64_t* block = umfPoolMalloc(pool, size);
    require(block != NULL, umfxLastErrorText());
    write_pattern(block, size, PRODUCER_MARK);
    const double filled = milliseconds();

    umf_ipc_handle_t handle;
    size_t handle_size;
    check(umfGetIPCHandle(block, &handle, &handle_size));
    fprintf(stderr, "filled %lu MiB in %.0f ms, and made its handle of %u bytes in %.3f ms\n",
            mebibytes, filled - start, (unsigned)handle_size, milliseconds() - filled);
    const offer message = {size, handle_size};
    send_bytes(&message, sizeof message);
    send_bytes(handle, handle_size);
    check(umfPutIPCHandle(handle));

    char done;
    receive_bytes(&done, 1);
    verify_pattern(block, size, CONSUMER_MARK);
    fprintf(stderr, "checked every word that the consumer wrote; %.0f ms in all\n",
            milliseconds() - start);

    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
