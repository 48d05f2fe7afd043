/* What a buffer that other ranks can reach costs, beside MPI's own ways to get one. It prints the
 * processor time of rank 0, since ranks that share cores spend most of their time waiting. It needs
 * ranks 0 and 1 on one node, and the last rank on another. */
#define _POSIX_C_SOURCE 200809L
#include "heap.h"

enum { TRIALS = 5 };

static heap shared;
static int size;
static uint64_t* copy;
/* Blocks of rank 1 and of the last rank: from the pool, and from MPI_Alloc_mem. */
static reference near[2];
static reference far[2];
static const uint64_t* near_in_window;

/* Each page is written, as any use of a new buffer would. */
static void touch(volatile char* block) {
    for (int offset = 0; offset < size; offset += 4096) {
        block[offset] = 1;
    }
}

static void make_in_pool(void) {
    void* block = umfPoolMalloc(shared.pool, size);
    require(block != NULL, umfxLastErrorText());
    touch(block);
    refer_to(&shared, block, size);
    check(umfFree(block));
}

static void* allocate_and_attach(void) {
    void* block;
    MPI_Alloc_mem(size, MPI_INFO_NULL, &block);
    MPI_Win_attach(shared.window, block, size);
    return block;
}

static void detach_and_free(void* block) {
    MPI_Win_detach(shared.window, block);
    MPI_Free_mem(block);
}

static void make_by_alloc_mem(void) {
    void* block = allocate_and_attach();
    touch(block);
    detach_and_free(block);
}

static void make_shared_window(void) {
    void* block;
    MPI_Win window;
    MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, shared.node, &block, &window);
    touch(block);
    MPI_Win_free(&window);
}

static void read_by_get(const reference* block) {
    get_from_afar(&shared, block, copy);
    verify_pattern(copy, size, PRODUCER_MARK);
}

static void read_near_in_pool(void) {
    void* block = open_nearby(&near[0]);
    verify_pattern(block, size, PRODUCER_MARK);
    check(umfCloseIPCHandle(block));
}
static void read_near_alloc_mem(void) {
    read_by_get(&near[1]);
}
static void read_near_in_window(void) {
    verify_pattern(near_in_window, size, PRODUCER_MARK);
}
static void read_far_in_pool(void) {
    read_by_get(&far[0]);
}
static void read_far_alloc_mem(void) {
    read_by_get(&far[1]);
}

static double processor_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* The best of several trials. Ranks that take no part serve gets from within the barrier. */
static void measure(const char* name, void (*step)(void), int rounds, int takes_part) {
    double best = 1e30;
    for (int trial = 0; trial < TRIALS; ++trial) {
        const double start = processor_microseconds();
        for (int round = 0; takes_part && round < rounds; ++round) {
            step();
        }
        const double each = (processor_microseconds() - start) / rounds;
        best = each < best ? each : best;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank_in(MPI_COMM_WORLD) == 0) {
        printf("%5d KiB  %-48s %9.2f us\n", size >> 10, name, best);
    }
}

static void measure_all(int rank, int last_rank) {
    measure("make and free: pool", make_in_pool, 100, rank == 0);
    measure("make and free: MPI_Alloc_mem", make_by_alloc_mem, 100, rank == 0);
    measure("make and free: MPI_Win_allocate_shared", make_shared_window, 3, 1);

    uint64_t* blocks[3] = {umfPoolMalloc(shared.pool, size), allocate_and_attach()};
    MPI_Win window;
    MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, shared.node, &blocks[2], &window);
    copy = malloc(size);
    require(blocks[0] != NULL && copy != NULL, "out of memory");
    for (int i = 0; i < 3; ++i) {
        write_pattern(blocks[i], size, PRODUCER_MARK);
    }
    near[0] = far[0] = refer_to(&shared, blocks[0], size);
    near[1] = (reference){.owner = rank, .size = size};
    MPI_Get_address(blocks[1], &near[1].address);
    far[1] = near[1];
    MPI_Bcast(near, sizeof near, MPI_BYTE, 1, MPI_COMM_WORLD);
    MPI_Bcast(far, sizeof far, MPI_BYTE, last_rank, MPI_COMM_WORLD);
    MPI_Aint length;
    int unit;
    MPI_Win_shared_query(window, 1, &length, &unit, &near_in_window);

    measure("read on this node: pool", read_near_in_pool, 20, rank == 0);
    measure("read on this node: MPI_Alloc_mem", read_near_alloc_mem, 5, rank == 0);
    measure("read on this node: MPI_Win_allocate_shared", read_near_in_window, 20, rank == 0);
    measure("read from the other node: pool", read_far_in_pool, 5, rank == 0);
    measure("read from the other node: MPI_Alloc_mem", read_far_alloc_mem, 5, rank == 0);

    free(copy);
    MPI_Win_free(&window);
    detach_and_free(blocks[1]);
    check(umfFree(blocks[0]));
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    open_heap(&shared);
    const int rank = rank_in(MPI_COMM_WORLD);
    require(rank != 0 || (is_on_this_node(&shared, 1) && !is_on_this_node(&shared, ranks - 1)),
            "run it on two nodes, with two ranks on each");
    for (size = 4 << 10; size <= 1 << 20; size *= 256) {
        measure_all(rank, ranks - 1);
    }
    close_heap(&shared);
    MPI_Finalize();
    return 0;
}
