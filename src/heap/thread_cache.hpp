// Each thread's bins for each heap, and how another thread takes them away.
//
// The fast path makes no atomic read-modify-write: it raises the thread's `using_cache` flag, then
// reads the slot's `open_bins`. A reclaimer shuts `open_bins`, makes every thread pass a memory
// barrier, then waits for the flag to fall. Either the owner sees it shut or the reclaimer sees the
// flag. Where the system refuses that barrier the bins are never opened, and the owner reaches
// them under the cache's mutex alone.
#pragma once

#include "heap/bin.hpp"
#include "utils/thread_state.hpp"
#include "utils/vector.hpp"

namespace umf::heap {

class CacheSet;

struct alignas(kCacheLine) ThreadCache : metadata::Object, Pinned {
    ~ThreadCache();

    // Guards the bins on the slow path, and `opened`.
    Mutex mutex;
    Vector<Bin> bins;
    // For each bin, its changes between overflowing and running dry; odd after an overflow.
    uint8_t turns[UINT8_MAX] = {};
    // The fast path may be using the bins.
    bool opened = false;

    // Guarded by the registry's lock. With no thread, the cache awaits a new one.
    ThreadState* thread = nullptr;
    CacheSet* set = nullptr;
    Link<ThreadCache> link;
};

// Bins that are at once empty and full, so that the fast path needs no check for a shut cache.
extern UMF_HIDDEN constinit Bin shut_bins[UINT8_MAX];

struct CacheSlot {
    std::atomic<Bin*> open_bins{shut_bins};
    ThreadCache* cache = nullptr;
};

// The caches of one heap.
class CacheSet : Pinned {
public:
    // Runs `use` on one of the calling thread's bins and gives its answer; false if they are shut.
    template <class Use>
    UMF_INLINE bool with_open_bin(size_t size_class, Use use) const {
        ThreadState& thread = peek_thread();
        const uint32_t slot = slot_;
        if (slot >= thread.cache_slot_count) [[unlikely]] {
            return false;
        }
        const CacheSlot& own = thread.cache_slots[slot];
        thread.using_cache.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const bool done = use(own.open_bins.load(std::memory_order_relaxed)[size_class]);
        thread.using_cache.store(false, std::memory_order_release);
        return done;
    }

protected:
    CacheSet() = default;
    ~CacheSet() = default;

    umf_result_t start_caches(size_t class_count);

    // Drops the caches with their blocks. No thread may be using the heap.
    void end_caches();

    // The calling thread's, made on first use. NULL if it can't have one.
    ThreadCache* own_cache();

    // With the mutex of the caller's own cache held: opens it to the fast path, if that may be.
    void open(ThreadCache& cache);

    // While no other thread has a cache: keeps the fast path shut from now on.
    void shut_for_good();

    // A fork shuts the caches, since the memory may be the parent's. This lets them open again.
    void claim_after_fork() {
        if (owned_in_.load().inherited()) [[unlikely]] {
            owned_in_ = ProcessStamp();
        }
    }

    // Empties and shuts the caller's cache, or all that can be reached. True if a block came back.
    bool drain_caches(bool all);

    // Runs under the cache's mutex.
    void for_each_cache(FunctionRef<void(const ThreadCache&)> visit);

    size_t thread_count() const { return thread_count_.load(std::memory_order_relaxed); }

    using SlabList = List<Slab, &Slab::in_class>;

    // Returns a bin's blocks to their slabs, under locks; and then, under none, lets go of the
    // slabs that this left over.
    virtual void empty_bin(size_t size_class, Bin& bin, SlabList& surplus) = 0;
    virtual void release_slabs(SlabList& surplus) = 0;

private:
    struct Registry;
    using Caches = List<ThreadCache, &ThreadCache::link>;
    static constexpr uint32_t kNoSlot = UINT32_MAX;

    ThreadCache* attach(ThreadState& thread);
    bool empty_cache(ThreadCache& cache, SlabList& surplus);

    uint32_t slot_ = kNoSlot;
    bool shut_ = false;
    std::atomic<ProcessStamp> owned_in_{ProcessStamp()};
    size_t class_count_ = 0;
    std::atomic<size_t> thread_count_{0};
    // Exiting threads that are releasing slabs, and that the heap's end must wait for.
    std::atomic<unsigned> leavers_{0};
    // Slabs point at bins, so a cache lasts as long as the heap, and passes to the next new thread.
    Caches active_;
    Caches idle_;
};

} // namespace umf::heap
