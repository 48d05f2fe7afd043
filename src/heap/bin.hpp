#pragma once

#include "heap/slab.hpp"

namespace umf::heap {

// One thread's stack of free blocks of one class. All three pointers are NULL until first use.
// A fork may cut pop or push off at any line; the child then loses that one block at most.
struct Bin {
    UMF_INLINE bool pop(void*& block) {
        LooseBlock* end = top.load(std::memory_order_relaxed);
        if (end == bottom) [[unlikely]] {
            return false;
        }
        const LooseBlock taken = end[-1];
        top.store(end - 1, std::memory_order_relaxed);
        taken.state->store(kLiveState, std::memory_order_relaxed);
        block = pointer_to(taken.address);
        return true;
    }

    UMF_INLINE bool push(LooseBlock block) {
        LooseBlock* end = top.load(std::memory_order_relaxed);
        if (end == limit) [[unlikely]] {
            return false;
        }
        end->address = block.address;
        block.state->store(kFreeState, std::memory_order_relaxed);
        end->state = block.state;
        top.store(end + 1, std::memory_order_release);
        return true;
    }

    size_t size() const {
        return static_cast<size_t>(top.load(std::memory_order_relaxed) - bottom);
    }
    size_t capacity() const { return static_cast<size_t>(limit - bottom); }

    // Atomic only so that statistics may read it.
    std::atomic<LooseBlock*> top{nullptr};
    LooseBlock* bottom = nullptr;
    LooseBlock* limit = nullptr;
};

} // namespace umf::heap
