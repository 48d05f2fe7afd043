// Finds the innermost of a set of nested address ranges.
//
// The truth is a tree of the ranges, under a lock. In front of it stands a radix index shaped like
// a page table, with slots of 1 GiB, 2 MiB and 4 KiB, that readers walk with no lock and no write.
// A slot names an entry only if that entry is the answer for every address of the slot. A page
// with several answers, or a slot for which no index memory could be had, sends the reader to the
// tree. So do the two ends of a long range until readers have asked for them, since many such
// ranges come and go unasked for.
#pragma once

#include "utils/address_tree.hpp"
#include "utils/function_ref.hpp"
#include "utils/metadata.hpp"
#include "utils/mutex.hpp"

#include <atomic>

namespace umf {

struct MapEntry : TreeNode {
    MapEntry* outer = nullptr;
    AddressTree<MapEntry> inner;
    void* owner = nullptr;
};

// Several MiB of mostly untouched zeros: give it static storage.
class RangeMap : Pinned {
public:
    static constexpr unsigned kDeepestNesting = 8;
    static constexpr size_t kLargestRange = size_t{1} << 48;

    // The range is not empty. It may lie inside others, but must not cross any.
    umf_result_t insert(MapEntry& entry);

    // Entries inside it move out one level.
    void remove(MapEntry& entry);

    // No reader sees a gap. Entries inside, which other threads may add at any time, follow their
    // addresses; none may lie across a split.
    void split(MapEntry& lower, size_t lower_size, MapEntry& upper);
    void merge(MapEntry& lower, MapEntry& upper);
    bool has_nested(const MapEntry& entry);
    bool lies_across(const MapEntry& entry, uintptr_t split);
    bool are_siblings(const MapEntry& lower, const MapEntry& upper);

    UMF_INLINE MapEntry* find(uintptr_t address) {
        // Index nodes are recycled, so a walk counts only if no writer overlapped it.
        const uint64_t version = version_.load(std::memory_order_acquire);
        const uintptr_t slot = walk(address);
        if ((slot & kTagBits) != 0 || version % 2 != 0 ||
            version != version_.load(std::memory_order_relaxed)) [[unlikely]] {
            return find_in_tree(address, nullptr);
        }
        return static_cast<MapEntry*>(pointer_to(slot));
    }

    // The innermost entry that has this owner.
    MapEntry* find_owned(uintptr_t address, const void* owner) {
        MapEntry* entry = find(address);
        return entry == nullptr || entry->owner == owner ? entry : find_in_tree(address, owner);
    }

    // Runs under the map's lock.
    void for_each(FunctionRef<void(MapEntry&)> visit);

private:
    using Slot = std::atomic<uintptr_t>;
    static constexpr unsigned kPageShift = 12;
    static constexpr unsigned kNodeBits = 9;
    static constexpr unsigned kRootShift = kPageShift + 2 * kNodeBits;
    static constexpr unsigned kRootReach = 48;
    static constexpr size_t kNodeSlots = size_t{1} << kNodeBits;
    static constexpr size_t kRootSlots = size_t{1} << (kRootReach - kRootShift);
    static constexpr size_t kMiddleSlot = size_t{1} << (kPageShift + kNodeBits);
    static constexpr size_t kLeastLazyRange = 256 * kKiB;
    static constexpr unsigned kSearchesPerPainting = 7;
    // A slot holds 0, an entry, a node plus kNodeTag, or kAskTree.
    static constexpr uintptr_t kNodeTag = 1;
    static constexpr uintptr_t kAskTree = 2;
    static constexpr uintptr_t kTagBits = 3;

    struct Node : metadata::Object {
        Slot slots[kNodeSlots];
        Node* next_spare = nullptr;
    };
    class Edit;

    static Node& node_in(uintptr_t slot) {
        return *static_cast<Node*>(pointer_to(slot - kNodeTag));
    }

    UMF_INLINE uintptr_t walk(uintptr_t address) const {
        const Slot* root = low_root_;
        size_t index = address >> kRootShift;
        if (index >= kRootSlots) [[unlikely]] {
            root = high_roots_[address >> kRootReach].load(std::memory_order_acquire);
            index %= kRootSlots;
            if (root == nullptr) {
                return 0;
            }
        }
        uintptr_t slot = root[index].load(std::memory_order_acquire);
        if ((slot & kNodeTag) != 0) [[likely]] {
            index = (address >> (kPageShift + kNodeBits)) % kNodeSlots;
            slot = node_in(slot).slots[index].load(std::memory_order_acquire);
            if ((slot & kNodeTag) != 0) [[likely]] {
                index = (address >> kPageShift) % kNodeSlots;
                slot = node_in(slot).slots[index].load(std::memory_order_acquire);
            }
        }
        return slot;
    }

    UMF_NOINLINE MapEntry* find_in_tree(uintptr_t address, const void* owner);
    bool is_unpainted(uintptr_t address) const;
    void move_inner(MapEntry& from, Range within, MapEntry* to);
    umf_result_t provide_root(uintptr_t address);
    AddressTree<MapEntry>& level_of(const MapEntry& entry) {
        return entry.outer != nullptr ? entry.outer->inner : top_;
    }

    // Odd during an edit.
    std::atomic<uint64_t> version_{0};
    alignas(kCacheLine) Mutex mutex_;
    AddressTree<MapEntry> top_;
    Node* spare_nodes_ = nullptr;
    unsigned searches_ = 0;
    Slot low_root_[kRootSlots] = {};
    // Device addresses can use all 64 bits.
    std::atomic<Slot*> high_roots_[size_t{1} << (64 - kRootReach)] = {};
};

} // namespace umf
