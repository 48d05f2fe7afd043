#include "heap/range_allocator.hpp"

#include <bit>

namespace umf::heap {
namespace {

constexpr unsigned kMostSpares = 256;

// How far a bin is searched for a closer fit while a sure fit is at hand.
constexpr unsigned kCandidatesPerBin = 8;
constexpr unsigned kBinsForDirtyFit = 4;

size_t padding_for(const Piece& piece, size_t alignment) {
    const size_t excess = piece.range.base - round_down(piece.range.base, alignment);
    return excess == 0 ? 0 : alignment - excess;
}

bool fits(const Piece& piece, size_t size, size_t alignment) {
    return piece.range.size >= size && padding_for(piece, alignment) <= piece.range.size - size;
}

} // namespace

RangeAllocator::~RangeAllocator() {
    for (auto* list : {&ordered_, &spares_}) {
        while (Piece* piece = list->pop_front()) {
            delete piece;
        }
    }
}

UMF_INLINE unsigned RangeAllocator::bin_for(size_t size) {
    if (size < kSteps) {
        return static_cast<unsigned>(size);
    }
    const auto shift = static_cast<unsigned>(std::bit_width(size)) - 1 - kStepBits;
    return shift * kSteps + static_cast<unsigned>(size >> shift);
}

UMF_INLINE unsigned RangeAllocator::next_filled_bin(unsigned from) const {
    if (from >= kBins) {
        return kBins;
    }
    unsigned level = from / kSteps;
    uint32_t bins = filled_bins_[level] & (~uint32_t{0} << (from % kSteps));
    if (bins == 0) {
        const uint64_t levels = filled_levels_ & (~uint64_t{1} << level);
        if (levels == 0) {
            return kBins;
        }
        level = static_cast<unsigned>(std::countr_zero(levels));
        bins = filled_bins_[level];
    }
    return level * kSteps + static_cast<unsigned>(std::countr_zero(bins));
}

UMF_INLINE void RangeAllocator::enter_bin(Piece& piece) {
    const unsigned bin = bin_for(piece.range.size);
    Piece* next = std::exchange(head(bin), &piece);
    piece.in_bin = {next != nullptr ? std::exchange(next->in_bin.previous, &piece) : &piece, next};
    if (piece.range.size >= misfit_.size && fits(piece, misfit_.size, misfit_.alignment))
        [[unlikely]] {
        misfit_ = {};
    }
    clean_bytes_ += piece.clean.size;
    filled_bins_[bin / kSteps] |= uint32_t{1} << (bin % kSteps);
    filled_levels_ |= uint64_t{1} << (bin / kSteps);
    piece.free = true;
    free_bytes_ += piece.range.size;
}

UMF_INLINE void RangeAllocator::leave_bin(Piece& piece) {
    const unsigned bin = bin_for(piece.range.size);
    const auto [previous, next] = piece.in_bin;
    Piece*& first = head(bin);
    (first != &piece ? previous->in_bin.next : first) = next;
    clean_bytes_ -= piece.clean.size;
    if (first != nullptr) {
        (next != nullptr ? next : first)->in_bin.previous = previous;
    } else {
        filled_bins_[bin / kSteps] &= ~(uint32_t{1} << (bin % kSteps));
        if (filled_bins_[bin / kSteps] == 0) {
            filled_levels_ &= ~(uint64_t{1} << (bin / kSteps));
        }
    }
    piece.free = false;
    free_bytes_ -= piece.range.size;
}

umf_result_t RangeAllocator::provide_levels(size_t largest_size) {
    for (unsigned level = 0; level <= bin_for(largest_size) / kSteps; ++level) {
        if (!levels_[level]) {
            UMF_TRY(make<Level>().store(&levels_[level]));
        }
    }
    return kOk;
}

umf_result_t RangeAllocator::provide_spares(unsigned count) {
    for (; spare_count_ < count; ++spare_count_) {
        auto spare = make<Piece>();
        UMF_TRY(spare);
        spares_.push_front(*spare->release());
    }
    return kOk;
}

// The piece is in no bin, and a spare is at hand. The upper part is in no bin either.
UMF_INLINE Piece& RangeAllocator::cut(Piece& piece, size_t lower_size) {
    Piece& upper = *spares_.pop_front();
    --spare_count_;
    upper.range = {piece.range.base + lower_size, piece.range.size - lower_size};
    upper.free = false;
    upper.starts_extent = false;
    upper.tag = piece.tag;
    piece.range.size = lower_size;
    upper.clean = {};
    if (piece.clean.size != 0) {
        upper.clean = overlap(piece.clean, upper.range);
        piece.clean = overlap(piece.clean, piece.range);
    }
    ordered_.insert_after(&piece, upper);
    return upper;
}

UMF_INLINE void RangeAllocator::forget(Piece& piece) {
    if (std::exchange(piece.in_tree, false)) [[unlikely]] {
        tree_.remove(piece);
    }
    ordered_.remove(piece);
    if (spare_count_ < kMostSpares) {
        spares_.push_front(piece);
        ++spare_count_;
    } else {
        delete &piece;
    }
}

UMF_INLINE void RangeAllocator::absorb_next(Piece& piece) {
    Piece& next = *piece.in_order.next;
    piece.range.size += next.range.size;
    if (next.clean.size == 0) [[likely]] {
        forget(next);
        return;
    }
    if (piece.clean.end() == next.clean.base) {
        piece.clean.size += next.clean.size;
    } else if (next.clean.size > piece.clean.size) {
        piece.clean = next.clean;
    }
    forget(next);
}

UMF_INLINE void RangeAllocator::list_as_taken(Piece& piece) {
    piece.key = piece.range.base;
    taken_.insert(piece);
}

Piece* RangeAllocator::at_or_before(uintptr_t address) const {
    Piece* piece = tree_.at_or_before(address);
    for (Piece* next = piece != nullptr ? piece->in_order.next : ordered_.first();
         next != nullptr && next->range.base <= address; next = next->in_order.next) {
        tree_.insert_after(std::exchange(piece, next), *next);
        next->in_tree = true;
    }
    return piece;
}

Piece* RangeAllocator::containing(uintptr_t address) const {
    Piece* piece = taken_at(address);
    piece = piece != nullptr ? piece : at_or_before(address);
    return piece != nullptr && piece->range.contains(address) ? piece : nullptr;
}

Result<Piece*> RangeAllocator::add_extent(Range range, bool clean) {
    UMF_TRY(provide_levels(total_bytes_ + range.size));
    auto made = make<Piece>();
    UMF_TRY(made);
    Piece& piece = *made->release();
    piece.range = range;
    piece.clean = clean ? range : Range{};
    piece.starts_extent = true;
    ordered_.insert_after(at_or_before(range.base), piece);
    total_bytes_ += range.size;
    enter_bin(piece);
    return &piece;
}

void RangeAllocator::remove_extent(Piece& piece) {
    if (piece.free) {
        leave_bin(piece);
    } else {
        taken_.remove(piece);
    }
    total_bytes_ -= piece.range.size;
    forget(piece);
}

void RangeAllocator::join_extents(Piece& first_of_upper) {
    first_of_upper.starts_extent = false;
    if (first_of_upper.free) {
        leave_bin(first_of_upper);
        coalesce(first_of_upper);
    }
}

// Pieces that it passes over go to the back of their bin, so that no search meets them twice before
// it has met the others.
UMF_INLINE Piece* RangeAllocator::closest_fit(unsigned bin, size_t candidates, size_t size,
                                              size_t alignment) {
    Piece*& first = head(bin);
    Piece* piece = first;
    size_t passed = 0;
    for (; piece != nullptr && passed != candidates && !fits(*piece, size, alignment); ++passed) {
        piece = piece->in_bin.next;
    }
    if (piece != nullptr && passed >= kCandidatesPerBin) {
        first->in_bin.previous->in_bin.next = first;
        piece->in_bin.previous->in_bin.next = nullptr;
        first = piece;
    }
    Piece* best = passed != candidates ? piece : nullptr;
    for (; best != nullptr && best->range.size != size && ++passed < kCandidatesPerBin &&
           (piece = piece->in_bin.next) != nullptr;) {
        best = piece->range.size < best->range.size && fits(*piece, size, alignment) ? piece : best;
    }
    return best;
}

UMF_INLINE Result<Piece*> RangeAllocator::take_among(size_t candidates, size_t size,
                                                     size_t alignment) {
    const auto part_of = [&](const Piece& piece) {
        return Range{piece.range.base + padding_for(piece, alignment), size};
    };
    // Pages that were written to cost nothing more, so a looser fit among them comes first.
    Piece* best = nullptr;
    size_t least_clean = SIZE_MAX;
    unsigned bins_left = kBinsForDirtyFit;
    for (unsigned bin = next_filled_bin(bin_for(size)); bin < kBins;
         bin = next_filled_bin(bin + 1)) {
        Piece* piece = closest_fit(bin, candidates, size, alignment);
        if (piece == nullptr) {
            continue;
        }
        if (const size_t clean =
                piece->clean.size ? overlap(piece->clean, part_of(*piece)).size : 0;
            clean < least_clean) {
            best = piece;
            least_clean = clean;
        }
        if (least_clean == 0 || --bins_left == 0 || dirty_bytes() < size) {
            break;
        }
    }
    return best != nullptr ? take_part(*best, part_of(*best)) : nullptr;
}

Result<Piece*> RangeAllocator::take_quickly(size_t size, size_t alignment) {
    return take_among(kCandidatesPerBin, size, alignment);
}

Result<Piece*> RangeAllocator::take(size_t size, size_t alignment) {
    auto piece = take_quickly(size, alignment);
    if (piece && *piece == nullptr && (size < misfit_.size || alignment % misfit_.alignment != 0)) {
        piece = take_among(SIZE_MAX, size, alignment);
        if (piece && *piece == nullptr) {
            misfit_ = {size, alignment};
        }
    }
    return piece;
}

Result<Piece*> RangeAllocator::take_part(Piece& free_piece, Range part) {
    const size_t padding = part.base - free_piece.range.base;
    const bool has_tail = free_piece.range.size - padding != part.size;
    if (const unsigned cuts = (padding != 0 ? 1U : 0U) + (has_tail ? 1U : 0U); spare_count_ < cuts)
        [[unlikely]] {
        UMF_TRY(provide_spares(cuts));
    }
    Piece* taken = &free_piece;
    leave_bin(free_piece);
    if (padding != 0) {
        taken = &cut(free_piece, padding);
        enter_bin(free_piece);
    }
    if (has_tail) {
        enter_bin(cut(*taken, part.size));
    }
    taken->tag = 0;
    list_as_taken(*taken);
    return taken;
}

Piece& RangeAllocator::give_back(Piece& piece) {
    taken_.remove(piece);
    return coalesce(piece);
}

// For a piece that is neither in a bin nor listed as taken.
Piece& RangeAllocator::coalesce(Piece& piece) {
    Piece* merged = &piece;
    if (!ends_extent(piece) && piece.in_order.next->free) {
        leave_bin(*piece.in_order.next);
        absorb_next(piece);
    }
    if (!piece.starts_extent && piece.in_order.previous->free) {
        merged = piece.in_order.previous;
        leave_bin(*merged);
        absorb_next(*merged);
    }
    enter_bin(*merged);
    return *merged;
}

Result<Piece*> RangeAllocator::divide(Piece& piece, size_t lower_size) {
    UMF_TRY(provide_spares(1));
    Piece& upper = cut(piece, lower_size);
    list_as_taken(upper);
    return &upper;
}

bool RangeAllocator::unite(Piece& lower, Piece& upper) {
    const bool adjacent = lower.in_order.next == &upper && !upper.starts_extent;
    if (adjacent) {
        taken_.remove(upper);
        absorb_next(lower);
    }
    return adjacent;
}

bool RangeAllocator::resize_in_place(Piece& piece, size_t size) {
    if (provide_spares(1) != kOk) {
        return false;
    }
    if (size > piece.range.size) {
        Piece* next = piece.in_order.next;
        if (ends_extent(piece) || !next->free || next->range.size < size - piece.range.size) {
            return false;
        }
        leave_bin(*next);
        absorb_next(piece);
    }
    if (size < piece.range.size) {
        coalesce(cut(piece, size));
    }
    return true;
}

Piece* RangeAllocator::next_smaller_free(const Piece* after) const {
    if (after != nullptr && after->in_bin.next != nullptr) {
        return after->in_bin.next;
    }
    const unsigned end = after != nullptr
                             ? bin_for(after->range.size)
                             : static_cast<unsigned>(std::bit_width(filled_levels_)) * kSteps;
    for (unsigned level = (end + kSteps - 1) / kSteps; level-- != 0;) {
        const unsigned steps = std::min(end - level * kSteps, kSteps);
        if (const uint64_t bins = filled_bins_[level] & ((uint64_t{1} << steps) - 1)) {
            return head(level * kSteps + static_cast<unsigned>(std::bit_width(bins)) - 1);
        }
    }
    return nullptr;
}

} // namespace umf::heap
