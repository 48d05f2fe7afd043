// Hands out pieces of address ranges, or of any other space of offsets, without touching them.
// Free pieces coalesce, and are found by two-level segregated fit. It does no locking.
#pragma once

#include "utils/address_tree.hpp"
#include "utils/hash_table.hpp"
#include "utils/immortal.hpp"
#include "utils/list.hpp"
#include "utils/metadata.hpp"

namespace umf::heap {

// Those of two threads' arenas never share a cache line.
struct alignas(kCacheLine) Piece : TreeNode, metadata::Object {
    Link<Piece> in_order;
    Link<Piece> in_bin;
    // Its base, while it is taken.
    uintptr_t key = 0;
    Piece* next_in_bucket = nullptr;
    // A part that nothing has written to. Whoever writes to a taken piece empties it.
    Range clean;
    bool in_tree = false;
    bool free = true;
    // Nothing coalesces across the start of this piece.
    bool starts_extent = false;
    // For the user of a piece that is taken.
    uint8_t tag = 0;
};

class RangeAllocator : Pinned {
public:
    ~RangeAllocator();

    // Adds a free extent that overlaps no other, and gives its one piece.
    Result<Piece*> add_extent(Range range, bool clean = false);

    // Removes an extent that is a single piece, free or taken.
    void remove_extent(Piece& piece);

    // Joins the extent that starts with this piece to the one that ends there.
    void join_extents(Piece& first_of_upper);

    // Takes the start of a close fit. NULL means that no free piece fits; a failure, that
    // bookkeeping memory ran out. `size` is not 0; `alignment` is any number but 0.
    Result<Piece*> take(size_t size, size_t alignment);

    // As that, in constant time, but it may miss a piece that fits only just.
    Result<Piece*> take_quickly(size_t size, size_t alignment);

    // Takes a given part of a free piece.
    Result<Piece*> take_part(Piece& free_piece, Range part);

    // Gives the free piece that it became part of.
    Piece& give_back(Piece& piece);

    // These work on taken pieces. `divide` gives the upper part.
    Result<Piece*> divide(Piece& piece, size_t lower_size);
    bool unite(Piece& lower, Piece& upper);
    bool resize_in_place(Piece& piece, size_t size);

    Piece* containing(uintptr_t address) const;
    Piece* taken_at(uintptr_t address) const { return taken_.find(address); }

    // In address order.
    const List<Piece, &Piece::in_order>& pieces() const { return ordered_; }

    // From the largest down, roughly. Start with NULL.
    Piece* next_smaller_free(const Piece* after) const;

    static bool ends_extent(const Piece& piece) {
        return piece.in_order.next == nullptr || piece.in_order.next->starts_extent;
    }

    size_t total_bytes() const { return total_bytes_; }
    size_t free_bytes() const { return free_bytes_; }
    size_t dirty_bytes() const { return free_bytes_ - clean_bytes_; }

private:
    static constexpr unsigned kStepBits = 5;
    static constexpr unsigned kSteps = 1U << kStepBits;
    static constexpr unsigned kLevels = 64 - kStepBits + 1;
    static constexpr unsigned kBins = kLevels * kSteps;

    // The bins of one doubling. They are made when an extent could first need them. In each, the
    // first piece's `previous` is the last.
    struct Level : metadata::Object {
        Piece* bins[kSteps] = {};
    };

    static unsigned bin_for(size_t size);
    Piece*& head(unsigned bin) const { return levels_[bin / kSteps]->bins[bin % kSteps]; }
    unsigned next_filled_bin(unsigned from) const;
    Result<Piece*> take_among(size_t candidates, size_t size, size_t alignment);
    Piece* closest_fit(unsigned bin, size_t candidates, size_t size, size_t alignment);
    void enter_bin(Piece& piece);
    void leave_bin(Piece& piece);
    umf_result_t provide_levels(size_t largest_size);
    umf_result_t provide_spares(unsigned count);
    Piece& cut(Piece& piece, size_t lower_size);
    void absorb_next(Piece& piece);
    void forget(Piece& piece);
    void list_as_taken(Piece& piece);
    Piece& coalesce(Piece& piece);
    Piece* at_or_before(uintptr_t address) const;

    HashTable<Piece, uintptr_t> taken_;
    // Pieces enter it only when a search passes them, so taking and giving back seldom touch it.
    mutable AddressTree<Piece> tree_;
    List<Piece, &Piece::in_order> ordered_;
    List<Piece, &Piece::in_order> spares_;
    unsigned spare_count_ = 0;
    size_t total_bytes_ = 0;
    size_t free_bytes_ = 0;
    size_t clean_bytes_ = 0;
    // No free piece fits this, so asking again costs no search.
    struct {
        size_t size = SIZE_MAX;
        size_t alignment = 1;
    } misfit_;
    uint64_t filled_levels_ = 0;
    uint32_t filled_bins_[kLevels] = {};
    Owned<Level> levels_[kLevels];
};

} // namespace umf::heap
