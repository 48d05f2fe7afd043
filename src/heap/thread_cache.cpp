#include "heap/thread_cache.hpp"

#include "utils/os/system.hpp"

namespace umf::heap {
namespace {

constexpr size_t kWorthABarrier = 4 * kMiB;

// Moves with any use of the cache.
uint64_t activity_of(ThreadCache& cache) {
    return uint64_t{cache.slow_paths.load(std::memory_order_relaxed)} << 8 |
           cache.front().frees_left.load(std::memory_order_relaxed);
}

size_t record_size(size_t bin_count) {
    return round_up(sizeof(ThreadCache) + sizeof(CacheFront) + bin_count * sizeof(Bin), kCacheLine);
}

void shut(ThreadCache& cache) {
    for (Bin& bin : cache.bins()) {
        if (bin.bottom != nullptr) {
            bin.shut();
        }
    }
}

} // namespace

constinit ShutCache shut_cache;

// Its lock comes before any cache's, and guards threads' tables of caches against other threads.
struct CacheSet::Registry {
    Mutex mutex;
    Condition thread_exited;
    Vector<CacheSet*> sets;
    Vector<uint32_t> vacant_slots;
    uint64_t last_id = 0;

    static Registry& get() {
        static constinit Immortal<Registry> registry;
        return *registry;
    }

    static umf_result_t provide_slot(ThreadState& thread, uint32_t slot) {
        if (slot < thread.cache_count) {
            return kOk;
        }
        const uint32_t count = std::bit_ceil(std::max(slot + 1, 8U));
        auto* caches = static_cast<CacheFront**>(metadata::allocate(count * sizeof(void*)));
        if (caches == nullptr) {
            return kOutOfMemory;
        }
        std::fill(std::copy_n(thread.caches, thread.cache_count, caches), caches + count, nullptr);
        metadata::release(thread.caches, thread.cache_count * sizeof(void*));
        thread.caches = caches;
        thread.cache_count = count;
        thread.release_caches = on_thread_exit;
        return kOk;
    }

    static void discard(ThreadCache& cache) {
        if (cache.thread != nullptr) {
            cache.thread->caches[cache.set->slot_] = nullptr;
        }
        if (cache.mirror != nullptr) {
            *cache.mirror = &shut_cache.front;
        }
        cache.set->caches_.remove(cache);
        cache.destroy();
    }

    static void on_thread_exit(ThreadState& thread) {
        per_thread(&ThreadWords::last_cache) = {};
        const Lock lock(get().mutex);
        for (uint32_t i = 0; i < thread.cache_count; ++i) {
            if (thread.caches[i] == nullptr) {
                continue;
            }
            ThreadCache& cache = ThreadCache::behind(*thread.caches[i]);
            CacheSet& set = *cache.set;
            SlabList surplus;
            set.empty_cache(cache, surplus);
            discard(cache);
            if (!surplus.empty()) {
                ++set.exiting_threads_;
                {
                    const Unlock unlocked(get().mutex);
                    set.release_slabs(surplus);
                }
                set.exiting_threads_ -= set.exiting_threads_ != 0 ? 1 : 0;
                get().thread_exited.notify_all();
            }
        }
        metadata::release(thread.caches, thread.cache_count * sizeof(void*));
    }

    // The other threads are gone. Their caches wait for the next drain.
    static void after_fork_in_child() {
        for (CacheSet* set : get().sets) {
            if (set == nullptr) {
                continue;
            }
            set->exiting_threads_ = 0;
            for (ThreadCache& cache : set->caches_) {
                cache.opened = false;
                if (cache.thread == &peek_thread()) {
                    shut(cache);
                } else {
                    cache.thread = nullptr;
                    cache.mirror = nullptr;
                }
            }
        }
    }

