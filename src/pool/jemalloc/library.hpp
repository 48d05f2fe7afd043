// jemalloc itself, loaded on first use, and its arenas.
//
// jemalloc takes its locks for a fork before or after we close our gate. So it is never called
// under a Mutex, and a hook takes a Mutex only at a point where jemalloc holds no lock.
#pragma once

#include "pool/jemalloc/loans.hpp"

#define JEMALLOC_NO_DEMANGLE
#include <jemalloc/jemalloclocal.h>

namespace umf::jemalloc {

// jemalloc numbers its arenas with twelve bits, and keeps the last value for itself.
inline constexpr size_t kMostArenas = 4095;

// A promise that this many arenas can be had.
class Reservation : Pinned {
public:
    ~Reservation();

    // Loads jemalloc. 0 asks for four a processor, or fewer if arenas are short.
    umf_result_t make(size_t wanted);
    size_t count() const { return count_; }

private:
    size_t count_ = 0;
};

// These need a Reservation to have been made.
size_t size_class_for(size_t size);
void deallocate(void* block);

// A jemalloc arena whose extents are ranges of a store. jemalloc never unmaps what a destroyed
// arena used for bookkeeping, so an arena is kept for the next pool instead.
class ExtentArena final : extent_hooks_t, public metadata::Object, Pinned {
public:
    static Result<ExtentArena*> acquire(heap::Arena& store);

    // Its blocks must have been freed.
    void retire();

    // A thread that is inside jemalloc already, or past its own exit, is served from jemalloc's
    // first arena whichever it names: check where the block lies.
    Result<void*> allocate(size_t size, size_t alignment);

    // Returns the unused extents to the store: now, or whenever one comes free.
    umf_result_t purge();
    umf_result_t stop_caching() { return set_decay(0); }

    Link<ExtentArena> link;

private:
    ExtentArena();
    static ExtentArena& from(extent_hooks_t* hooks) { return static_cast<ExtentArena&>(*hooks); }
    void* lend(size_t size, size_t alignment);
    umf_result_t set_decay(ptrdiff_t milliseconds);

    unsigned index_ = 0;
    heap::Arena* store_ = nullptr;
    Loans loans_;
    std::atomic<size_t> lent_bytes_{0};
    std::atomic<umf_result_t> refusal_{kOk};
};

} // namespace umf::jemalloc
