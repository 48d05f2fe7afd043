#include "provider/host/range_set.hpp"

#include <algorithm>

namespace umf {

bool RangeSet::insert(Range range) {
    auto run = make<Run>();
    if (run) {
        (*run)->range = range;
        runs_.insert(*run->release());
        ++run_count_;
        bytes_ += range.size;
    }
    return static_cast<bool>(run);
}

void RangeSet::change(Run& run, Range range) {
    bytes_ += range.size - run.range.size;
    run.range = range;
    if (range.size == 0) {
        runs_.remove(run);
        --run_count_;
        delete &run;
    }
}

bool RangeSet::add(Range range) {
    remove(range);
    Run* lower = runs_.containing(range.base - 1);
    Run* upper = runs_.starting_at(range.end());
    if (lower == nullptr && upper == nullptr) {
        return insert(range);
    }
    const uintptr_t base = (lower != nullptr ? lower->range : range).base;
    const uintptr_t end = (upper != nullptr ? upper->range : range).end();
    if (lower != nullptr && upper != nullptr) {
        change(*upper, {});
    }
    change(lower != nullptr ? *lower : *upper, {base, end - base});
    return true;
}

void RangeSet::remove(Range range) {
    while (Run* run = runs_.overlapping(range)) {
        const Range whole = run->range;
        const Range below{whole.base, std::max(range.base, whole.base) - whole.base};
        const Range above{range.end(), std::max(range.end(), whole.end()) - range.end()};
        change(*run, below.size != 0 ? below : above);
        if (below.size != 0 && above.size != 0) {
            insert(above);
        }
    }
}

Range RangeSet::run_at_or_before(uintptr_t address) const {
    const Run* run = runs_.at_or_before(address);
    return run != nullptr ? run->range : Range{};
}

Range RangeSet::run_at(uintptr_t address) const {
    const Range run = run_at_or_before(address);
    return run.contains(address) ? run : Range{};
}

Range RangeSet::overlap(Range range) const {
    return umf::overlap(run_at_or_before(range.last()), range);
}

} // namespace umf
