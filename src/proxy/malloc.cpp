// The C library's allocation functions. The C++ runtime builds `new` and `delete` on these.
#include "proxy/heap.hpp"
#include "proxy/next.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <unistd.h>

#define UMF_CALLER __builtin_return_address(0)

namespace umf::proxy {
namespace {

// Ours, unless the program has its own, whose free will get the block. The loader chooses; volatile
// keeps the compiler from doing so.
void* (*const volatile programs_malloc)(size_t) = &::malloc;
void* (*const volatile programs_realloc)(void*, size_t) = &::realloc;

// This library is loaded at the start, so it may use the quickest kind of TLS. NULL until the
// thread has a cache.
[[gnu::tls_model("initial-exec")]] constinit thread_local umf::heap::CacheFront* cache = nullptr;

// The profiler's count. Without one it points to 0, and so is never written through.
constinit size_t no_count = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local size_t* bytes_until_sample = &no_count;

// The fast path under the profiler: the pool itself serves the block that is to be sampled.
template <class Attempt>
UMF_INLINE bool try_counted(size_t size, Attempt attempt) {
    size_t& left = *bytes_until_sample;
    if (size < left && cache == nullptr) {
        __builtin_unreachable(); // A thread gets its count only with its cache.
    }
    if (size >= left || !attempt(heap.for_counted_blocks)) {
        return false;
    }
    left -= size;
    return true;
}

// For after a call into the pool, which may have given the thread its cache.
UMF_INLINE void find_cache() {
    if (cache == nullptr && the_pool() != nullptr && heap.borrowed.mirror_cache != nullptr)
        [[unlikely]] {
        heap.borrowed.mirror_cache(heap.borrowed.path.heap, &cache);
        if (size_t* count = cache != nullptr ? umfxThreadBytesUntilSample() : nullptr) {
            bytes_until_sample = count;
        }
    }
}

UMF_COLD void* refuse(int error) {
    errno = error;
    return nullptr;
}

UMF_INLINE void* checked(void* block) {
    find_cache();
    return block != nullptr ? block : refuse(ENOMEM);
}

UMF_NOINLINE void* allocate(size_t size, const void* caller, Door door) {
    umf_memory_pool_handle_t pool = pool_for(size, caller, door);
    return pool != nullptr ? checked(umfPoolMalloc(pool, size)) : next::malloc(size);
}

UMF_NOINLINE void* allocate_zeroed(size_t count, size_t size, const void* caller) {
    if (void* block = nullptr; try_counted(count * size, [&](auto& path) {
            return path.try_allocate_zeroed(*cache, count, size, block);
        })) {
        return block;
    }
    umf_memory_pool_handle_t pool = pool_for(saturating_product(count, size), caller, Door::Calloc);
    return pool != nullptr ? checked(umfPoolCalloc(pool, count, size)) : next::calloc(count, size);
}

// `alignment` is a power of two.
void* allocate_aligned(size_t size, size_t alignment, const void* caller) {
    umf_memory_pool_handle_t pool = pool_for(size, caller, Door::Aligned);
    return pool != nullptr
               ? checked(umfPoolAlignedMalloc(pool, std::max<size_t>(size, 1), alignment))
               : next::memalign(alignment, size);
}

UMF_NOINLINE void free_slowly(void* block) {
    umfxPoolFreeOr(the_pool(), block, [](void* foreign) { next::free(foreign); });
    find_cache();
}

UMF_NOINLINE void* reallocate(void* block, size_t size, const void* caller) {
    // A block may stay where it is with no cache, and a thread that has lost that has no count.
    if (cache != nullptr && cache->shard.load(std::memory_order_relaxed) != nullptr &&
        try_counted(size, [&](auto& path) {
            return block != nullptr
                       ? path.try_reallocate(*heap.borrowed.pages, *cache, block, size, free_slowly)
                       : path.try_allocate(*cache, size, block);
        })) {
        return block;
    }
    if (block == nullptr) {
        return allocate(size, caller, Door::Realloc);
    }
    umf_memory_pool_handle_t pool = the_pool();
    if (!umfxPoolContains(pool, block)) {
        return next::realloc(block, size);
    }
    void* moved = umfPoolRealloc(pool, block, size);
    return size != 0 ? checked(moved) : nullptr;
}

char* copy_text(const char* text, size_t length) {
    auto* copy = static_cast<char*>(programs_malloc(length + 1));
    if (copy != nullptr) {
        std::memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

size_t page_size() {
    return static_cast<size_t>(getpagesize());
}

} // namespace
} // namespace umf::proxy

using namespace umf;
using namespace umf::proxy;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) noexcept {
    void* block = nullptr;
    if (cache != nullptr && proxy::heap.for_new_blocks.try_allocate(*cache, size, block))
        [[likely]] {
        return block;
    }
    return try_counted(size, [&](auto& path) { return path.try_allocate(*cache, size, block); })
               ? block
               : allocate(size, UMF_CALLER, Door::Malloc);
}

void free(void* block) noexcept {
    if ((cache == nullptr ||
         !proxy::heap.borrowed.path.try_free(*proxy::heap.borrowed.pages, *cache, block)) &&
        block != nullptr) [[unlikely]] {
        free_slowly(block);
    }
}

void* calloc(size_t count, size_t size) noexcept {
    void* block = nullptr;
    if (cache != nullptr &&
        proxy::heap.for_new_blocks.try_allocate_zeroed(*cache, count, size, block)) [[likely]] {
        return block;
    }
    return allocate_zeroed(count, size, UMF_CALLER);
}

void* realloc(void* block, size_t size) noexcept {
    if (cache != nullptr &&
        (block != nullptr ? proxy::heap.borrowed.path.try_reallocate(
                                *proxy::heap.borrowed.pages, *cache, block, size, free_slowly)
                          : proxy::heap.for_new_blocks.try_allocate(*cache, size, block)))
        [[likely]] {
        return block;
    }
    return reallocate(block, size, UMF_CALLER);
}

void* reallocarray(void* block, size_t count, size_t size) noexcept {
    const size_t bytes = saturating_product(count, size);
    return bytes != SIZE_MAX ? programs_realloc(block, bytes) : refuse(ENOMEM);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
    return std::has_single_bit(alignment) ? allocate_aligned(size, alignment, UMF_CALLER)
                                          : refuse(EINVAL);
}

// Like glibc's, it takes the next power of two for any other alignment.
void* memalign(size_t alignment, size_t size) noexcept {
    return alignment <= std::bit_floor(SIZE_MAX)
               ? allocate_aligned(size, std::bit_ceil(alignment), UMF_CALLER)
               : refuse(EINVAL);
}

int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
    if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) {
        return EINVAL;
    }
    const int kept = errno;
    void* block = allocate_aligned(size, alignment, UMF_CALLER);
    errno = kept;
    if (block == nullptr) {
        return ENOMEM;
    }
    *out = block;
    return 0;
}

void* valloc(size_t size) noexcept {
    return allocate_aligned(size, page_size(), UMF_CALLER);
}

void* pvalloc(size_t size) noexcept {
    return rounding_overflows(size, page_size())
               ? refuse(ENOMEM)
               : allocate_aligned(round_up(size, page_size()), page_size(), UMF_CALLER);
}

size_t malloc_usable_size(void* block) noexcept {
    umf_memory_pool_handle_t pool = the_pool();
    if (!umfxPoolContains(pool, block)) {
        return next::usable_size(block);
    }
    size_t size = 0;
    return umfPoolMallocUsableSize(pool, block, &size) == UMF_RESULT_SUCCESS ? size : 0;
}

// glibc's would count as its own requests, which a shared heap leaves out when they are small.
char* strdup(const char* text) noexcept {
    return copy_text(text, std::strlen(text));
}

char* strndup(const char* text, size_t most) noexcept {
    return copy_text(text, strnlen(text, most));
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
