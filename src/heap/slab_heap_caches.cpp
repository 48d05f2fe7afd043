// How threads' bins refill, spill, grow and decay.
#include "heap/slab_heap.hpp"
#include "utils/os/memory_checker.hpp"
#include "utils/os/system.hpp"

namespace umf::heap {
namespace {

// What the bins of one thread, and of all threads together, may hold; or if that is more, a share
// of the blocks that are out of their slabs. Any thread may have a little.
constexpr size_t kCachedShare = 2;
constexpr size_t kThreadBudget = 4 * kMiB;
constexpr size_t kHeapBudget = 64 * kMiB;
constexpr size_t kBeyondHeapBudget = 32 * kKiB;

// A bin starts at about this size, and doubles each time that it runs dry or overflows.
constexpr size_t kFirstBinBytes = 8 * kKiB;
constexpr size_t kMostFirstBlocks = 30;

constexpr uint64_t kPeriodMs = 1000;

// A thread that frees seldom looks at the clock after fewer frees.
constexpr uint8_t kFreesPerTick = 200;
constexpr uint8_t kFreesPerSlowTick = 8;
constexpr uint64_t kSlowTickMs = 20;

void count_slow_path(ThreadCache& cache) {
    cache.slow_paths.store(cache.slow_paths.load(std::memory_order_relaxed) + 1,
                           std::memory_order_relaxed);
}

size_t taken_by(ThreadCache& cache) {
    const Shard* home = cache.front().shard.load(std::memory_order_relaxed);
    return home != nullptr ? home->live.now() : 0;
}

} // namespace

size_t SlabHeap::heap_budget() const {
    return std::max(kHeapBudget, taken_.now() / kCachedShare);
}

// The first of those with the fewest threads.
Shard& SlabHeap::home_of(ThreadCache& cache) {
    std::atomic<Shard*>& home = cache.front().shard;
    for (uint32_t tolerated = 0; home == nullptr; ++tolerated) {
        const os::KeepLastError kept;
        for (size_t index = 0; index < Shard::kMost && home == nullptr; ++index) {
            Shard* shard = provide_shard(index).value_or(nullptr);
            if (shard == nullptr) {
                break;
            }
            uint32_t threads = shard->threads;
            if (threads <= tolerated &&
                shard->threads.compare_exchange_strong(threads, threads + 1)) {
                home = shard;
            }
        }
    }
    return *home;
}

Shard& SlabHeap::own_shard(ThreadCache* cache) {
    if (cache == nullptr) {
        return *shards_[0];
    }
    if (Shard* home = cache->front().shard) [[likely]] {
        return *home;
    }
    const Lock lock(cache->mutex);
    return home_of(*cache);
}

size_t SlabHeap::own_shard_index() {
    return own_shard(own_cache()).index;
}

// Keeps the bin's blocks. A failure leaves it as it is.
bool SlabHeap::grow_bin(ThreadCache& cache, Bin& bin, const ClassSpec& spec, bool is_own) {
    const size_t first = std::clamp<size_t>(kFirstBinBytes / spec.block_size, 1, kMostFirstBlocks);
    // Sent home together, more would empty several slabs at once, of which a frugal heap keeps one.
    const size_t most =
        is_own || !spec_.frugal
            ? spec.cached_blocks
            : std::min<size_t>(spec.cached_blocks, spec.slab_size / spec.block_size / 2);
    const size_t capacity = std::min(std::max(2 * bin.capacity(), first), most);
    const size_t added = (capacity - bin.capacity()) * spec.block_size;
    const size_t total = cache.capacity_bytes.load(std::memory_order_relaxed) + added;
    // Large blocks leave a part of the budget to small ones, which are asked for more often.
    const size_t budget = std::max(kThreadBudget, taken_by(cache) / kCachedShare);
    if (added == 0 || total + (spec.block_size > FastPath::kFineSizes ? kMiB : 0) > budget ||
        (total > kBeyondHeapBudget && cache_capacity_bytes_.load() + added > heap_budget())) {
        return false;
    }
    if (!ThreadCache::replace_stack(bin, capacity)) {
        return false;
    }
    cache.capacity_bytes.store(total, std::memory_order_relaxed);
    cache_capacity_bytes_.fetch_add(added);
    return true;
}

void* SlabHeap::take_block(ThreadCache* cache, SlabClass& slab_class, size_t size_class,
                           Slab* new_slab) {
    void* block = nullptr;
    if (cache != nullptr) {
        const Lock lock(cache->mutex);
        count_slow_path(*cache);
        Bin& bin = cache->bins()[size_class];
        Bin& homeward = cache->bins()[path_.class_count + size_class];
        if (bin.size() == 0 && (new_slab != nullptr || slab_class.may_have_free_blocks())) {
            grow_bin(*cache, bin, spec_.classes[size_class], true);
            const size_t count = bin.capacity() == 0
                                     ? 0
                                     : slab_class.take({bin.bottom, (bin.capacity() + 1) / 2},
                                                       std::exchange(new_slab, nullptr));
            // So that blocks are handed out in ascending order.
            std::reverse(bin.bottom, bin.bottom + count);
            bin.top.store(bin.bottom + count, std::memory_order_relaxed);
        }
        // Blocks that are on their way to other shards come before a new slab. They come all
        // together, since the fast path can't reach them there.
        if (spec_.frugal && new_slab == nullptr && bin.size() == 0 && homeward.size() != 0) {
            if (bin.capacity() < homeward.size()) {
                grow_bin(*cache, bin, spec_.classes[size_class], true);
            }
            LooseBlock* end = homeward.bottom + homeward.size();
            LooseBlock* first = end - std::min(homeward.size(), bin.capacity());
            homeward.top.store(first, std::memory_order_relaxed);
            bin.top.store(std::copy(first, end, bin.bottom), std::memory_order_relaxed);
        }
        if (new_slab == nullptr && (bin.pop(block) || (spec_.frugal && homeward.pop(block)))) {
            open(*cache, bin);
            return block;
        }
    }
    LooseBlock loose{};
    if ((new_slab != nullptr || slab_class.may_have_free_blocks()) &&
        slab_class.take({&loose, 1}, new_slab) != 0) {
        loose.state->store(kLiveState, std::memory_order_relaxed);
    }
    return pointer_to(loose.address);
}

void SlabHeap::release(Slab& slab, LooseBlock block) {
    const size_t size_class = slab.size_class();
    const ClassSpec& spec = spec_.classes[size_class];
    if (checked_) [[unlikely]] {
        os::forbid_access({block.address, spec.block_size});
    }
    // The C library frees after a thread's destructors have run, when nothing would end a new
    // state. A thread that does nothing but free gets its state from the fork gate.
    ThreadCache* cache =
        spec.cached_blocks != 0 && has_state(peek_thread()) ? own_cache() : nullptr;
    SlabList surplus;
    bool cached = false;
    if (cache != nullptr) {
        count_slow_path(*cache);
        const bool is_own = slab.is_in(cache->front().shard.load(std::memory_order_relaxed));
        const size_t index = is_own ? size_class : path_.class_count + size_class;
        cached = cache->front().with_bin(index, [&](Bin& bin) { return bin.try_push(block); });
        if (!cached) {
            const Lock lock(cache->mutex);
            Bin& bin = cache->bins()[index];
            if (bin.size() == bin.capacity() && !grow_bin(*cache, bin, spec, is_own)) {
                const size_t oldest = is_own ? (bin.size() + 1) / 2 : bin.size();
                put({bin.bottom, oldest}, size_class, surplus);
                bin.top.store(std::copy(bin.bottom + oldest, bin.bottom + bin.size(), bin.bottom),
                              std::memory_order_relaxed);
            }
            cached = bin.push(block);
            open(*cache, bin);
        }
    }
    if (!cached) {
        block.state->store(kFreeState, std::memory_order_relaxed);
        put({&block, 1}, size_class, surplus);
    }
    release_slabs(surplus);
    if (cache != nullptr && cache->front().frees_left.load(std::memory_order_relaxed) == 0) {
        tick(*cache);
    }
}

bool SlabHeap::empty_bins(ThreadCache& cache, SlabList& surplus) {
    bool any = false;
    for (size_t index = 0; index < cache.bin_count; ++index) {
        if (Bin& bin = cache.bins()[index]; bin.bottom != nullptr) {
            any |= bin.size() != 0;
            put({bin.bottom, bin.size()}, index % path_.class_count, surplus);
            ThreadCache::replace_stack(bin, 0);
        }
    }
    cache_capacity_bytes_.fetch_sub(cache.capacity_bytes.exchange(0));
    return any;
}

bool SlabHeap::empty_cache(ThreadCache& cache, SlabList& surplus) {
    const bool any = empty_bins(cache, surplus);
    if (Shard* home = cache.front().shard.exchange(nullptr)) {
        for (const auto& entry : home->classes) {
            size_t keep = 0;
            if (SlabClass* one = entry; !spec_.frugal && one && one->may_have_free_blocks()) {
                one->trim(keep, surplus);
            }
        }
        home->threads.fetch_sub(1);
    }
    return any;
}

// A busy thread empties its own bins once a period, so that a few blocks can't pin many slabs.
void SlabHeap::tick(ThreadCache& cache) {
    const uint64_t now = os::monotonic_milliseconds();
    const bool slow = now - std::exchange(cache.last_tick_ms, now) > kSlowTickMs;
    cache.front().frees_left.store(slow ? kFreesPerSlowTick : kFreesPerTick,
                                   std::memory_order_relaxed);
    if (now >= cache.period_end_ms && std::exchange(cache.period_end_ms, now + kPeriodMs) != 0) {
        SlabList surplus;
        {
            const Lock lock(cache.mutex);
            empty_bins(cache, surplus);
        }
        release_slabs(surplus);
    }
    decay_if_due(now);
}

void SlabHeap::keep_time() {
    decay_if_due(os::monotonic_milliseconds());
}

void SlabHeap::decay_if_due(uint64_t now_ms) {
    uint64_t end = period_end_ms_.load(std::memory_order_relaxed);
    if (now_ms < end) [[likely]] {
        // Idle threads make way for busy ones when the budget runs out.
        if (cache_capacity_bytes_.load(std::memory_order_relaxed) > kHeapBudget - kMiB &&
            cache_capacity_bytes_.load(std::memory_order_relaxed) > heap_budget() - kMiB &&
            last_shortage_ms_ + kSlowTickMs < now_ms &&
            last_shortage_ms_.exchange(now_ms) != now_ms) {
            drain_caches(Drain::IdleIfLarge);
        }
        return;
    }
    if (!period_end_ms_.compare_exchange_strong(end, now_ms + kPeriodMs) || end == 0) {
        return;
    }
    const os::KeepLastError kept;
    const bool quiet = now_ms >= end + kPeriodMs;
    drain_caches(quiet ? Drain::All : Drain::Idle);
    if (!spec_.frugal) {
        release_unused_slabs(0);
    }
    source_.decay(quiet);
}

} // namespace umf::heap
