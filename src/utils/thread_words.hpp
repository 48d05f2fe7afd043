// The library's thread-local storage: a few words, reached as quickly as the system allows.
//
// On Linux the initial-exec model would make dlopen fail once the spare static TLS is gone. So the
// words are found by a TLS descriptor, which glibc puts in static TLS whenever it can. There they
// lie at the same offset from every thread's register, and the first search keeps that offset.
// Otherwise each access searches, and a thread's first one makes glibc call malloc. A library that
// is loaded at the start, as under the malloc replacement, is always in static TLS.
#pragma once

#include "utils/compiler.hpp"

#include <atomic>
#include <cstdint>

namespace umf {

struct ThreadState;

namespace heap {
struct CacheFront;

// A thread's cache for the heap that it used last.
struct LastCache {
    uint64_t heap_id = 0;
    CacheFront* front = nullptr;
};
} // namespace heap

namespace os {
// A thread's state until it has its own, so that fast paths need no NULL check.
extern UMF_HIDDEN ThreadState unstarted_thread;
} // namespace os

namespace fork_gate {
struct Pass {
    uint32_t depth = 0;
    // 0 while the thread shares a lane.
    uint16_t own_lane = 0;
    uint16_t shared_entries = 0;
};
} // namespace fork_gate

struct ThreadWords {
    ThreadState* state = &os::unstarted_thread;
    fork_gate::Pass pass;
    heap::LastCache last_cache;
};

#ifdef UMF_FAST_TLS

extern UMF_HIDDEN constinit UMF_FAST_TLS ThreadWords thread_words;

template <class T>
UMF_INLINE T& per_thread(T ThreadWords::*word) {
    return per_thread(thread_words).*word;
}

#else

// 0 until a search has found the words in static TLS.
extern "C" UMF_HIDDEN constinit std::atomic<intptr_t> umf_thread_words_offset;

// The compiler sees no call here, so a fast path saves no registers for the sake of this branch.
UMF_INLINE intptr_t search_for_thread_words() {
#if defined(__x86_64__)
    intptr_t offset = 0;
    // The call steps over the red zone. Before 2.40, glibc's search may change vector registers.
    __asm__ volatile("lea -128(%%rsp), %%rsp\n\t"
                     "call umf_search_for_thread_words\n\t"
                     "lea 128(%%rsp), %%rsp"
                     : "=a"(offset)
                     :
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
#ifdef __AVX512F__
                       "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
                       "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0",
                       "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#else
    register intptr_t offset __asm__("x16");
    __asm__ volatile("bl umf_search_for_thread_words" : "=r"(offset) : : "cc", "x17", "x30");
#endif
    return offset;
}

// The calling thread's copy of a word.
template <class T>
UMF_INLINE T& per_thread(T ThreadWords::*word) {
    intptr_t offset = umf_thread_words_offset.load(std::memory_order_relaxed);
    if (__builtin_expect(offset == 0, 0)) {
        offset = search_for_thread_words();
    }
    const uintptr_t words = reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) + offset;
    return reinterpret_cast<ThreadWords*>(words)->*word;
}

#endif

} // namespace umf
