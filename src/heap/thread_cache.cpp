#include "heap/thread_cache.hpp"

#include "utils/os/system.hpp"

namespace umf::heap {

constinit Bin shut_bins[UINT8_MAX];

// Its lock comes before any cache's, and guards threads' slot tables against other threads.
struct CacheSet::Registry {
    Mutex mutex;
    Vector<CacheSet*> sets;
    Vector<uint32_t> vacant_slots;

    static Registry& get() {
        static constinit Immortal<Registry> registry;
        return *registry;
    }

    static umf_result_t provide_slot(ThreadState& thread, uint32_t slot) {
        if (slot < thread.cache_slot_count) {
            return kOk;
        }
        const uint32_t count = std::bit_ceil(std::max(slot + 1, 4U));
        auto* slots = static_cast<CacheSlot*>(metadata::allocate(count * sizeof(CacheSlot)));
        if (slots == nullptr) {
            return kOutOfMemory;
        }
        std::uninitialized_default_construct_n(slots, count);
        for (uint32_t i = 0; i < thread.cache_slot_count; ++i) {
            slots[i].open_bins = thread.cache_slots[i].open_bins.load();
            slots[i].cache = thread.cache_slots[i].cache;
        }
        metadata::release(thread.cache_slots, thread.cache_slot_count * sizeof(CacheSlot));
        thread.cache_slots = slots;
        thread.cache_slot_count = count;
        thread.release_caches = on_thread_exit;
        return kOk;
    }

    static void detach(ThreadCache& cache) {
        CacheSlot& slot = cache.thread->cache_slots[cache.set->slot_];
        slot.open_bins = shut_bins;
        slot.cache = nullptr;
        cache.thread = nullptr;
        cache.opened = false;
        cache.set->active_.remove(cache);
        cache.set->idle_.push_front(cache);
        cache.set->thread_count_.fetch_sub(1);
    }

    static void on_thread_exit(ThreadState& thread) {
        const Lock lock(get().mutex);
        for (uint32_t i = 0; i < thread.cache_slot_count; ++i) {
            ThreadCache* cache = thread.cache_slots[i].cache;
            if (cache == nullptr) {
                continue;
            }
            CacheSet& set = *cache->set;
            SlabList surplus;
            set.empty_cache(*cache, surplus);
            detach(*cache);
            if (!surplus.empty()) {
                set.leavers_.fetch_add(1);
                const Unlock unlocked(get().mutex);
                set.release_slabs(surplus);
                set.leavers_.fetch_sub(1);
            }
        }
        metadata::release(thread.cache_slots, thread.cache_slot_count * sizeof(CacheSlot));
    }

    // The other threads are gone. Their caches pass, blocks and all, to the child's new threads.
    static void after_fork_in_child() {
        for (CacheSet* set : get().sets) {
            if (set == nullptr) {
                continue;
            }
            if (set->leavers_.load() != 0) {
                set->leavers_ = 0;
            }
            for (ThreadCache& cache : set->active_) {
                if (cache.thread != &peek_thread()) {
                    detach(cache);
                } else {
                    cache.thread->cache_slots[set->slot_].open_bins = shut_bins;
                }
            }
        }
    }

