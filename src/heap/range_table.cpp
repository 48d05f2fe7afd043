#include "heap/range_table.hpp"

namespace umf::heap {
namespace {

// With no branch that depends on the items, which would be mispredicted half of the time.
template <class Item>
size_t count_at_or_before(const Item* items, size_t count, uintptr_t address) {
    size_t first = 0;
    while (count > 1) {
        const size_t half = count / 2;
        first += items[first + half].base <= address ? half : 0;
        count -= half;
    }
    return first + (items[first].base <= address ? 1 : 0);
}

} // namespace

RangeTable::~RangeTable() {
    for (const Row& row : rows_) {
        delete row.leaf;
    }
}

// For a table that is not empty.
RangeTable::Place RangeTable::find(uintptr_t address) {
    size_t row = last_row_;
    if (row >= rows_.size() || address < rows_[row].base ||
        (row + 1 != rows_.size() && address >= rows_[row + 1].base)) {
        row = std::max<size_t>(count_at_or_before(rows_.data(), rows_.size(), address), 1) - 1;
        last_row_ = row;
    }
    const Leaf& leaf = *rows_[row].leaf;
    // These loads don't depend on each other, so their cache misses overlap.
    constexpr size_t kStride = 16;
    size_t first = 0;
    for (size_t index = kStride; index < leaf.count; index += kStride) {
        first += leaf.entries[index].base <= address ? kStride : 0;
    }
    return {row, first + count_at_or_before(leaf.entries + first,
                                            std::min(kStride, leaf.count - first), address)};
}

RangeTable::Entry* RangeTable::at_or_before(uintptr_t address) {
    const Place place = !rows_.empty() ? find(address) : Place{};
    return place.count != 0 ? &rows_[place.row].leaf->entries[place.count - 1] : nullptr;
}

RangeTable::Entry* RangeTable::after(uintptr_t address) {
    if (rows_.empty()) {
        return nullptr;
    }
    const Place place = find(address);
    if (Leaf& leaf = *rows_[place.row].leaf; place.count != leaf.count) {
        return &leaf.entries[place.count];
    }
    return place.row + 1 != rows_.size() ? rows_[place.row + 1].leaf->entries : nullptr;
}

// It takes the last entries of the row before it.
umf_result_t RangeTable::add_row(size_t index, size_t moved) {
    auto leaf = make<Leaf>();
    UMF_TRY(leaf);
    UMF_TRY(rows_.push_back({}));
    if (moved != 0) {
        Leaf& lower = *rows_[index - 1].leaf;
        lower.count -= moved;
        std::copy_n(lower.entries + lower.count, moved, (*leaf)->entries);
        (*leaf)->count = moved;
    }
    std::copy_backward(&rows_[index], rows_.end() - 1, rows_.end());
    rows_[index].leaf = leaf->release();
    rows_[index].base = moved != 0 ? rows_[index].leaf->entries[0].base : 0;
    return kOk;
}

// Gives the first of that many new entries, which follow the place of the address.
Result<RangeTable::Entry*> RangeTable::open_after(Place place, uintptr_t address, size_t count) {
    if (rows_.empty()) {
        UMF_TRY(add_row(0, 0));
    } else if (rows_[place.row].leaf->count + count > kLeafEntries) {
        UMF_TRY(add_row(place.row + 1, kLeafEntries / 2));
        place = find(address);
    }
    Leaf& leaf = *rows_[place.row].leaf;
    std::copy_backward(leaf.entries + place.count, leaf.entries + leaf.count,
                       leaf.entries + leaf.count + count);
    leaf.count += count;
    size_ += count;
    if (place.count == 0) {
        rows_[place.row].base = address;
    }
    return leaf.entries + place.count;
}

umf_result_t RangeTable::insert(Range range, uint8_t tag) {
    auto entry = open_after(!rows_.empty() ? find(range.base) : Place{}, range.base, 1);
    UMF_TRY(entry);
    **entry = {range, tag};
    return kOk;
}

Result<bool> RangeTable::retag(Range part, uint8_t old_tag, uint8_t tag) {
    const Place place = !rows_.empty() ? find(part.base) : Place{};
    const Entry* found =
        place.count != 0 ? &rows_[place.row].leaf->entries[place.count - 1] : nullptr;
    if (found == nullptr || found->tag() != old_tag || !found->range().covers(part)) {
        return false;
    }
    const Range below{found->base, part.base - found->base};
    const Range above{part.end(), found->range().end() - part.end()};
    auto opened =
        open_after(place, part.base, (below.size != 0 ? 1U : 0U) + (above.size != 0 ? 1U : 0U));
    UMF_TRY(opened);
    Entry* next = *opened - 1;
    if (below.size != 0) {
        *next++ = {below, old_tag};
    }
    *next++ = {part, tag};
    if (above.size != 0) {
        *next = {above, old_tag};
    }
    return true;
}

void RangeTable::remove(uintptr_t base) {
    const Place place = find(base);
    Leaf& leaf = *rows_[place.row].leaf;
    std::copy(leaf.entries + place.count, leaf.entries + leaf.count,
              leaf.entries + place.count - 1);
    --size_;
    rows_[place.row].base = leaf.entries[0].base;
    if (--leaf.count == 0) {
        delete &leaf;
        rows_.erase(&rows_[place.row]);
    }
}

void RangeTable::remove_tagged(uint8_t tag) {
    size_t kept = 0;
    for (const Row& row : rows_) {
        Leaf* leaf = row.leaf;
        const Entry* end = std::remove_if(leaf->entries, leaf->entries + leaf->count,
                                          [&](const Entry& entry) { return entry.tag() == tag; });
        const auto count = static_cast<size_t>(end - leaf->entries);
        size_ -= std::exchange(leaf->count, count) - count;
        if (count != 0) {
            rows_[kept++] = {leaf->entries[0].base, leaf};
        } else {
            delete leaf;
        }
    }
    while (rows_.size() != kept) {
        rows_.pop_back();
    }
}

void RangeTable::for_each(FunctionRef<void(const Entry&)> visit) const {
    for (const Row& row : rows_) {
        std::for_each_n(row.leaf->entries, row.leaf->count, visit);
    }
}

} // namespace umf::heap
