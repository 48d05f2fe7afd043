// One heap whose ranges pass between spaces. A space allocates only from what it has at the moment,
// so its user can attach a rule to it, such as "the work of one queue may still touch the free
// memory in here". Nothing here touches the memory, or does any locking.
#pragma once

#include "heap/block.hpp"
#include "heap/range_allocator.hpp"
#include "utils/function_ref.hpp"

#include <bit>

namespace umf::heap {

// The tag of a taken piece is its BlockStatus. One that is Free lies in the cache.
class Space : Pinned {
public:
    static constexpr size_t kAlignment = 512;
    static constexpr size_t kLargestCached = 128 * kKiB;

    // Blocks that the cache takes come in eight sizes to each doubling.
    static size_t block_size_for(size_t size) {
        return round_up(size, size <= kLargestCached ? size_t{1} << step_bits(size) : kAlignment);
    }

    static BlockStatus status_of(const Piece& piece) {
        return piece.free ? BlockStatus::Free : static_cast<BlockStatus>(piece.tag);
    }
    static void set_status(Piece& piece, BlockStatus status) {
        piece.tag = static_cast<uint8_t>(status);
    }

    // For a size from block_size_for. NULL means that nothing fits.
    UMF_INLINE Result<Piece*> take(size_t size, size_t alignment) {
        Piece* piece = nullptr;
        if (size <= kLargestCached && alignment == kAlignment && cache_[class_of(size)]) {
            piece = cache_[class_of(size)];
            cache_[class_of(size)] = piece->in_bin.next;
            cached_bytes_ -= size;
        } else if (auto found = ranges.take(size, alignment); !found || *found == nullptr) {
            return found;
        } else {
            piece = *found;
        }
        set_status(*piece, BlockStatus::Live);
        return piece;
    }

    // True if the cache took it.
    UMF_INLINE bool give_back(Piece& piece) {
        const size_t size = piece.range.size;
        if (size > kLargestCached) {
            ranges.give_back(piece);
            return false;
        }
        set_status(piece, BlockStatus::Free);
        piece.in_bin.next = std::exchange(cache_[class_of(size)], &piece);
        cached_bytes_ += size;
        return true;
    }

    void empty_cache();

    // A free piece of at least that size.
    Piece* find_free(size_t size);

    size_t cached_bytes() const { return cached_bytes_; }
    size_t unused_bytes() const { return ranges.free_bytes() + cached_bytes_; }
    size_t live_bytes() const { return ranges.total_bytes() - unused_bytes(); }

    RangeAllocator ranges;

private:
    static constexpr unsigned kLeastStepBits = 9;
    static constexpr size_t kClasses = 49;

    static unsigned step_bits(size_t size) {
        return static_cast<unsigned>(std::bit_width((size - 1) | (8 * kAlignment - 1))) - 3;
    }
    static size_t class_of(size_t size) {
        return size_t{8} * (step_bits(size) - kLeastStepBits) + (size >> step_bits(size));
    }

    // Stacks, through a link that taken pieces have no other use for.
    Piece* cache_[kClasses] = {};
    size_t cached_bytes_ = 0;
};

// Knows which space has each address, and where the provider's regions meet: no piece crosses that.
class SharedRanges : Pinned {
public:
    ~SharedRanges() { holdings_.delete_all(); }

    // NULL for an address outside the heap.
    Space* space_at(uintptr_t address) const;
    bool starts_region(uintptr_t address) const;

    // A new region. Where two have been merged since, `join_regions` says so.
    umf_result_t add(Space& space, Range region);
    void join_regions(uintptr_t address);

    // These take a part of a free piece, or a whole taken one. After a failure it is free where it
    // was. What is moved arrives free.
    umf_result_t move(Space& from, Range part, Space& to);
    umf_result_t remove(Space& from, Range part);

    // All that is free, but for the cache.
    umf_result_t move_all(Space& from, Space& to);

    // In order. The heap must not change meanwhile.
    umf_result_t for_each_region(FunctionRef<umf_result_t(Range)> visit) const;
    void for_each_extent(FunctionRef<void(Range, const Space&)> visit) const;

private:
    // One extent of its space.
    struct Holding : TreeNode, metadata::Object {
        Space* space = nullptr;
        bool starts_region = false;
    };

    Result<Holding*> isolate(Space& space, Range part);
    umf_result_t cut_at(Piece& first_of_upper);
    void join_at(uintptr_t address);

    AddressTree<Holding> holdings_;
};

} // namespace umf::heap
