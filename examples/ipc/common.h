/* What the producer and the consumer share: a pool of shareable memory, the channel between them
 * (standard input and output, which scripts/run-pair connects), and the test pattern. */
#ifndef EXAMPLE_IPC_COMMON_H
#define EXAMPLE_IPC_COMMON_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <umf/ext/error.h>
#include <umf/ipc.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_os_memory.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

/* The producer's message, which the handle's bytes follow. */
typedef struct offer {
    uint64_t block_size;
    uint64_t handle_size;
} offer;

enum { PRODUCER_MARK = 1, CONSUMER_MARK = 2 };

static inline void require(int condition, const char* problem) {
    if (!condition) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static inline void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        fprintf(stderr, "%s: %s\n", umfxResultString(result), umfxLastErrorText());
        exit(EXIT_FAILURE);
    }
}

static inline umf_memory_pool_handle_t create_shared_pool(void) {
    umf_os_memory_provider_params_handle_t params;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfOsMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));

    umf_memory_pool_handle_t pool;
    check(umfPoolCreate(umfDisjointPoolOps(), provider, NULL, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &pool));
    return pool;
}

static inline void open_channel(void) {
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
}

static inline void send_bytes(const void* bytes, size_t size) {
    require(fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0, "the peer has gone");
}

static inline void receive_bytes(void* bytes, size_t size) {
    require(fread(bytes, 1, size, stdin) == size, "the peer has gone");
}

static inline double milliseconds(void) {
#ifdef _WIN32
    return 1e3 * clock() / CLOCKS_PER_SEC; /* elapsed time there, not processor time */
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
#endif
}

/* The copy of the handle that is sent can be opened until the block is freed. */
static inline void send_block(const void* block, size_t size) {
    const double start = milliseconds();
    umf_ipc_handle_t handle;
    size_t handle_size;
    check(umfGetIPCHandle(block, &handle, &handle_size));
    fprintf(stderr, "made a handle of %u bytes in %.3f ms\n", (unsigned)handle_size,
            milliseconds() - start);
    const offer message = {size, handle_size};
    send_bytes(&message, sizeof message);
    send_bytes(handle, handle_size);
    check(umfPutIPCHandle(handle));
}

/* Opens what send_block sent, through a pool over the same kind of provider. */
static inline void* receive_block(umf_memory_pool_handle_t pool, size_t* size) {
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
    fprintf(stderr, "opened the block in %.3f ms\n", milliseconds() - start);
    free(handle);
    *size = message.block_size;
    return block;
}

static inline void send_done(void) {
    send_bytes("!", 1);
}

static inline void wait_until_done(void) {
    char done;
    receive_bytes(&done, 1);
}

/* Every word differs from every other, so a mapping of the wrong pages can't pass. */
static inline void write_pattern(uint64_t* words, size_t size, uint64_t mark) {
    for (size_t i = 0; i < size / sizeof *words; ++i) {
        words[i] = i * 4 + mark;
    }
}

static inline void verify_pattern(const uint64_t* words, size_t size, uint64_t mark) {
    for (size_t i = 0; i < size / sizeof *words; ++i) {
        require(words[i] == i * 4 + mark, "the block does not hold what the peer wrote");
    }
}

#endif
