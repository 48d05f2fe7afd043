// Millions of ranges that don't overlap, in order, at 16 bytes each: sorted arrays under a sorted
// directory. A search touches a few cache lines, where a tree's would miss at every level. It does
// no locking.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/immortal.hpp"
#include "utils/range.hpp"
#include "utils/vector.hpp"

namespace umf::heap {

class RangeTable : Pinned {
public:
    struct Entry {
        Entry() = default;
        Entry(Range range, uint8_t tag) : base(range.base), size_and_tag(range.size << 8 | tag) {}

        Range range() const { return {base, size_and_tag >> 8}; }
        uint8_t tag() const { return static_cast<uint8_t>(size_and_tag); }

        uintptr_t base;
        uint64_t size_and_tag;
    };

    ~RangeTable();

    // Each gives NULL if there is none. An entry may be changed but for its base, until the next
    // insertion or removal.
    Entry* at_or_before(uintptr_t address);
    Entry* after(uintptr_t address);
    Entry* containing(uintptr_t address) {
        Entry* entry = at_or_before(address);
        return entry != nullptr && entry->range().contains(address) ? entry : nullptr;
    }

    umf_result_t insert(Range range, uint8_t tag);
    // Gives a part of one entry that has `old_tag` another tag. False if no such entry covers it.
    Result<bool> retag(Range part, uint8_t old_tag, uint8_t tag);
    void remove(uintptr_t base);
    void remove_tagged(uint8_t tag);
    void for_each(FunctionRef<void(const Entry&)> visit) const;
    size_t size() const { return size_; }

private:
    static constexpr size_t kLeafEntries = 255;

    struct Leaf : metadata::Object {
        size_t count = 0;
        Entry entries[kLeafEntries];
    };
    // No leaf is empty, and `base` is that of its first entry.
    struct Row {
        uintptr_t base;
        Leaf* leaf;
    };
    // After `count` entries of that row, which are those that start at or before an address.
    struct Place {
        size_t row;
        size_t count;
    };

    Place find(uintptr_t address);
    Result<Entry*> open_after(Place place, uintptr_t address, size_t count);
    umf_result_t add_row(size_t index, size_t moved);

    Vector<Row> rows_;
    size_t size_ = 0;
    // Searches come in runs.
    size_t last_row_ = 0;
};

} // namespace umf::heap