    static constinit inline ForkHandler fork_handler{.in_child = after_fork_in_child};
};

ThreadCache* ThreadCache::create(size_t bin_count) {
    void* record = metadata::allocate(record_size(bin_count));
    if (record == nullptr) {
        return nullptr;
    }
    auto* cache = new (record) ThreadCache;
    cache->bin_count = bin_count;
    new (cache + 1) CacheFront;
    std::uninitialized_default_construct(cache->bins().begin(), cache->bins().end());
    return cache;
}

void ThreadCache::destroy() {
    for (Bin& bin : bins()) {
        replace_stack(bin, 0);
    }
    metadata::release(this, record_size(bin_count));
}

bool ThreadCache::replace_stack(Bin& bin, size_t capacity) {
    LooseBlock* stack = nullptr;
    LooseBlock* top = nullptr;
    if (capacity != 0) {
        const os::KeepLastError kept;
        stack = static_cast<LooseBlock*>(metadata::allocate((capacity + 1) * sizeof(LooseBlock)));
        if (stack == nullptr) {
            return false;
        }
        *stack++ = {capacity, nullptr};
        top = std::copy_n(bin.bottom, bin.size(), stack);
    }
    if (bin.bottom != nullptr) {
        metadata::release(bin.bottom - 1, (bin.capacity() + 1) * sizeof(LooseBlock));
    }
    bin.shut();
    bin.bottom = stack;
    bin.top.store(top, std::memory_order_relaxed);
    return true;
}

umf_result_t CacheSet::start_caches(size_t bin_count) {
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
    id_ = ++registry.last_id;
    bin_count_ = bin_count;
    return kOk;
}

void CacheSet::end_caches() {
    if (slot_ == kNoSlot) {
        return;
    }
    Registry& registry = Registry::get();
    const Lock lock(registry.mutex);
    for (ThreadCache& cache : caches_) {
        Registry::discard(cache);
    }
    while (exiting_threads_ != 0) {
        registry.thread_exited.wait(registry.mutex);
    }
    id_ = UINT64_MAX;
    registry.sets[slot_] = nullptr;
    report_cleanup(registry.vacant_slots.push_back(std::exchange(slot_, kNoSlot)));
}

ThreadCache* CacheSet::attach(ThreadState& thread) {
    const os::KeepLastError kept;
    const Lock lock(Registry::get().mutex);
    ThreadCache* cache =
        Registry::provide_slot(thread, slot_) == kOk ? ThreadCache::create(bin_count_) : nullptr;
    if (cache != nullptr) {
        cache->thread = &thread;
        cache->set = this;
        caches_.push_back(*cache);
        thread.caches[slot_] = &cache->front();
    }
    return cache;
}

ThreadCache* CacheSet::own_cache() {
    // Making the thread's state may call malloc, and that may make the cache.
    if (&front() == &shut_cache.front && this_thread() == nullptr) [[unlikely]] {
        return nullptr;
    }
    CacheFront& own = front();
    return &own != &shut_cache.front ? &ThreadCache::behind(own) : attach(peek_thread());
}

void CacheSet::mirror_cache(CacheFront** mirror) {
    if (CacheFront& own = front(); &own != &shut_cache.front && !inside_fork_gate()) {
        const Lock lock(Registry::get().mutex);
        ThreadCache::behind(own).mirror = mirror;
        *mirror = &own;
    }
}

void CacheSet::open(ThreadCache& cache, Bin& bin) {
    if (bin.ceiling.load(std::memory_order_relaxed) != 0 || shut_ || owned_in_.load().inherited()) {
        return;
    }
    if (os::process_barrier_available()) {
        cache.opened = true;
        bin.open();
    } else if (std::exchange(cache.opened, false)) {
        shut(cache);
    }
}

bool CacheSet::drain_batch(std::span<ThreadCache* const> caches,
                           SlabList& surplus) UMF_UNCHECKED_LOCKS {
    const auto is_exposed = [](const ThreadCache* cache) {
        return cache->opened && cache->thread != &peek_thread();
    };
    for (ThreadCache* cache : caches) {
        cache->mutex.lock();
        shut(*cache);
    }
    const bool barrier_passed =
        std::any_of(caches.begin(), caches.end(), is_exposed) && os::process_barrier();
    bool any = false;
    for (ThreadCache* cache : caches) {
        if (!is_exposed(cache) || barrier_passed) {
            for (Backoff backoff;
                 is_exposed(cache) && cache->front().in_use.load(std::memory_order_acquire);) {
                backoff.pause();
            }
            cache->opened = false;
            any |= empty_cache(*cache, surplus);
        }
        cache->mutex.unlock();
        if (cache->thread == nullptr) {
            Registry::discard(*cache);
        }
    }
    return any;
}

bool CacheSet::drain_caches(Drain which) {
    SlabList surplus;
    bool any = false;
    {
        const Lock lock(Registry::get().mutex);
        const auto is_idle = [](ThreadCache& cache) {
            return cache.activity_seen == activity_of(cache);
        };
        size_t idle_bytes = 0;
        for (ThreadCache& cache : caches_) {
            idle_bytes +=
                which == Drain::IdleIfLarge && is_idle(cache) ? cache.capacity_bytes.load() : 0;
        }
        const bool takes_idle = which == Drain::Idle || idle_bytes >= kWorthABarrier;
        ThreadCache* batch[32];
        size_t count = 0;
        for (ThreadCache& cache : caches_) {
            const bool chosen = which == Drain::All || (takes_idle && is_idle(cache)) ||
                                (which == Drain::Own && cache.thread == &peek_thread());
            if (which == Drain::Idle || which == Drain::IdleIfLarge) {
                cache.activity_seen = activity_of(cache);
            }
            if (cache.thread == nullptr || (chosen && cache.capacity_bytes != 0)) {
                batch[count++] = &cache;
            }
            if (count == std::size(batch)) {
                any |= drain_batch({batch, std::exchange(count, 0)}, surplus);
            }
        }
        any |= drain_batch({batch, count}, surplus);
    }
    release_slabs(surplus);
    return any;
}

void CacheSet::for_each_cache(FunctionRef<void(ThreadCache&)> visit) {
    const Lock lock(Registry::get().mutex);
    for (ThreadCache& cache : caches_) {
        if (cache.capacity_bytes != 0) {
            const Lock cache_lock(cache.mutex);
            visit(cache);
        }
    }
}

} // namespace umf::heap
