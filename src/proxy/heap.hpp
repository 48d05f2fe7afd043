// The pool behind malloc, and which requests it takes.
#pragma once

#include "heap/fast_path.hpp"

#include <umf/ext/proxy.h>

#include <atomic>

namespace umf::proxy {

// The ways to ask for a new block.
enum class Door { Malloc, Calloc, Realloc, Aligned };

// It is never destroyed: threads and exit handlers use it to the last moment.
struct Heap {
    // NULL until the other members are set.
    std::atomic<umf_memory_pool_handle_t> pool{nullptr};
    size_t threshold = 0;
    // The C library's code. A program's own malloc may pass its requests on to ours, and then any
    // caller may be the C library.
    Range c_library;
    // Smaller requests by the C library stay out of the pool.
    size_t c_library_threshold = 0;
    // Where a program has its own free, that may know only what the program's own functions and the
    // next allocator give. So those that it left to us stay out of the pool.
    bool shut[4] = {};
    // A thread uses these only once it has its cache. The second serves no size unless every
    // request is for the pool, whoever makes it.
    umf::heap::BorrowedFastPath borrowed;
    umf::heap::FastPath for_new_blocks;
    // Under the profiler neither of those gives a block, and this takes the place of the second.
    umf::heap::FastPath for_counted_blocks;
};

extern UMF_HIDDEN constinit Heap heap;

// The thread is binding pages to a node for the pool. hwloc allocates while it does that.
[[gnu::tls_model("initial-exec")]] extern UMF_HIDDEN constinit thread_local bool is_binding;

UMF_INLINE umf_memory_pool_handle_t the_pool() {
    return heap.pool.load(std::memory_order_acquire);
}

// NULL if the request is for the next allocator.
UMF_INLINE umf_memory_pool_handle_t pool_for(size_t size, const void* caller, Door door) {
    umf_memory_pool_handle_t pool = the_pool();
    if (pool == nullptr || size < heap.threshold || is_binding) [[unlikely]] {
        return nullptr;
    }
    if (heap.c_library.contains(address_of(caller))) [[unlikely]] {
        const bool shut = heap.shut[static_cast<size_t>(door)];
        return shut || size < heap.c_library_threshold || umfxThreadHoldsLock() ? nullptr : pool;
    }
    return pool;
}

// Writes a line to standard error.
void say(const char* reason, const char* detail);

// Ends the process unless a step in making the heap has succeeded.
void check(umf_result_t result);

// Ends the process with status 255.
[[noreturn]] void give_up(const char* reason, const char* detail = "");

} // namespace umf::proxy
