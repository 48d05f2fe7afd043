#include "core/range_map.hpp"

#include "utils/os/memory.hpp"

#include <algorithm>

namespace umf {

// Brings the index back in line with the tree over one range. The map's lock is held.
class RangeMap::Edit {
public:
    static void repaint(RangeMap& map, Range changed, bool lazily = false) {
        // Slots are stored with release order, so a reader that sees one sees the odd version too.
        const uint64_t version = map.version_.load(std::memory_order_relaxed);
        map.version_.store(version + 1, std::memory_order_relaxed);
        Edit edit(map, changed, lazily);
        for (size_t i = changed.base >> kRootShift; i <= changed.last() >> kRootShift; ++i) {
            Slot* root = i < kRootSlots ? map.low_root_ : map.high_roots_[i / kRootSlots].load();
            edit.paint(root[i % kRootSlots], i << kRootShift, kRootShift);
        }
        map.version_.store(version + 2, std::memory_order_release);
    }

private:
    // Addresses that all have the same answer.
    struct Stretch {
        uintptr_t first = 1;
        uintptr_t last = 0;
        MapEntry* entry = nullptr;
    };

    Edit(RangeMap& map, Range changed, bool lazily)
        : map_(map), changed_(changed), lazily_(lazily) {}

    const Stretch& stretch_from(uintptr_t address) {
        if (address >= known_.first && address <= known_.last) {
            return known_;
        }
        known_ = {address, UINTPTR_MAX, nullptr};
        for (const AddressTree<MapEntry>* level = &map_.top_;;) {
            MapEntry* before = level->at_or_before(address);
            if (before == nullptr || !before->range.contains(address)) {
                const MapEntry* next =
                    before ? AddressTree<MapEntry>::next(*before) : level->first();
                known_.last = next != nullptr ? next->range.base - 1 : known_.last;
                return known_;
            }
            known_ = {address, before->range.last(), before};
            level = &before->inner;
        }
    }

    void paint(Slot& slot, uintptr_t first, unsigned shift) {
        const uintptr_t last = first + ((uintptr_t{1} << shift) - 1);
        if (const Stretch& stretch = stretch_from(first); stretch.last >= last) {
            set(slot, address_of(stretch.entry), shift);
            return;
        }
        Node* node = lazily_ && shift != kRootShift ? nullptr : divide(slot);
        if (node == nullptr) {
            set(slot, kAskTree, shift);
            return;
        }
        shift -= kNodeBits;
        const size_t end = ((std::min(last, changed_.last()) - first) >> shift) + 1;
        size_t i = (std::max(first, changed_.base) - first) >> shift;
        if (shift == kPageShift) {
            paint_pages(*node, first, i, end);
            return;
        }
        for (; i < end; ++i) {
            paint(node->slots[i], first + (i << shift), shift);
        }
    }

    // Most of an edit's slots are pages, so they are written a stretch at a time.
    void paint_pages(Node& node, uintptr_t first, size_t i, size_t end) {
        constexpr uintptr_t kLastByte = (uintptr_t{1} << kPageShift) - 1;
        while (i < end) {
            const uintptr_t page = first + (i << kPageShift);
            const Stretch& stretch = stretch_from(page);
            if (stretch.last - page < kLastByte) {
                node.slots[i++].store(kAskTree, std::memory_order_release);
                continue;
            }
            const size_t whole_pages = ((stretch.last - page - kLastByte) >> kPageShift) + 1;
            const uintptr_t value = address_of(stretch.entry);
            for (const size_t stop = std::min(end, i + whole_pages); i < stop; ++i) {
                node.slots[i].store(value, std::memory_order_release);
            }
        }
    }

    Node* divide(Slot& slot) {
        const uintptr_t old = slot.load(std::memory_order_relaxed);
        if ((old & kNodeTag) != 0) {
            return &node_in(old);
        }
        Node* node = map_.spare_nodes_ != nullptr ? map_.spare_nodes_ : new Node;
        if (node != nullptr) {
            map_.spare_nodes_ = node->next_spare;
            for (Slot& child : node->slots) {
                child.store(old, std::memory_order_release);
            }
            slot.store(address_of(node) + kNodeTag, std::memory_order_release);
        }
        return node;
    }

    void set(Slot& slot, uintptr_t value, unsigned shift) {
        const uintptr_t old = slot.load(std::memory_order_relaxed);
        slot.store(value, std::memory_order_release);
        recycle(old, shift);
    }

    // A node stays a node for ever, since a reader may still be inside it.
    void recycle(uintptr_t slot, unsigned shift) {
        if ((slot & kNodeTag) == 0) {
            return;
        }
        Node& node = node_in(slot);
        if (shift == kRootShift) {
            for (const Slot& child : node.slots) {
                recycle(child.load(std::memory_order_relaxed), shift - kNodeBits);
            }
        }
        node.next_spare = std::exchange(map_.spare_nodes_, &node);
    }

