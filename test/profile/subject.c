// A program to profile. Each argument is a step; `wait` prints a line and then reads one.
#define _GNU_SOURCE
#include <umf/ext/cuda_stream_pool.h>
#include <umf/ext/deferred.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_proxy.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))

enum { kRing = 4096, kBlocks = 100, kThreads = 4 };

static void* volatile sink;

static void require(int condition) {
    if (!condition) {
        abort();
    }
}

static size_t random_size(unsigned* seed) {
    return 16 + (size_t)rand_r(seed) % 1009;
}

static inline __attribute__((always_inline)) void forget(size_t size) {
    sink = malloc(size); // the leak
}

static SITE void planted_leak(size_t size) {
    forget(size); // the inlined call
}

// Allocates 2 GB and leaks a hundredth, in the same sizes and between the other blocks.
static SITE void serve(void) {
    static void* ring[kRing];
    static unsigned seed = 1;
    for (unsigned request = 0; request < 4000000; ++request) {
        if (request % 100 == 0) {
            planted_leak(random_size(&seed));
            continue;
        }
        void** slot = &ring[rand_r(&seed) % kRing];
        free(*slot);
        *slot = malloc(random_size(&seed));
    }
}

static SITE void by_malloc(void) {
    sink = malloc(1000);
}
static SITE void by_calloc(void) {
    sink = calloc(20, 100);
}
static SITE void by_realloc(void) {
    sink = realloc(realloc(malloc(100), 2900), 3000);
}
static SITE void by_alignment(void) {
    sink = aligned_alloc(512, 4096);
}
static SITE void by_large_block(void) {
    sink = malloc(1 << 20);
}
static SITE void by_failed_realloc(void) {
    static volatile size_t too_much = SIZE_MAX / 2;
    require(realloc(malloc(5000), too_much) == NULL);
}
static SITE void all_freed(void) {
    free(realloc(calloc(1, 300), 1 << 20));
    free(aligned_alloc(4096, 4096));
    sink = realloc(malloc(40), 0);
}

static SITE void every_door(void) {
    for (int i = 0; i < kBlocks; ++i) {
        by_malloc();
        by_calloc();
        by_realloc();
        by_alignment();
        by_large_block();
        by_failed_realloc();
        all_freed();
    }
}

static umfx_fence_status_t is_done(void* context) {
    (void)context;
    return UMFX_FENCE_COMPLETE;
}

static SITE void in_pool(const umf_memory_pool_ops_t* ops, int destroys) {
    const umfx_fence_t fence = {.query = is_done};
    umf_os_memory_provider_params_handle_t host = NULL;
    umf_disjoint_pool_params_handle_t params = NULL;
    umf_memory_provider_handle_t provider = NULL;
    umf_memory_pool_handle_t pool = NULL;
    require(!umfOsMemoryProviderParamsCreate(&host) &&
            !umfMemoryProviderCreate(umfOsMemoryProviderOps(), host, &provider) &&
            (ops != umfDisjointPoolOps() || !umfDisjointPoolParamsCreate(&params)) &&
            !umfPoolCreate(ops, provider, params, 0, &pool));
    for (int i = 0; i < kBlocks; ++i) {
        char* kept = umfPoolMalloc(pool, 700);
        require(umfPoolFree(pool, kept + 1) != UMF_RESULT_SUCCESS);
        require(!umfPoolFree(pool, umfPoolMalloc(pool, 700)) && !umfFree(umfPoolMalloc(pool, 9)));
        require(!umfxPoolFreeWhen(pool, umfPoolMalloc(pool, 700), &fence));
    }
    require(!destroys || !umfPoolDestroy(pool));
}

static umf_result_t name_of_clients_pool(void* pool, const char** name) {
    (void)pool;
    *name = "clients";
    return UMF_RESULT_SUCCESS;
}

static void pools(void) {
    umf_memory_pool_ops_t clients = *umfScalablePoolOps();
    clients.get_name = name_of_clients_pool;
    in_pool(umfDisjointPoolOps(), 0);
    in_pool(umfProxyPoolOps(), 0);
    in_pool(&clients, 0);
    in_pool(umfScalablePoolOps(), 1);
}

static SITE void on_gpu(void) {
    umf_memory_provider_handle_t provider = NULL;
    umfx_cuda_stream_pool_handle_t pool = NULL;
    require(!umfxCUDAMemoryProviderCreate(0, &provider) &&
            !umfxCUDAStreamPoolCreate(provider, &pool));
    for (int i = 0; i < 3 * kBlocks; ++i) {
        void* block = NULL;
        require(!umfxCUDAStreamPoolMalloc(pool, 1000, NULL, &block));
        require(i % 3 != 1 || !umfxCUDAStreamPoolFree(pool, block, NULL));
        require(i % 3 != 2 || !umfxCUDAStreamPoolFreeAfterStreams(pool, block, NULL, 0));
    }
}

static SITE void on_signal(int number) {
    sink = malloc((size_t)number);
}

static SITE void with_alloca(size_t size, void (*then)(void)) {
    sink = alloca(size);
    then();
    sink = NULL;
}

static SITE void raises(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static SITE void recurse(int depth) { // NOLINT(misc-no-recursion)
    depth != 0 ? recurse(depth - 1) : by_calloc();
    sink = NULL;
}

// Frees what other threads allocated.
static SITE void* exchange_blocks(void* unused) {
    static void* shared;
    for (int i = 0; i < 5000; ++i) {
        free(__atomic_exchange_n(&shared, malloc(64), __ATOMIC_ACQ_REL));
    }
    return unused;
}

// The child frees one block of its parent's, and keeps one of its own.
static SITE void fork_child(void) {
    void* parents = malloc(7000);
    if (fork() == 0) {
        free(parents);
        by_malloc();
        _exit(0);
    }
    int status = 1;
    require(wait(&status) > 0 && status == 0);
}

static void fork_among_threads(void) {
    pthread_t threads[kThreads];
    for (int i = 0; i < kThreads; ++i) {
        require(pthread_create(&threads[i], NULL, exchange_blocks, NULL) == 0);
    }
    for (int i = 0; i < kThreads; ++i) {
        fork_child();
    }
    for (int i = 0; i < kThreads; ++i) {
        pthread_join(threads[i], NULL);
    }
}

static void odd_frames(void) {
    with_alloca((size_t)getpid() % 64 + 100, by_malloc);
    with_alloca((size_t)getpid() % 64 + 900, raises);
    recurse(500);
}

static void close_descriptors(void) {
    closefrom(3);
}

static void wait_for_line(void) {
    char byte = '\n';
    require(write(1, &byte, 1) == 1 && read(0, &byte, 1) >= 0);
}

int main(int argc, char** argv) {
    const struct {
        const char* name;
        void (*run)(void);
    } steps[] = {{"serve", serve},       {"doors", every_door},   {"pools", pools},
                 {"frames", odd_frames}, {"wait", wait_for_line}, {"threads", fork_among_threads},
                 {"abort", abort},       {"gpu", on_gpu},         {"close", close_descriptors}};
    for (int i = 1; i < argc; ++i) {
        for (size_t step = 0; step < sizeof steps / sizeof *steps; ++step) {
            if (strcmp(argv[i], steps[step].name) == 0) {
                steps[step].run();
            }
        }
    }
    return 0;
}
