#include "heap/page_map.hpp"

#include "utils/metadata.hpp"
#include "utils/os/system.hpp"

namespace umf::heap {

constinit PageMap page_map;

Range PageMap::whole_pages(Range range) {
    constexpr size_t kPage = size_t{1} << kPageShift;
    const size_t skipped = -range.base % kPage;
    return {range.base + skipped,
            skipped < range.size ? round_down(range.size - skipped, kPage) : 0};
}

PageMap::Slot* PageMap::provide_slot(uintptr_t address) {
    const std::atomic_ref<Slot*> root = leaf_of(address);
    Slot* leaf = root.load();
    if (leaf == nullptr) [[unlikely]] {
        const os::KeepLastError kept;
        // Bookkeeping of this size comes straight from the system, and so is zero.
        auto* made = static_cast<Slot*>(metadata::allocate(kLeafBytes));
        if (made == nullptr) {
            return nullptr;
        }
        if (root.compare_exchange_strong(leaf, made)) {
            leaf = made;
        } else {
            metadata::release(made, kLeafBytes);
        }
    }
    return leaf + slot_index(address);
}

bool PageMap::enter(Slab& slab, Range range) {
    const Range pages = whole_pages(range);
    if (range.last() >> kLeafShift >= kLeaves) {
        return false;
    }
    bool complete = pages == range;
    for (size_t offset = 0; offset < pages.size; offset += size_t{1} << kPageShift) {
        Slot* slot = provide_slot(pages.base + offset);
        if (slot == nullptr) {
            return false;
        }
        if (slot->load(std::memory_order_relaxed) == nullptr) {
            slot->store(&slab, std::memory_order_release);
        } else {
            complete = false;
        }
    }
    return complete;
}

void PageMap::leave(const Slab& slab, Range range) {
    const Range pages = whole_pages(range);
    for (size_t offset = 0; offset < pages.size; offset += size_t{1} << kPageShift) {
        if (const uintptr_t page = pages.base + offset; peek(page) == &slab) {
            provide_slot(page)->store(nullptr, std::memory_order_relaxed);
        }
    }
}

} // namespace umf::heap
