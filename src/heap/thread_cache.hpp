// Each thread's bins for each heap, and how another thread takes them away.
//
// The fast path raises the cache's `in_use` flag, then reads its `open_bins`. A reclaimer shuts
// `open_bins`, makes every thread pass a memory barrier, then waits for the flag to fall. Either
// the owner sees it shut or the reclaimer sees the flag. Where the system refuses that barrier the
// bins are never opened, and the owner reaches them under the cache's mutex alone.
#pragma once

#include "heap/fast_path.hpp"
#include "heap/slab_class.hpp"
#include "utils/thread_state.hpp"

namespace umf::heap {

class CacheSet;

extern UMF_HIDDEN constinit ShutCache shut_cache;

struct alignas(kCacheLine) ThreadCache : CacheFront, metadata::Object, Pinned {
    ThreadCache() : CacheFront{shut_cache.bins, shut_cache.bins} {}
    ~ThreadCache();

    // Guards these, and the bins unless they are open.
    Mutex mutex;
    Vector<Bin> bins;
    Shard* home = nullptr;
    // The fast path may be using the bins.
    bool opened = false;
    // What its bins could hold.
    std::atomic<size_t> capacity_bytes{0};
    std::atomic<uint32_t> slow_paths{0};

    // Only for its thread.
    uint64_t last_tick_ms = 0;
    uint64_t period_end_ms = 0;

    // Guarded by the registry's lock. The caches of a parent's other threads have no thread.
    ThreadState* thread = nullptr;
    CacheSet* set = nullptr;
    CacheFront** mirror = nullptr;
    uint64_t activity_seen = 0;
    Link<ThreadCache> link;
};

// The caches of one heap.
class CacheSet : Pinned {
public:
    // The calling thread's, which may be shut.
    UMF_INLINE CacheFront& front() const {
        const ThreadState& thread = peek_thread();
        return slot_ < thread.cache_count ? *thread.caches[slot_] : shut_cache;
    }

    void mirror_cache(CacheFront** mirror);

protected:
    enum class Drain {
        // The caller's, and those with no thread.
        Own,
        // Also those that have not been used since the previous such drain; or, for the second,
        // only if they hold enough between them to be worth stopping every thread.
        Idle,
        IdleIfLarge,
        All
    };

    CacheSet() = default;
    ~CacheSet() = default;

    umf_result_t start_caches(size_t bin_count);

    // Drops the caches with their blocks. No thread may be using the heap.
    void end_caches();

    // The calling thread's, made on first use. NULL if it can't have one.
    ThreadCache* own_cache();

    // Opens the caller's own cache to the fast path, if that may be.
    void open(ThreadCache& cache) UMF_REQUIRES(cache.mutex);

    // Before any thread has a cache: keeps the fast path shut.
    void shut_for_good() { shut_ = true; }

    // A fork shuts the caches, since the memory may be the parent's. This lets them open again.
    void claim_after_fork() {
        if (owned_in_.load().inherited()) [[unlikely]] {
            owned_in_ = ProcessStamp();
        }
    }

    // Empties and shuts caches. True if any block came back.
    bool drain_caches(Drain which);

    // Runs under the cache's mutex.
    void for_each_cache(FunctionRef<void(const ThreadCache&)> visit);

    // Returns a cache's blocks to their slabs, under locks, and tells whether it had any; and then,
    // under none, lets go of the slabs that this left over.
    virtual bool empty_cache(ThreadCache& cache, SlabList& surplus) = 0;
    virtual void release_slabs(SlabList& surplus) = 0;

private:
    struct Registry;
    static constexpr uint32_t kNoSlot = UINT32_MAX;

    ThreadCache* attach(ThreadState& thread);
    bool drain_batch(std::span<ThreadCache* const> caches, SlabList& surplus);

    uint32_t slot_ = kNoSlot;
    bool shut_ = false;
    std::atomic<ProcessStamp> owned_in_{ProcessStamp()};
    size_t bin_count_ = 0;
    // These are guarded by the registry's lock. The heap's end waits for exiting threads that are
    // releasing slabs.
    unsigned exiting_threads_ = 0;
    List<ThreadCache, &ThreadCache::link> caches_;
};

} // namespace umf::heap
