/** @file
 *  Defines the global `new` and `delete` on top of `malloc` and `free`, so that they reach the
 *  proxy library however the C++ runtime is linked. Include it in one source file of a program. It
 *  is empty in C. */
#ifndef UMF_PROXY_LIB_NEW_DELETE_H
#define UMF_PROXY_LIB_NEW_DELETE_H 1

#ifdef __cplusplus

#include <new>
#include <stdlib.h> // NOLINT(modernize-deprecated-headers): clients count on the global names
#ifdef _WIN32
#include <malloc.h>
#endif

/// @cond
// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline.

// A compiler that saw through both operators would take free() for the wrong partner of new.
#if defined(__GNUC__)
#define UMF_REPLACEMENT __attribute__((noinline))
#else
#define UMF_REPLACEMENT
#endif

namespace umf_proxy_detail {

// An alignment of 0 stands for malloc's own.
inline void* allocate(size_t size, size_t alignment) noexcept {
    size = size != 0 ? size : 1;
    if (alignment == 0) {
        return malloc(size);
    }
#ifdef _WIN32
    return _aligned_malloc(size, alignment);
#else
    const size_t rounded = (size + alignment - 1) & ~(alignment - 1);
    return rounded >= size ? aligned_alloc(alignment, rounded) : nullptr;
#endif
}

inline void free_aligned(void* block) noexcept {
#ifdef _WIN32
    _aligned_free(block);
#else
    free(block);
#endif
}

inline void* allocate_or_throw(size_t size, size_t alignment) {
    while (true) {
        if (void* block = allocate(size, alignment)) {
            return block;
        }
        const std::new_handler handler = std::get_new_handler();
        if (handler == nullptr) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
            throw std::bad_alloc();
#else
            abort();
#endif
        }
        handler();
    }
}

} // namespace umf_proxy_detail

#define UMF_REPLACE_PLAIN(allocation, release)                                                     \
    UMF_REPLACEMENT void* operator allocation(size_t size) {                                       \
        return umf_proxy_detail::allocate_or_throw(size, 0);                                       \
    }                                                                                              \
    UMF_REPLACEMENT void* operator allocation(size_t size, const std::nothrow_t&) noexcept {       \
        return umf_proxy_detail::allocate(size, 0);                                                \
    }                                                                                              \
    UMF_REPLACEMENT void operator release(void* block) noexcept {                                  \
        free(block);                                                                               \
    }                                                                                              \
    UMF_REPLACEMENT void operator release(void* block, const std::nothrow_t&) noexcept {           \
        free(block);                                                                               \
    }

#define UMF_REPLACE_ALIGNED(allocation, release)                                                   \
    UMF_REPLACEMENT void* operator allocation(size_t size, std::align_val_t alignment) {           \
        return umf_proxy_detail::allocate_or_throw(size, static_cast<size_t>(alignment));          \
    }                                                                                              \
    UMF_REPLACEMENT void* operator allocation(size_t size, std::align_val_t alignment,             \
                                              const std::nothrow_t&) noexcept {                    \
        return umf_proxy_detail::allocate(size, static_cast<size_t>(alignment));                   \
    }                                                                                              \
    UMF_REPLACEMENT void operator release(void* block, std::align_val_t) noexcept {                \
        umf_proxy_detail::free_aligned(block);                                                     \
    }                                                                                              \
    UMF_REPLACEMENT void operator release(void* block, size_t, std::align_val_t) noexcept {        \
        umf_proxy_detail::free_aligned(block);                                                     \
    }                                                                                              \
    UMF_REPLACEMENT void operator release(void* block, std::align_val_t,                           \
                                          const std::nothrow_t&) noexcept {                        \
        umf_proxy_detail::free_aligned(block);                                                     \
    }

UMF_REPLACE_PLAIN(new, delete)
UMF_REPLACE_PLAIN(new[], delete[])

#if defined(__cpp_sized_deallocation) || __cplusplus >= 201402L
UMF_REPLACEMENT void operator delete(void* block, size_t /*size*/) noexcept {
    free(block);
}

UMF_REPLACEMENT void operator delete[](void* block, size_t /*size*/) noexcept {
    free(block);
}
#endif

#ifdef __cpp_aligned_new
UMF_REPLACE_ALIGNED(new, delete)
UMF_REPLACE_ALIGNED(new[], delete[])
#endif

#undef UMF_REPLACE_ALIGNED
#undef UMF_REPLACE_PLAIN
#undef UMF_REPLACEMENT

// NOLINTEND(misc-definitions-in-headers)
/// @endcond

#endif

#endif
