#pragma once

#include "utils/address_tree.hpp"
#include "utils/immortal.hpp"
#include "utils/metadata.hpp"

namespace umf {

// A set of addresses or offsets, kept as runs that don't touch. It does no locking. When
// bookkeeping memory runs out it forgets some members, and never gains a wrong one.
class RangeSet : Pinned {
public:
    struct Run : TreeNode, metadata::Object {};

    ~RangeSet() { runs_.delete_all(); }

    // False if the range was forgotten at once.
    bool add(Range range);
    void remove(Range range);

    // These give an empty range if there is no such run.
    Range run_at_or_before(uintptr_t address) const;
    Range run_at(uintptr_t address) const;
    Range last_run() const { return run_at_or_before(UINTPTR_MAX); }

    // What any one run has in common with the range.
    Range overlap(Range range) const;

    const AddressTree<Run>& runs() const { return runs_; }
    size_t run_count() const { return run_count_; }
    size_t bytes() const { return bytes_; }

private:
    bool insert(Range range);
    void change(Run& run, Range range);

    AddressTree<Run> runs_;
    size_t run_count_ = 0;
    size_t bytes_ = 0;
};

} // namespace umf
