// Everything that the library keeps for each thread, behind one TLS pointer.
#pragma once

#include "utils/immortal.hpp"
#include "utils/metadata.hpp"
#include "utils/os/thread.hpp"
#include "utils/range.hpp"
#include "utils/text.hpp"

#include <atomic>

struct umf_memory_provider_t;

namespace umf {

using ErrorText = Text<639>;

struct NativeError {
    int32_t code = 0;
    int32_t os_error = 0;
};

// Each thread's latest error of one kind of provider or pool. Give it static storage.
class LastError : Pinned {
public:
    static constexpr size_t kMostKinds = 24;

    void set(NativeError error);
    NativeError get() const;

private:
    // Its place in each thread's state, drawn at the first error. Place 0 is never written.
    std::atomic<uint32_t> place_{0};
};

// A client's pool or provider may stand between two parts of the library, and its callbacks have no
// parameters for these. So they travel with the thread; see core/call_context.hpp.
struct CallContext {
    // Inwards.
    bool in_client_code = false;
    bool keep_contents = false;
    uint8_t polling_depth = 0;
    // A fence may answer from what it learnt a moment ago.
    bool glancing = false;

    // Outwards. The budget is 0 unless it refused the thread's latest request.
    struct {
        uint64_t budget;
        size_t missing;
    } refusal = {};
    // The marks of the budgets that were asked.
    uint64_t budgets_charged = 0;
    // Counts the frees whose bytes a provider kept.
    uint32_t frees_kept = 0;
};

struct alignas(kCacheLine) ThreadState : metadata::Object {
    // The thread caches; see heap/thread_cache.hpp.
    uint32_t cache_count = 0;
    heap::CacheFront** caches = nullptr;
    void (*release_caches)(ThreadState&) = nullptr;

    bool exit_postponed = false;
    CallContext context;
    // Allocations that failed for want of memory since then; see core/reclaim.cpp.
    uint32_t recent_refusals = 0;
    uint64_t first_refusal_ms = 0;
    // Bookkeeping memory of an IPC handle that was put back, kept for the next one.
    Range spare_handle;

    // See observe/profiler.hpp. 0 until it is first drawn.
    size_t bytes_until_sample = 0;

    unsigned failure_count = 0;
    umf_memory_provider_t* last_failed_provider = nullptr;
    NativeError last_errors[LastError::kMostKinds + 1] = {};
    Text<255> native_text;
    ErrorText error_text;
};

// The thread's state, or a blank one that all threads with none share, and must not write to.
UMF_INLINE ThreadState& peek_thread() {
    return *per_thread(&ThreadWords::state);
}

// False for a blank one.
bool has_state(const ThreadState& thread);

// Makes the state on first use. NULL when out of memory, and in the last moments of a thread.
ThreadState* this_thread();

} // namespace umf
