/* Every rank allocates blocks of many sizes, alone and when it likes, and reads every other rank's:
 * with no copy on its own node, and by one-sided gets from the others. */
#include "heap.h"

enum { BLOCKS = 100, LARGEST = 2 << 20 };

static int size_of(int index) {
    return index % 25 == 0 ? LARGEST : 64 * (1 + index * index);
}

static uint64_t mark_of(int rank, int index) {
    return (uint64_t)(rank * BLOCKS + index) << 32;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const int rank = rank_in(MPI_COMM_WORLD);
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    heap shared;
    open_heap(&shared);

    uint64_t* blocks[BLOCKS];
    static reference own[BLOCKS];
    for (int i = 0; i < BLOCKS; ++i) {
        blocks[i] = umfPoolMalloc(shared.pool, size_of(i));
        require(blocks[i] != NULL, umfxLastErrorText());
        write_pattern(blocks[i], size_of(i), mark_of(rank, i));
        own[i] = refer_to(&shared, blocks[i], size_of(i));
    }
    reference* all = malloc(ranks * sizeof own);
    uint64_t* copy = malloc(LARGEST);
    require(all != NULL && copy != NULL, "out of memory");
    MPI_Allgather(own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, MPI_COMM_WORLD);

    int opened = 0;
    int fetched = 0;
    uint64_t* neighbours_first = NULL;
    for (int i = 0; i < ranks * BLOCKS; ++i) {
        const reference* block = &all[i];
        const uint64_t mark = mark_of(block->owner, i % BLOCKS);
        if (!is_on_this_node(&shared, block->owner)) {
            get_from_afar(&shared, block, copy);
            verify_pattern(copy, block->size, mark);
            ++fetched;
        } else if (block->owner != rank) {
            uint64_t* words = open_nearby(block);
            verify_pattern(words, block->size, mark);
            if (opened++ == 0) {
                neighbours_first = words;
            } else {
                check(umfCloseIPCHandle(words));
            }
        }
    }
    require(opened != 0 && fetched != 0, "run it on two nodes or more, with two ranks on each");

    /* It was no copy: the owner's later write shows in the block that is still open. */
    MPI_Barrier(MPI_COMM_WORLD);
    write_pattern(blocks[0], size_of(0), CONSUMER_MARK);
    MPI_Barrier(MPI_COMM_WORLD);
    verify_pattern(neighbours_first, size_of(0), CONSUMER_MARK);
    check(umfCloseIPCHandle(neighbours_first));

    for (int i = 0; i < BLOCKS; ++i) {
        check(umfFree(blocks[i]));
    }
    close_heap(&shared);
    printf("rank %d: opened %d blocks, fetched %d; attachments for its own %d: %d\n", rank, opened,
           fetched, BLOCKS, shared.attachments);
    require(shared.attachments == 1 && shared.detachments == 1, "memory was registered again");
    free(copy);
    free(all);
    MPI_Finalize();
    return 0;
}
