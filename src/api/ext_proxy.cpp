#include "core/pool.hpp"
#include "heap/slab_heap.hpp"
#include "observe/profiler.hpp"
#include "utils/os/system.hpp"

#include <umf/ext/proxy.h>

using namespace umf;

namespace {

bool contains(umf_memory_pool_handle_t pool, const void* pointer) {
    return pool != nullptr && Pool::from(pool)->contains(pointer);
}

UMF_NOINLINE void free_slowly(umf_memory_pool_handle_t pool, void* pointer,
                              void (*otherwise)(void*)) {
    const os::KeepLastError kept;
    if (contains(pool, pointer)) {
        report_cleanup(Pool::from(pool)->free(pointer));
    } else if (otherwise != nullptr) {
        otherwise(pointer);
    }
}

} // namespace

bool umfxPoolContains(umf_memory_pool_handle_t pool, const void* ptr) {
    return contains(pool, ptr);
}

void umfxPoolFreeOr(umf_memory_pool_handle_t pool, void* ptr, void (*otherwise)(void*)) {
    if (ptr == nullptr) {
        return;
    }
    heap::SlabHeap* heap = pool != nullptr ? Pool::from(pool)->cached_heap() : nullptr;
    if (heap == nullptr || !heap->try_free(ptr)) [[unlikely]] {
        free_slowly(pool, ptr, otherwise);
    }
}

umf_result_t umfxPoolGetFastPath(umf_memory_pool_handle_t pool, unsigned version, void* path) {
    if (pool == nullptr || path == nullptr) {
        return fail_null();
    }
    heap::SlabHeap* heap = Pool::from(pool)->cached_heap();
    heap = heap != nullptr ? heap : Pool::from(pool)->watched_heap();
    if (heap == nullptr || version != heap::FastPath::kVersion) {
        return fail(kNotSupported, "the pool has no fast path of version %u", version);
    }
    const auto mirror_cache = [](const void* given, heap::CacheFront** mirror) {
        static_cast<heap::SlabHeap*>(const_cast<void*>(given))->mirror_cache(mirror);
    };
    *static_cast<heap::BorrowedFastPath*>(path) = {heap->path(), &heap::page_map, mirror_cache};
    return kOk;
}

size_t* umfxThreadBytesUntilSample(void) {
    return profile::bytes_until_sample();
}

bool umfxThreadHoldsLock(void) {
    return inside_fork_gate();
}
