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

namespace heap {
struct CacheSlot;
}

using ErrorText = Text<639>;

enum class ProviderKind : uint8_t { Os, Fixed, File, DevDax, Cuda, LevelZero, Count };
enum class PoolKind : uint8_t { Proxy, Disjoint, Scalable, Jemalloc, Count };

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

struct alignas(kCacheLine) ThreadState : metadata::Object {
    // The thread caches; see heap/thread_cache.hpp.
    std::atomic<bool> using_cache{false};
    uint32_t cache_slot_count = 0;
    heap::CacheSlot* cache_slots = nullptr;
    void (*release_caches)(ThreadState&) = nullptr;

    bool exit_postponed = false;
    bool frees_keep_contents = false;
    int polling_depth = 0;
    // See core/pressure.hpp. The budget is 0 unless it refused the thread's latest request.
    int client_depth = 0;
    struct {
        uint64_t budget;
        size_t missing;
    } over_budget = {};
    // Bookkeeping memory of an IPC handle that was put back, kept for the next one.
    Range spare_handle;

    unsigned failure_count = 0;
    umf_memory_provider_t* last_failed_provider = nullptr;
    umf_result_t allocation_errors[static_cast<size_t>(PoolKind::Count)] = {};
    NativeError native_errors[static_cast<size_t>(ProviderKind::Count)] = {};
    NativeError last_errors[LastError::kMostKinds + 1] = {};
    Text<255> native_text;
    ErrorText error_text;
};

// The thread's state, or a blank one shared by all threads that have none: only its
// `using_cache` may be written.
UMF_INLINE ThreadState& peek_thread() {
    return *os::thread_pointer();
}

// Makes the state on first use. NULL when out of memory, and in the last moments of a thread.
ThreadState* this_thread();

} // namespace umf
