// Decides how much memory an arena holds beyond what is in use. It only counts, and does no
// locking.
#pragma once

#include "utils/range.hpp"

namespace umf::heap {

struct Holding {
    size_t total = 0;
    size_t free = 0;
    // The free bytes that may have been written to.
    size_t dirty = 0;
    size_t used() const { return total - free; }
};

class ReservePolicy {
public:
    struct Growth {
        // Free bytes to give back first: they lie in pieces too small for the request.
        size_t shed = 0;
        // Bytes to ask for beyond the request, so that a growing heap makes few provider calls.
        size_t extra = 0;
    };

    Growth plan_growth(Holding holding, size_t request);
    void note_growth(size_t bytes);

    void note_taken(Holding holding, size_t bytes) {
        taken_since_growth_ += bytes;
        peak_used_ = holding.used() > peak_used_ ? holding.used() : peak_used_;
        least_free_ = holding.free < least_free_ ? holding.free : least_free_;
        least_dirty_ = holding.dirty < least_dirty_ ? holding.dirty : least_dirty_;
        free_after_try_ = holding.free < free_after_try_ ? holding.free : free_after_try_;
    }

    static bool may_have_collapsed(Holding holding) {
        return holding.used() < holding.total / kCollapseShare && holding.free > kLeastReserve;
    }

    // The use of a heap that goes through its memory again and again swings widely, so for it only
    // a deeper fall is a collapse.
    bool is_swing(Holding holding) const {
        return (taken_earlier_ + taken_since_growth_) / kCollapseShare > holding.total &&
               holding.used() > holding.total / (kCollapseShare * kCollapseShare);
    }

    // These give the free bytes that should go back now: because use has collapsed, or because they
    // have lain idle. Report the outcome to note_released.
    size_t collapsed_bytes(Holding holding) const;
    size_t idle_bytes(Holding holding, uint64_t now_ms, bool quiet);
    void note_released(Holding holding, size_t bytes);

    // Whether a run this long is more than the heap has proved to need again.
    bool can_spare(size_t run) const { return run > reserve_; }

    // The dirty bytes that have lain idle since start_period.
    size_t idle_dirty_bytes(Holding holding, bool quiet) const;
    void start_period(Holding holding) { least_dirty_ = holding.dirty; }

private:
    static constexpr size_t kLeastReserve = 8 * kMiB;
    // Use has collapsed when it is below this share of the total.
    static constexpr size_t kCollapseShare = 8;

    size_t peak_used_ = 0;
    // Shedding that the traffic has not yet paid for. A workload that runs up a debt needs more
    // room than the usual bound, and gets it as `widening_`.
    size_t shedding_debt_ = 0;
    size_t taken_since_growth_ = 0;
    // Between the last release and the last growth.
    size_t taken_earlier_ = 0;
    size_t widening_ = 0;
    // Free bytes that survive a collapse in use. It rises when what went back was needed again.
    size_t reserve_ = kLeastReserve;
    size_t recently_released_ = 0;
    size_t free_after_try_ = 0;
    // The low-water mark of free bytes in the present period: that much has lain idle throughout.
    size_t least_free_ = 0;
    size_t least_dirty_ = 0;
    uint64_t period_end_ms_ = 0;
};

} // namespace umf::heap
