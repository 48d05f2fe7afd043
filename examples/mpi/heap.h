/* A heap whose every block other ranks can reach: on this node by opening it, and from any other by
 * MPI_Get. MPI's default is to abort at an error, so its results are not checked. */
#ifndef EXAMPLE_MPI_HEAP_H
#define EXAMPLE_MPI_HEAP_H

#include "../ipc/common.h"

#include <mpi.h>
#include <string.h>

#include <umf/ext/ipc.h>
#include <umf/ext/observer.h>
#include <umf/pools/pool_scalable.h>

typedef struct heap {
    umf_memory_pool_handle_t pool;
    MPI_Win window;
    MPI_Comm node;
    int attachments;
    int detachments;
} heap;

/* Plain bytes, for any message. */
typedef struct reference {
    int owner;
    int size;
    MPI_Aint address;
    size_t handle_size;
    unsigned char handle[512];
} reference;

/* These run on the thread that makes the pool grow or shrink. If several threads use the pool, ask
 * for MPI_THREAD_MULTIPLE. */
static umf_result_t attach(void* context, void* base, size_t size) {
    heap* self = context;
    ++self->attachments;
    return MPI_Win_attach(self->window, base, (MPI_Aint)size) == MPI_SUCCESS
               ? UMF_RESULT_SUCCESS
               : UMF_RESULT_ERROR_OUT_OF_RESOURCES;
}

static void detach(void* context, void* base, size_t size) {
    heap* self = context;
    (void)size;
    ++self->detachments;
    MPI_Win_detach(self->window, base);
}

static inline int rank_in(MPI_Comm group) {
    int rank;
    MPI_Comm_rank(group, &rank);
    return rank;
}

/* Collective. */
static inline void open_heap(heap* self) {
    *self = (heap){0};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &self->node);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &self->window);

    umf_os_memory_provider_params_handle_t host;
    check(umfOsMemoryProviderParamsCreate(&host));
    check(umfOsMemoryProviderParamsSetVisibility(host, UMF_MEM_MAP_SHARED));
    umf_memory_provider_handle_t provider;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), host, &provider));
    check(umfOsMemoryProviderParamsDestroy(host));

    /* Open MPI may allow a window only 32 or 64 attachments, so the pool grows in long steps. */
    umf_scalable_pool_params_handle_t steps;
    check(umfScalablePoolParamsCreate(&steps));
    check(umfScalablePoolParamsSetGranularity(steps, (size_t)64 << 20));
    check(umfPoolCreate(umfScalablePoolOps(), provider, steps, UMF_POOL_CREATE_FLAG_OWN_PROVIDER,
                        &self->pool));
    check(umfScalablePoolParamsDestroy(steps));

    const umfx_pool_observer_t observer = {self, attach, detach};
    check(umfxPoolAddObserver(self->pool, &observer));
    MPI_Win_lock_all(MPI_MODE_NOCHECK, self->window);
}

/* Collective. */
static inline void close_heap(heap* self) {
    MPI_Win_unlock_all(self->window);
    MPI_Barrier(MPI_COMM_WORLD);
    check(umfPoolDestroy(self->pool));
    MPI_Win_free(&self->window);
    MPI_Comm_free(&self->node);
}

/* For a block that has been written. */
static inline reference refer_to(const heap* self, const void* block, int size) {
    reference made = {.owner = rank_in(MPI_COMM_WORLD), .size = size};
    MPI_Win_sync(self->window);
    MPI_Get_address(block, &made.address);
    umf_ipc_handle_t handle;
    check(umfGetIPCHandle(block, &handle, &made.handle_size));
    require(made.handle_size <= sizeof made.handle, "the handle is too long");
    memcpy(made.handle, handle, made.handle_size);
    check(umfPutIPCHandle(handle));
    return made;
}

static inline int is_on_this_node(const heap* self, int rank) {
    MPI_Group world;
    MPI_Group node;
    int found;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Comm_group(self->node, &node);
    MPI_Group_translate_ranks(world, 1, &rank, node, &found);
    MPI_Group_free(&world);
    MPI_Group_free(&node);
    return found != MPI_UNDEFINED;
}

/* The owner's own pages, until umfCloseIPCHandle. */
static inline void* open_nearby(const reference* block) {
    void* opened;
    size_t size;
    check(umfxIPCOpen(block->handle, block->handle_size, UMFX_IPC_OPEN_DEFAULT, &opened, &size));
    return opened;
}

/* Nothing holds the block meanwhile: its owner must not free it until told. */
static inline void get_from_afar(const heap* self, const reference* block, void* copy) {
    MPI_Get(copy, block->size, MPI_BYTE, block->owner, block->address, block->size, MPI_BYTE,
            self->window);
    MPI_Win_flush(block->owner, self->window);
}

#endif
