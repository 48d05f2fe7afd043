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

static inline double milliseconds(void) {
#ifdef _WIN32
    return 1e3 * clock() / CLOCKS_PER_SEC; /* elapsed time there, not processor time */
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
#endif
}

#endif
