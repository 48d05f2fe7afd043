#pragma once

#include "heap/slab.hpp"

namespace umf::heap {

// One thread's stack of free blocks of one class. It starts with no stack, and shut.
// A fork may cut pop or push off at any line; the child then loses that one block at most.
struct Bin {
    // For the fast path, to which a bin that is shut seems at once empty and full.
    UMF_INLINE bool try_pop(void*& block) {
        return pop_above(floor.load(std::memory_order_relaxed), block);
    }
    UMF_INLINE bool try_push(LooseBlock block) {
        return push_below(ceiling.load(std::memory_order_relaxed), block);
    }

    // The rest needs the cache's lock.
    bool pop(void*& block) { return pop_above(address_of(bottom), block); }
    bool push(LooseBlock block) { return push_below(address_of(bottom + capacity()), block); }

    void open() {
        floor.store(address_of(bottom), std::memory_order_relaxed);
        ceiling.store(address_of(bottom + capacity()), std::memory_order_relaxed);
    }
    void shut() {
        floor.store(UINTPTR_MAX, std::memory_order_relaxed);
        ceiling.store(0, std::memory_order_relaxed);
    }

    size_t size() const {
        return static_cast<size_t>(top.load(std::memory_order_relaxed) - bottom);
    }
    // A stack keeps its capacity in the entry below its bottom.
    size_t capacity() const { return bottom != nullptr ? bottom[-1].address : 0; }

    // Atomic only so that statistics may read it.
    std::atomic<LooseBlock*> top{nullptr};
    std::atomic<uintptr_t> floor{UINTPTR_MAX};
    std::atomic<uintptr_t> ceiling{0};
    LooseBlock* bottom = nullptr;

private:
    UMF_INLINE bool pop_above(uintptr_t least, void*& block) {
        LooseBlock* end = top.load(std::memory_order_relaxed);
        if (address_of(end) <= least) [[unlikely]] {
            return false;
        }
        const LooseBlock taken = end[-1];
        top.store(end - 1, std::memory_order_relaxed);
        taken.state->store(kLiveState, std::memory_order_relaxed);
        block = pointer_to(taken.address);
        return true;
    }

    UMF_INLINE bool push_below(uintptr_t limit, LooseBlock block) {
        LooseBlock* end = top.load(std::memory_order_relaxed);
        if (address_of(end) >= limit) [[unlikely]] {
            return false;
        }
        end->address = block.address;
        block.state->store(kFreeState, std::memory_order_relaxed);
        end->state = block.state;
        top.store(end + 1, std::memory_order_release);
        return true;
    }
};

} // namespace umf::heap
