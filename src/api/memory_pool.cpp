#include "core/api_calls.hpp"
#include "heap/slab_heap.hpp"
#include "ipc/hand_over.hpp"
#include "ipc/importer.hpp"
#include "observe/monitor.hpp"
#include "observe/profiler.hpp"

#include <umf/ext/hooks.h>
#include <umf/memory_pool.h>

using namespace umf;

namespace {

UMF_COLD void* refuse_allocation(const char* function = UMF_CALLER_NAME) {
    fail_null(function);
    return nullptr;
}

UMF_COLD umf_result_t fail_unknown_address(const void* pointer) {
    return fail(kInvalidArgument, "%p is in no tracked pool", pointer);
}

UMF_INLINE Pool* pool_at(const void* pointer) {
    umf_memory_pool_t* found = find_pool(pointer);
    return found != nullptr ? &Pool::from(found)->whole() : nullptr;
}

UMF_INLINE umf_result_t free_to(Pool& pool, void* pointer) {
    heap::SlabHeap* heap = pool.cached_heap();
    if (heap != nullptr && heap->try_free(pointer)) [[likely]] {
        return kOk;
    }
    return pool.free(pointer);
}

} // namespace

umf_result_t umfPoolCreate(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
                           const void* params, umf_pool_create_flags_t flags,
                           umf_memory_pool_handle_t* pool) {
    if (ops == nullptr || provider == nullptr || pool == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    UMF_TRY(Pool::create(*ops, *Provider::from(provider), params, flags).store(pool));
    profile::watch_if_wanted(*Pool::from(*pool));
    monitor::start_if_wanted();
    return kOk;
}

umf_result_t umfPoolDestroy(umf_memory_pool_handle_t pool) {
    if (pool == nullptr) {
        return fail_null();
    }
    UMF_TRY(api::check_initialized());
    if (&Pool::from(pool)->whole() != pool) {
        return fail(kInvalidArgument, "the pool is a tier; destroy the tiered pool first");
    }
    ipc::end_sharing_of(*Pool::from(pool));
    umf_result_t result = ipc::close_mappings_of(*Pool::from(pool));
    keep_first_failure(result, Pool::from(pool)->destroy());
    return result;
}

void* umfPoolMalloc(umf_memory_pool_handle_t pool, size_t size) {
    if (pool == nullptr) [[unlikely]] {
        return refuse_allocation();
    }
    heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
    void* block = nullptr;
    if (heap != nullptr && heap->try_allocate(size, block)) [[likely]] {
        return block;
    }
    return Pool::from(pool)->malloc(size);
}

void* umfPoolAlignedMalloc(umf_memory_pool_handle_t pool, size_t size, size_t alignment) {
    if (pool == nullptr) [[unlikely]] {
        return refuse_allocation();
    }
    heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
    void* block = nullptr;
    if (heap != nullptr && heap->try_allocate(size, alignment, block)) [[likely]] {
        return block;
    }
    return Pool::from(pool)->aligned_malloc(size, alignment);
}

void* umfPoolCalloc(umf_memory_pool_handle_t pool, size_t count, size_t size) {
    if (pool == nullptr) [[unlikely]] {
        return refuse_allocation();
    }
    heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
    void* block = nullptr;
    if (heap != nullptr && heap->path().try_allocate_zeroed(heap->front(), count, size, block))
        [[likely]] {
        return block;
    }
    return Pool::from(pool)->calloc(count, size);
}

void* umfPoolRealloc(umf_memory_pool_handle_t pool, void* ptr, size_t size) {
    if (pool == nullptr) [[unlikely]] {
        return refuse_allocation();
    }
    heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
    const auto free_slowly = [&](void* old) { report_cleanup(Pool::from(pool)->free(old)); };
    if (heap != nullptr && heap->path().try_reallocate(heap::page_map, heap->front(), ptr, size,
                                                       free_slowly)) [[likely]] {
        return ptr;
    }
    return Pool::from(pool)->realloc(ptr, size);
}

umf_result_t umfPoolMallocUsableSize(umf_memory_pool_handle_t pool, const void* ptr, size_t* size) {
    if (pool == nullptr) [[unlikely]] {
        return fail_null();
    }
    if (heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
        heap != nullptr && size != nullptr) {
        if (const size_t usable = heap->path().try_usable_size(heap::page_map, ptr)) [[likely]] {
            *size = usable;
            return kOk;
        }
    }
    return Pool::from(pool)->usable_size(ptr, size);
}

umf_result_t umfPoolFree(umf_memory_pool_handle_t pool, void* ptr) {
    if (pool == nullptr) [[unlikely]] {
        return fail_null();
    }
    return free_to(*Pool::from(pool), ptr);
}

umf_result_t umfFree(void* ptr) {
    umf_memory_pool_t* pool = find_pool(ptr);
    return pool != nullptr ? free_to(*Pool::from(pool), ptr) : fail_unknown_address(ptr);
}

void* umfxRealloc(void* ptr, size_t size) {
    Pool* pool = pool_at(ptr);
    if (pool == nullptr) [[unlikely]] {
        fail_unknown_address(ptr);
        return nullptr;
    }
    return umfPoolRealloc(pool, ptr, size);
}

umf_result_t umfxMallocUsableSize(const void* ptr, size_t* size) {
    if (umf_memory_pool_t* pool = find_pool(ptr)) [[likely]] {
        return umfPoolMallocUsableSize(pool, ptr, size);
    }
    if (ptr != nullptr || size == nullptr) {
        return ptr != nullptr ? fail_unknown_address(ptr) : fail_null();
    }
    *size = 0;
    return kOk;
}

umf_result_t umfxPoolGoodSize(umf_memory_pool_handle_t pool, size_t size, size_t* rounded) {
    if (pool == nullptr || rounded == nullptr) [[unlikely]] {
        return fail_null();
    }
    *rounded = Pool::from(pool)->good_size(size);
    return kOk;
}

umf_result_t umfPoolByPtr(const void* ptr, umf_memory_pool_handle_t* pool) {
    if (ptr == nullptr || pool == nullptr) [[unlikely]] {
        return fail_null();
    }
    *pool = pool_at(ptr);
    // Runtimes ask this of foreign pointers all the time, so a miss formats nothing.
    return *pool != nullptr ? kOk : refuse(kInvalidArgument, "the address is in no tracked pool");
}

umf_result_t umfPoolGetLastAllocationError(umf_memory_pool_handle_t pool) {
    return pool ? Pool::from(pool)->last_allocation_error() : fail_null();
}

umf_result_t umfPoolGetMemoryProvider(umf_memory_pool_handle_t pool,
                                      umf_memory_provider_handle_t* provider) {
    return pool && provider ? Result(&Pool::from(pool)->provider()).store(provider) : fail_null();
}

umf_result_t umfPoolGetName(umf_memory_pool_handle_t pool, const char** name) {
    return pool && name ? Pool::from(pool)->name(name) : fail_null();
}

umf_result_t umfPoolSetTag(umf_memory_pool_handle_t pool, void* tag, void** previous) {
    if (pool == nullptr) {
        return fail_null();
    }
    void* old = Pool::from(pool)->tag.exchange(tag);
    if (previous != nullptr) {
        *previous = old;
    }
    return kOk;
}

umf_result_t umfPoolGetTag(umf_memory_pool_handle_t pool, void** tag) {
    if (pool == nullptr || tag == nullptr) [[unlikely]] {
        return fail_null();
    }
    *tag = Pool::from(pool)->tag.load(std::memory_order_acquire);
    return kOk;
}

umf_result_t umfPoolTrimMemory(umf_memory_pool_handle_t pool, size_t keep) {
    if (pool == nullptr) {
        return fail_null();
    }
    ipc::drop_dead_mappings();
    return Pool::from(pool)->trim(keep);
}
