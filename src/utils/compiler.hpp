// The compiler-specific constructs that the library uses, apart from those of thread_words.hpp.
#pragma once

#include <cstddef>

// clang-cl counts as MSVC: it links with the same runtime, whose thread_local needs no help.
#if defined(_MSC_VER)
#include <intrin.h>
#define UMF_INLINE __forceinline
#define UMF_NOINLINE __declspec(noinline)
#define UMF_COLD __declspec(noinline)
#define UMF_PRINTF(format_index)
#define UMF_FAST_TLS thread_local
#define UMF_HIDDEN
#define UMF_AT_LOAD(function) static const bool function##_ran = (function(), true);
#else
#define UMF_INLINE inline __attribute__((always_inline))
#define UMF_NOINLINE __attribute__((noinline))
#define UMF_COLD __attribute__((noinline, cold))
#define UMF_AT_LOAD(function)                                                                      \
    __attribute__((constructor)) static void function##_at_load() {                                \
        function();                                                                                \
    }
#if defined(_WIN32)
#define UMF_PRINTF(format_index)                                                                   \
    __attribute__((format(gnu_printf, format_index, (format_index) + 1)))
// MinGW's thread_local is a library call that uses malloc, so this goes straight into the image's
// own TLS template.
#define UMF_FAST_TLS __attribute__((section(".tls$UMF")))
#define UMF_TLS_BY_HAND
#define UMF_HIDDEN
extern "C" unsigned long _tls_index;
extern "C" char* _tls_start;
#else
#define UMF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
// On these two, a thread's variables are members of ThreadWords, and need no static TLS.
#if !defined(__x86_64__) && !defined(__aarch64__)
#define UMF_FAST_TLS __thread __attribute__((tls_model("initial-exec")))
#endif
// On a global that a fast path reads: it is then addressed directly, not through the GOT.
#define UMF_HIDDEN __attribute__((visibility("hidden")))
#endif
#endif

// On the definition of a public function outside src/api, where symbols are hidden by default.
#ifdef _WIN32
#define UMF_PUBLIC
#else
#define UMF_PUBLIC __attribute__((visibility("default")))
#endif

#define UMF_CALLER_NAME __builtin_FUNCTION()

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define UMF_BUILT_WITH_ASAN
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define UMF_BUILT_WITH_ASAN
#endif

#ifdef UMF_BUILT_WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace umf {

inline constexpr std::size_t kCacheLine = 64;

#ifdef UMF_FAST_TLS
// The calling thread's copy of a UMF_FAST_TLS variable, which must be reached in no other way.
template <class T>
UMF_INLINE T& per_thread(T& variable) {
#ifdef UMF_TLS_BY_HAND
    char** blocks = nullptr;
    __asm__("movq %%gs:0x58, %0" : "=r"(blocks));
    const auto offset =
        reinterpret_cast<std::size_t>(&variable) - reinterpret_cast<std::size_t>(&_tls_start);
    return *reinterpret_cast<T*>(blocks[_tls_index] + offset);
#else
    return variable;
#endif
}
#endif

UMF_INLINE void cpu_relax() {
#if defined(_MSC_VER)
    _mm_pause();
#elif defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Lets a sanitizer build of the library catch misuse of its own bookkeeping memory.
inline void set_metadata_usable([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t size,
                                [[maybe_unused]] bool usable) {
#ifdef UMF_BUILT_WITH_ASAN
    if (usable) {
        ASAN_UNPOISON_MEMORY_REGION(memory, size);
    } else {
        ASAN_POISON_MEMORY_REGION(memory, size);
    }
#endif
}

} // namespace umf
