// Each thread's bins for each heap, and how another thread takes them away.
//
// The fast path raises the cache's `in_use` flag, then reads a bin's bounds. A reclaimer shuts the
// bins, makes every thread pass a memory barrier, then waits for the flag to fall. Either the owner
// sees a bin shut or the reclaimer sees the flag. Where the system refuses that barrier the bins
// are never opened, and the owner reaches them under the cache's mutex alone.
#pragma once

#include "heap/fast_path.hpp"
#include "heap/slab_class.hpp"
#include "utils/thread_state.hpp"

namespace umf::heap {

class CacheSet;

// For threads that have no cache. Any thread may write to its front.
struct ShutCache {
    CacheFront front;
    Bin bins[2 * UINT8_MAX];
};
extern UMF_HIDDEN constinit ShutCache shut_cache;

// One allocation: this, its front, and the bins.
struct alignas(kCacheLine) ThreadCache : Pinned {
    static ThreadCache* create(size_t bin_count);
    void destroy();

    static ThreadCache& behind(CacheFront& front) {
        return *(reinterpret_cast<ThreadCache*>(&front) - 1);
    }
    CacheFront& front() { return *reinterpret_cast<CacheFront*>(this + 1); }
    std::span<Bin> bins() { return {&front().bin(0), bin_count}; }

    // The bin is shut afterwards, and has no stack if `capacity` is 0. False changes nothing.
    static bool replace_stack(Bin& bin, size_t capacity);

    // Guards the bins on the slow path, the front's shard, and `opened`.
    Mutex mutex;
    // The fast path may be using a bin.
    bool opened = false;
    size_t bin_count = 0;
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
        LastCache& last = per_thread(&ThreadWords::last_cache);
        if (last.heap_id == id_) [[likely]] {
            return *last.front;
        }
        const ThreadState& thread = peek_thread();
        CacheFront* own = slot_ < thread.cache_count ? thread.caches[slot_] : nullptr;
        if (own == nullptr) {
            return shut_cache.front;
        }
        last = {id_, own};
        return *own;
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

    // Opens a bin of the caller's own cache to the fast path, if that may be.
    void open(ThreadCache& cache, Bin& bin) UMF_REQUIRES(cache.mutex);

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
    void for_each_cache(FunctionRef<void(ThreadCache&)> visit);

    // Returns a cache's blocks to their slabs, under locks, and tells whether it had any; and then,
    // under none, lets go of the slabs that this left over.
    virtual bool empty_cache(ThreadCache& cache, SlabList& surplus) = 0;
    virtual void release_slabs(SlabList& surplus) = 0;

private:
    struct Registry;
    static constexpr uint32_t kNoSlot = UINT32_MAX;

    ThreadCache* attach(ThreadState& thread);
    bool drain_batch(std::span<ThreadCache* const> caches, SlabList& surplus);

    // Never reused, unlike a slot or an address.
    uint64_t id_ = UINT64_MAX;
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
