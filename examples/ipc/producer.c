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
    fprintf(stderr, "filled %lu MiB in %.0f ms\n", mebibytes, milliseconds() - start);

    send_block(block, size);
    wait_until_done();
    verify_pattern(block, size, CONSUMER_MARK);
    fprintf(stderr, "checked every word that the consumer wrote; %.0f ms in all\n",
            milliseconds() - start);

    check(umfPoolFree(pool, block));
    check(umfPoolDestroy(pool));
    return EXIT_SUCCESS;
}
