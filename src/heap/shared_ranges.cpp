#include "heap/shared_ranges.hpp"

namespace umf::heap {

void Space::empty_cache() {
    for (size_t index = 0; cached_bytes_ != 0; ++index) {
        while (Piece* piece = cache_[index]) {
            cache_[index] = piece->in_bin.next;
            cached_bytes_ -= piece->range.size;
            ranges.give_back(*piece);
        }
    }
}

Piece* Space::find_free(size_t size) {
    Piece* taken = ranges.free_bytes() >= size ? ranges.take(size, 1).value_or(nullptr) : nullptr;
    return taken != nullptr ? &ranges.give_back(*taken) : nullptr;
}

Space* SharedRanges::space_at(uintptr_t address) const {
    const Holding* holding = holdings_.containing(address);
    return holding != nullptr ? holding->space : nullptr;
}

bool SharedRanges::starts_region(uintptr_t address) const {
    const Holding* holding = holdings_.starting_at(address);
    return holding != nullptr && holding->starts_region;
}

umf_result_t SharedRanges::add(Space& space, Range region) {
    auto made = make<Holding>();
    UMF_TRY(made);
    UMF_TRY(space.ranges.add_extent(region));
    Holding& holding = *made->release();
    holding.range = region;
    holding.space = &space;
    holding.starts_region = true;
    holdings_.insert(holding);
    return kOk;
}

void SharedRanges::join_regions(uintptr_t address) {
    holdings_.starting_at(address)->starts_region = false;
    join_at(address);
}

void SharedRanges::join_at(uintptr_t address) {
    Holding* upper = holdings_.starting_at(address);
    if (upper == nullptr || upper->starts_region) {
        return;
    }
    if (Holding& lower = *AddressTree<Holding>::previous(*upper); lower.space == upper->space) {
        RangeAllocator& ranges = lower.space->ranges;
        ranges.join_extents(*ranges.containing(address));
        holdings_.remove(*upper);
        lower.range.size += Owned<Holding>(upper)->range.size;
    }
}

umf_result_t SharedRanges::cut_at(Piece& first_of_upper) {
    if (first_of_upper.starts_extent) {
        return kOk;
    }
    auto made = make<Holding>();
    UMF_TRY(made);
    const uintptr_t address = first_of_upper.range.base;
    Holding& lower = *holdings_.containing(address);
    Holding& upper = *made->release();
    upper.range = {address, lower.range.end() - address};
    upper.space = lower.space;
    lower.range.size -= upper.range.size;
    holdings_.insert_after(&lower, upper);
    first_of_upper.starts_extent = true;
    return kOk;
}

// Makes the part a free extent of its own.
Result<SharedRanges::Holding*> SharedRanges::isolate(Space& space, Range part) {
    Piece* piece = space.ranges.containing(part.base);
    UMF_TRY(piece->free ? space.ranges.take_part(*piece, part).store(&piece) : kOk);
    umf_result_t result = cut_at(*piece);
    if (result == kOk && !RangeAllocator::ends_extent(*piece)) {
        result = cut_at(*piece->in_order.next);
    }
    space.ranges.give_back(*piece);
    UMF_TRY(result);
    return holdings_.starting_at(part.base);
}

umf_result_t SharedRanges::move(Space& from, Range part, Space& to) {
    auto holding = isolate(from, part);
    umf_result_t result = holding.code();
    if (result == kOk && &from != &to && (result = to.ranges.add_extent(part).code()) == kOk) {
        from.ranges.remove_extent(*from.ranges.containing(part.base));
        (*holding)->space = &to;
    }
    join_at(part.end());
    join_at(part.base);
    return result;
}

umf_result_t SharedRanges::move_all(Space& from, Space& to) {
    for (Piece* piece = from.ranges.next_smaller_free(nullptr); piece != nullptr;) {
        // No other free piece is touched by a move.
        const Range part = std::exchange(piece, from.ranges.next_smaller_free(piece))->range;
        UMF_TRY(move(from, part, to));
    }
    return kOk;
}

umf_result_t SharedRanges::remove(Space& from, Range part) {
    auto holding = isolate(from, part);
    UMF_TRY(holding);
    from.ranges.remove_extent(*from.ranges.containing(part.base));
    holdings_.remove(**holding);
    delete *holding;
    if (Holding* above = holdings_.starting_at(part.end())) {
        above->starts_region = true;
    }
    return kOk;
}

umf_result_t SharedRanges::for_each_region(FunctionRef<umf_result_t(Range)> visit) const {
    Range region;
    for (const Holding& holding : holdings_) {
        if (holding.starts_region) {
            UMF_TRY(region.size != 0 ? visit(region) : kOk);
            region = {holding.range.base, 0};
        }
        region.size += holding.range.size;
    }
    return region.size != 0 ? visit(region) : kOk;
}

void SharedRanges::for_each_extent(FunctionRef<void(Range, const Space&)> visit) const {
    for (const Holding& holding : holdings_) {
        visit(holding.range, *holding.space);
    }
}

} // namespace umf::heap
