#include "heap/reserve_policy.hpp"

#include <algorithm>
#include <utility>

namespace umf::heap {
namespace {

// An arena holds at most its peak use plus a 16th, or plus this much if that is more.
constexpr size_t kHeadroomShare = 16;
constexpr size_t kLeastHeadroom = 192 * kMiB;

// It may shed this share of the bytes that it hands out before the bound widens.
constexpr size_t kSheddingShare = 50;

// It grows by a quarter while small, then by kMiddleStep, then by a 128th.
constexpr size_t kMiddleStep = 64 * kMiB;
constexpr size_t kEarlyShare = 4;
constexpr size_t kLateShare = 128;

// Free bytes up to this share of those in use are the gaps of a working heap, and not idle.
constexpr size_t kGapShare = 4;
constexpr uint64_t kPeriodMs = 1900;
constexpr size_t kDirtyReserve = 256 * kKiB;

size_t excess(size_t amount, size_t allowed) {
    return amount > allowed ? amount - allowed : 0;
}

} // namespace

ReservePolicy::Growth ReservePolicy::plan_growth(Holding holding, size_t request) {
    const size_t peak = std::max(peak_used_, holding.used() + request);
    const size_t bound = peak + std::max(peak / kHeadroomShare, kLeastHeadroom) + widening_;
    const size_t step =
        std::max(std::min(holding.total / kEarlyShare, kMiddleStep), holding.total / kLateShare);
    const size_t extra = excess(step, request);
    const size_t shed = excess(holding.total + request + extra, bound);
    taken_earlier_ += taken_since_growth_;
    const size_t earned = std::exchange(taken_since_growth_, 0) / kSheddingShare;
    shedding_debt_ = excess(shedding_debt_, earned) + std::min(shed, holding.free);
    if (shedding_debt_ > peak) {
        widening_ += std::min(shed, holding.free);
        return {0, extra};
    }
    return {shed, extra};
}

void ReservePolicy::note_growth(size_t bytes) {
    const size_t regretted = std::min(bytes, recently_released_);
    recently_released_ -= regretted;
    reserve_ += regretted;
}

size_t ReservePolicy::idle_bytes(Holding holding, uint64_t now_ms, bool quiet) {
    if (now_ms < period_end_ms_) {
        return 0;
    }
    const size_t idle = excess(quiet ? holding.free : std::min(least_free_, holding.free),
                               std::max(holding.used() / kGapShare, kLeastReserve));
    period_end_ms_ = now_ms + kPeriodMs;
    least_free_ = holding.free;
    if (idle != 0) {
        reserve_ = std::max(excess(reserve_, idle), kLeastReserve);
        widening_ = excess(widening_, idle);
        peak_used_ = std::min(peak_used_, holding.total - idle);
    }
    return idle;
}

size_t ReservePolicy::idle_dirty_bytes(Holding holding, bool quiet) const {
    return excess(quiet ? holding.dirty : std::min(least_dirty_, holding.dirty), kDirtyReserve);
}

size_t ReservePolicy::collapsed_bytes(Holding holding) const {
    // What could not go back at the last try is not tried again until more has joined it.
    const bool collapsed =
        may_have_collapsed(holding) && holding.free > reserve_ + kLeastReserve &&
        (holding.free > free_after_try_ + free_after_try_ / kCollapseShare || holding.used() == 0);
    return collapsed ? holding.free - reserve_ : 0;
}

void ReservePolicy::note_released(Holding holding, size_t bytes) {
    recently_released_ += bytes;
    taken_earlier_ = 0;
    free_after_try_ = holding.free;
    least_free_ = std::min(least_free_, holding.free);
}

} // namespace umf::heap