    RangeMap& map_;
    Range changed_;
    // It leaves to the tree the slots of 2 MiB that would need their pages painted.
    bool lazily_;
    Stretch known_;
};

umf_result_t RangeMap::provide_root(uintptr_t address) {
    const size_t index = address >> kRootReach;
    if (index != 0 && high_roots_[index].load() == nullptr) {
        auto root = os::map_private(sizeof low_root_, 0, os::kReadWrite);
        UMF_TRY(root);
        high_roots_[index].store(static_cast<Slot*>(*root));
    }
    return kOk;
}

umf_result_t RangeMap::insert(MapEntry& entry) {
    const Range range = entry.range;
    if (range.size > kLargestRange || range.last() < range.base) {
        return fail(kOutOfResources, "%zu bytes at %p are too many to track", range.size,
                    range.pointer());
    }
    const Lock lock(mutex_);
    UMF_TRY(provide_root(range.base));
    UMF_TRY(provide_root(range.last()));
    entry.outer = nullptr;
    for (unsigned depth = 1; MapEntry* other = level_of(entry).overlapping(range); ++depth) {
        if (!other->range.covers(range)) {
            return fail(kInvalidArgument, "the %zu bytes at %p cross the live %zu bytes at %p",
                        range.size, range.pointer(), other->range.size, other->range.pointer());
        }
        if (depth == kDeepestNesting) {
            return fail(kOutOfResources, "pools nest more than %u deep", kDeepestNesting);
        }
        entry.outer = other;
    }
    level_of(entry).insert(entry);
    Edit::repaint(*this, range, range.size >= kLeastLazyRange);
    return kOk;
}

void RangeMap::move_inner(MapEntry& from, Range within, MapEntry* to) {
    for (MapEntry* entry = nullptr; (entry = from.inner.overlapping(within)) != nullptr;) {
        from.inner.remove(*entry);
        entry->outer = to;
        level_of(*entry).insert(*entry);
    }
}

void RangeMap::remove(MapEntry& entry) {
    const Lock lock(mutex_);
    level_of(entry).remove(entry);
    move_inner(entry, entry.range, entry.outer);
    Edit::repaint(*this, entry.range, entry.range.size >= kLeastLazyRange);
}

bool RangeMap::has_nested(const MapEntry& entry) {
    const Lock lock(mutex_);
    return !entry.inner.empty();
}

bool RangeMap::lies_across(const MapEntry& entry, uintptr_t split) {
    const Lock lock(mutex_);
    const MapEntry* inner = entry.inner.containing(split);
    return inner != nullptr && inner->range.base != split;
}

bool RangeMap::are_siblings(const MapEntry& lower, const MapEntry& upper) {
    const Lock lock(mutex_);
    return lower.outer == upper.outer;
}

void RangeMap::split(MapEntry& lower, size_t lower_size, MapEntry& upper) {
    const Lock lock(mutex_);
    upper.range = {lower.range.base + lower_size, lower.range.size - lower_size};
    upper.outer = lower.outer;
    lower.range.size = lower_size;
    level_of(lower).insert_after(&lower, upper);
    move_inner(lower, upper.range, &upper);
    Edit::repaint(*this, upper.range);
}

void RangeMap::merge(MapEntry& lower, MapEntry& upper) {
    const Lock lock(mutex_);
    level_of(upper).remove(upper);
    lower.range.size += upper.range.size;
    move_inner(upper, upper.range, &lower);
    Edit::repaint(*this, upper.range);
}

bool RangeMap::is_unpainted(uintptr_t address) const {
    const Slot* root =
        address >> kRootReach == 0 ? low_root_ : high_roots_[address >> kRootReach].load();
    const uintptr_t slot = root != nullptr ? root[(address >> kRootShift) % kRootSlots].load() : 0;
    return (slot & kNodeTag) != 0 &&
           node_in(slot).slots[address / kMiddleSlot % kNodeSlots] == kAskTree;
}

MapEntry* RangeMap::find_in_tree(uintptr_t address, const void* owner) {
    const Lock lock(mutex_);
    if (++searches_ % kSearchesPerPainting == 0 && is_unpainted(address)) {
        Edit::repaint(*this, {round_down(address, kMiddleSlot), kMiddleSlot});
    }
    MapEntry* found = nullptr;
    for (MapEntry* entry = top_.containing(address); entry != nullptr;
         entry = entry->inner.containing(address)) {
        if (owner == nullptr || entry->owner == owner) {
            found = entry;
        }
    }
    return found;
}

namespace {

void visit_level(AddressTree<MapEntry>& level, FunctionRef<void(MapEntry&)> visit) {
    for (MapEntry& entry : level) {
        visit(entry);
        visit_level(entry.inner, visit);
    }
}

} // namespace

void RangeMap::for_each(FunctionRef<void(MapEntry&)> visit) {
    const Lock lock(mutex_);
    visit_level(top_, visit);
}

} // namespace umf
