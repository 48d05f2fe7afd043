#include "heap/reserve_policy.hpp"

#include <algorithm>

namespace umf::heap {
namespace {

// An arena holds at most its peak use plus a 16th, or plus this much if that is more.
constexpr size_t kHeadroomShare = 16;
constexpr size_t kLeastHeadroom = 96 * kMiB;

// It grows by a quarter while small, then by kMiddleStep, then by a 32nd.
constexpr size_t kMiddleStep = 64 * kMiB;
constexpr size_t kEarlyShare = 4;
constexpr size_t kLateShare = 32;

// Use has collapsed when it is below this share of the total.
constexpr size_t kCollapseShare = 8;
constexpr uint64_t kPeriodMs = 2000;

size_t excess(size_t amount, size_t allowed) {
    return amount > allowed ? amount - allowed : 0;
}

} // namespace

ReservePolicy::Growth ReservePolicy::plan_growth(Holding holding, size_t request) const {
    const size_t peak = std::max(peak_used_, holding.used() + request);
    const size_t bound = peak + std::max(peak / kHeadroomShare, kLeastHeadroom);
    const size_t step =
        std::max(std::min(holding.total / kEarlyShare, kMiddleStep), holding.total / kLateShare);
    const size_t extra = excess(step, request);
    return {excess(holding.total + request + extra, bound), extra};
}

void ReservePolicy::note_growth(size_t bytes) {
    const size_t regretted = std::min(bytes, recently_released_);
    recently_released_ -= regretted;
    reserve_ += regretted;
}

size_t ReservePolicy::idle_bytes(Holding holding, uint64_t now_ms) {
    if (now_ms >= period_end_ms_) {
        const size_t idle = excess(std::min(least_free_, holding.free), kLeastReserve);
        period_end_ms_ = now_ms + kPeriodMs;
        least_free_ = holding.free;
        if (idle != 0) {
            reserve_ = std::max(excess(reserve_, idle), kLeastReserve);
            peak_used_ = std::min(peak_used_, holding.total - idle);
            return idle;
        }
    }
    // What could not go back at the last try is not tried again until more has joined it.
    const bool collapsed =
        holding.used() < holding.total / kCollapseShare &&
        holding.free > reserve_ + kLeastReserve &&
        (holding.free > free_after_try_ + free_after_try_ / kCollapseShare || holding.used() == 0);
    return collapsed ? holding.free - reserve_ : 0;
}

void ReservePolicy::note_released(Holding holding, size_t bytes) {
    recently_released_ += bytes;
    free_after_try_ = holding.free;
    least_free_ = std::min(least_free_, holding.free);
}

} // namespace umf::heap
