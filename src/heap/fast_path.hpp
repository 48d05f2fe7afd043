// The whole of malloc and free for a small block that a thread's cache can serve. The pools and the
// malloc replacement both inline it. Each false means only that the slow path must decide.
//
// None of it makes an atomic read-modify-write. See thread_cache.hpp for how another thread takes
// a cache's blocks away.
#pragma once

#include "heap/bin.hpp"
#include "heap/page_map.hpp"

#include <algorithm>
#include <cstring>

namespace umf::heap {

// What the fast path sees of one thread's cache for one heap. Where a processor may not let loads
// pass stores whose address is unknown, as in many virtual machines, each load on the way to a bin
// costs its whole latency. So the bins follow this in memory: one for each class, and then for each
// class one of blocks that belong to other shards.
struct alignas(32) CacheFront {
    template <class Use>
    UMF_INLINE bool with_bin(size_t index, Use use) {
        in_use.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const bool done = use(bin(index));
        in_use.store(false, std::memory_order_release);
        return done;
    }

    UMF_INLINE Bin& bin(size_t index) {
        return *static_cast<Bin*>(pointer_to(address_of(this + 1) + index * sizeof(Bin)));
    }

    // The one that the thread refills from, if any.
    std::atomic<Shard*> shard{nullptr};
    std::atomic<bool> in_use{false};
    // Frees that may pass before one takes the slow path, which keeps the heap's time.
    std::atomic<uint8_t> frees_left{0};
};

// Plain data, so that the malloc replacement can keep a copy.
struct FastPath {
    // Raise it with any change to what this header or those that it includes lay out.
    static constexpr unsigned kVersion = 1;
    static constexpr size_t kFineSizes = 4 * kKiB;
    static constexpr size_t kFineStep = 4;
    static constexpr unsigned kCoarseStepBits = 3;

    static constexpr size_t coarse_index(size_t size) {
        const unsigned shift =
            static_cast<unsigned>(std::bit_width((size - 1) | kFineSizes)) - 1 - kCoarseStepBits;
        return (size_t{shift} << kCoarseStepBits) + ((size - 1) >> shift);
    }

    // A block that realloc makes longer gets a quarter more, so that growing takes linear time.
    static constexpr size_t with_room_to_grow(size_t size, size_t old_size) {
        return size > old_size ? std::max(size, old_size + old_size / 4) : size;
    }

    static constexpr bool may_stay(size_t size, size_t old_size) {
        return size <= old_size && size >= old_size / 2;
    }

    bool serves(size_t size) const { return size - 1 < largest_request; }

    UMF_INLINE size_t class_for(size_t size) const {
        return size <= kFineSizes ? fine_classes[(size - 1) / kFineStep]
                                  : coarse_classes[coarse_index(size)];
    }

    UMF_INLINE bool try_allocate(CacheFront& cache, size_t size, void*& block) const {
        size_t size_class = 0;
        if (size - 1 < fine_limit) [[likely]] {
            size_class = fine_classes[(size - 1) / kFineStep];
        } else if (serves(size)) {
            size_class = coarse_classes[coarse_index(size)];
        } else {
            return false;
        }
        return cache.with_bin(size_class, [&](Bin& bin) { return bin.try_pop(block); });
    }

    UMF_INLINE bool try_free(const PageMap& pages, CacheFront& cache, void* pointer) const {
        const uintptr_t address = address_of(pointer);
        Slab* slab = pages.peek(address);
        if (slab == nullptr) [[unlikely]] {
            return false;
        }
        size_t bin_index = slab->size_class();
        if (!slab->is_in(cache.shard.load(std::memory_order_relaxed))) [[unlikely]] {
            // Another heap's block is refused. Another thread's goes home in a batch, since to use
            // it here would have the two threads write to the same cache lines.
            if (slab->heap() != heap) {
                return false;
            }
            bin_index += class_count;
        }
        // A bad free, and the free of an exported block, end here.
        BlockState* state = slab->live_state(address);
        const uint8_t frees_left = cache.frees_left.load(std::memory_order_relaxed);
        if (state == nullptr || frees_left == 0) [[unlikely]] {
            return false;
        }
        cache.frees_left.store(frees_left - 1, std::memory_order_relaxed);
        return cache.with_bin(bin_index, [&](Bin& bin) { return bin.try_push({address, state}); });
    }

    // 0 unless the address plainly starts a live block.
    UMF_INLINE size_t try_usable_size(const PageMap& pages, const void* pointer) const {
        Slab* slab = pages.peek(address_of(pointer));
        return slab != nullptr && slab->heap() == heap && slab->live_state(address_of(pointer))
                   ? slab->block_size()
                   : 0;
    }

    UMF_INLINE bool try_allocate_zeroed(CacheFront& cache, size_t count, size_t size,
                                        void*& block) const {
        if (((count | size) >> 32) != 0 || !writable || !try_allocate(cache, count * size, block))
            [[unlikely]] {
            return false;
        }
        block = std::memset(block, 0, count * size);
        return true;
    }

    // `free_slowly` takes the old block if the cache can't.
    template <class Free>
    UMF_INLINE bool try_reallocate(const PageMap& pages, CacheFront& cache, void*& block,
                                   size_t size, Free free_slowly) const {
        const size_t old_size = try_usable_size(pages, block);
        if (old_size == 0 || size == 0 || !writable) {
            return false;
        }
        if (may_stay(size, old_size)) {
            return true;
        }
        void* moved = nullptr;
        if (!try_allocate(cache, with_room_to_grow(size, old_size), moved)) {
            return false;
        }
        std::memcpy(moved, block, std::min(size, old_size));
        if (void* old = std::exchange(block, moved); !try_free(pages, cache, old)) {
            free_slowly(old);
        }
        return true;
    }

    size_t fine_limit = 0;
    size_t largest_request = 0;
    const void* heap = nullptr;
    size_t class_count = 0;
    // The pool has calloc and realloc, and the host can write its memory.
    bool writable = false;
    uint8_t fine_classes[kFineSizes / kFineStep] = {};
    uint8_t coarse_classes[32 << kCoarseStepBits] = {};
};

// What the malloc replacement gets from umfxPoolGetFastPath.
struct BorrowedFastPath {
    FastPath path;
    const PageMap* pages = nullptr;
    // Has `*mirror`, a variable of the calling thread, point to that thread's cache from now on, if
    // it has one.
    void (*mirror_cache)(const void* heap, CacheFront** mirror) = nullptr;
};

} // namespace umf::heap
