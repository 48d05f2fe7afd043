// Finds the slab of an address in two loads, for the fast path of free.
//
// It is only a guess: a caller checks the slab's heap and bounds. A page names a slab only if it
// lies wholly inside it and no outer pool's slab has it, and `slab_map` knows the slabs that this
// leaves out.
#pragma once

#include "utils/compiler.hpp"
#include "utils/range.hpp"

#include <atomic>

namespace umf::heap {

class Slab;

// Some MiB of mostly untouched zeros: give it static storage. It needs no lock, since no two
// threads enter slabs at one address.
class PageMap {
public:
    UMF_INLINE Slab* peek(uintptr_t address) const {
        const Slot* leaf = leaf_of(address).load(std::memory_order_acquire);
        return leaf != nullptr ? leaf[slot_index(address)].load(std::memory_order_acquire)
                               : nullptr;
    }

    // False unless every address of the range now leads to the slab.
    bool enter(Slab& slab, Range range);
    void leave(const Slab& slab, Range range);

private:
    using Slot = std::atomic<Slab*>;
    static constexpr unsigned kPageShift = 12;
    static constexpr unsigned kLeafShift = 29;
    static constexpr size_t kLeafSlots = size_t{1} << (kLeafShift - kPageShift);
    static constexpr size_t kLeafBytes = kLeafSlots * sizeof(Slot);
    // Addresses beyond 48 bits share leaves with lower ones.
    static constexpr size_t kLeaves = size_t{1} << (48 - kLeafShift);

    static size_t leaf_index(uintptr_t address) { return (address >> kLeafShift) % kLeaves; }
    static size_t slot_index(uintptr_t address) { return (address >> kPageShift) % kLeafSlots; }
    static Range whole_pages(Range range);
    Slot* provide_slot(uintptr_t address);

    std::atomic_ref<Slot*> leaf_of(uintptr_t address) const {
        return std::atomic_ref(leaves_[leaf_index(address)]);
    }

    // So many atomics would be more than a compiler initialises as a constant.
    mutable Slot* leaves_[kLeaves] = {};
};

extern UMF_HIDDEN constinit PageMap page_map;

} // namespace umf::heap