    static constinit inline ForkHandler fork_handler{.in_child = after_fork_in_child};
};

ThreadCache::~ThreadCache() {
    for (const Bin& bin : bins) {
        metadata::release(bin.bottom, bin.capacity() * sizeof(LooseBlock));
    }
}

umf_result_t CacheSet::start_caches(size_t class_count) {
    on_fork(Registry::fork_handler);
    Registry& registry = Registry::get();
    const Lock lock(registry.mutex);
    if (registry.vacant_slots.empty()) {
        // Room for every slot, so that giving one back can't fail.
        UMF_TRY(registry.vacant_slots.reserve(registry.sets.size() + 1));
        UMF_TRY(registry.sets.push_back(nullptr));
        UMF_TRY(registry.vacant_slots.push_back(static_cast<uint32_t>(registry.sets.size() - 1)));
    }
    slot_ = registry.vacant_slots.back();
    registry.vacant_slots.pop_back();
    registry.sets[slot_] = this;
    class_count_ = class_count;
    return kOk;
}

void CacheSet::end_caches() {
    if (slot_ == kNoSlot) {
        return;
    }
    Registry& registry = Registry::get();
    {
        const Lock lock(registry.mutex);
        for (ThreadCache& cache : active_) {
            Registry::detach(cache);
        }
        registry.sets[slot_] = nullptr;
        report_cleanup(registry.vacant_slots.push_back(std::exchange(slot_, kNoSlot)));
    }
    for (Backoff backoff; leavers_.load() != 0;) {
        backoff.pause();
    }
    while (ThreadCache* cache = idle_.pop_front()) {
        delete cache;
    }
}

ThreadCache* CacheSet::attach(ThreadState& thread) {
    const Lock lock(Registry::get().mutex);
    if (Registry::provide_slot(thread, slot_) != kOk) {
        return nullptr;
    }
    Owned<ThreadCache> cache(idle_.pop_front());
    if (!cache) {
        cache.reset(new ThreadCache);
        if (!cache || cache->bins.start_with(class_count_) != kOk) {
            return nullptr;
        }
    }
    cache->thread = &thread;
    cache->set = this;
    active_.push_back(*cache);
    thread_count_.fetch_add(1);
    thread.cache_slots[slot_].cache = cache.get();
    return cache.release();
}

ThreadCache* CacheSet::own_cache() {
    ThreadState* thread = this_thread();
    if (thread == nullptr) {
        return nullptr;
    }
    if (slot_ < thread->cache_slot_count && thread->cache_slots[slot_].cache != nullptr) {
        return thread->cache_slots[slot_].cache;
    }
    const os::KeepLastError kept;
    return attach(*thread);
}

void CacheSet::open(ThreadCache& cache) {
    cache.opened = !shut_ && !owned_in_.load().inherited() && os::process_barrier_available();
    peek_thread().cache_slots[slot_].open_bins.store(cache.opened ? cache.bins.data() : shut_bins,
                                                     std::memory_order_relaxed);
}

void CacheSet::shut_for_good() {
    shut_ = true;
    if (const ThreadState& thread = peek_thread(); slot_ < thread.cache_slot_count) {
        thread.cache_slots[slot_].open_bins = shut_bins;
    }
}

bool CacheSet::empty_cache(ThreadCache& cache, SlabList& surplus) {
    bool any = false;
    for (size_t size_class = 0; size_class < class_count_; ++size_class) {
        if (Bin& bin = cache.bins[size_class]; bin.size() != 0) {
            empty_bin(size_class, bin, surplus);
            any = true;
        }
    }
    return any;
}

bool CacheSet::drain_caches(bool all) UMF_UNCHECKED_LOCKS {
    SlabList surplus;
    bool any = false;
    {
        const Lock lock(Registry::get().mutex);
        const auto is_exposed = [](const ThreadCache& cache) {
            return cache.opened && cache.thread != &peek_thread();
        };
        bool needs_barrier = false;
        for (ThreadCache& cache : active_) {
            cache.mutex.lock();
            if (all || !is_exposed(cache)) {
                cache.thread->cache_slots[slot_].open_bins = shut_bins;
                needs_barrier |= is_exposed(cache);
            }
        }
        const bool barrier_passed = needs_barrier && os::process_barrier();
        for (ThreadCache& cache : active_) {
            if (is_exposed(cache) && barrier_passed) {
                for (Backoff backoff; cache.thread->using_cache.load(std::memory_order_acquire);) {
                    backoff.pause();
                }
                cache.opened = false;
            }
            any |= !is_exposed(cache) && empty_cache(cache, surplus);
            cache.mutex.unlock();
        }
        for (ThreadCache& cache : idle_) {
            any |= empty_cache(cache, surplus);
        }
    }
    release_slabs(surplus);
    return any;
}

void CacheSet::for_each_cache(FunctionRef<void(const ThreadCache&)> visit) {
    const Lock lock(Registry::get().mutex);
    for (const Caches* caches : {&active_, &idle_}) {
        for (ThreadCache& cache : *caches) {
            const Lock cache_lock(cache.mutex);
            visit(cache);
        }
    }
}

} // namespace umf::heap
