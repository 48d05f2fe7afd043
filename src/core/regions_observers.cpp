// Telling clients of regions.
#include "core/call_context.hpp"
#include "core/regions.hpp"

#include <bit>

namespace umf {
namespace {

bool same(const umfx_pool_observer_t& a, const umfx_pool_observer_t& b) {
    return a.context == b.context && a.gained == b.gained && a.losing == b.losing;
}

} // namespace

// Makes `audience` the observers that know of an idle region.
umf_result_t Regions::announce(Region& region, uint8_t audience) {
    if (region.announced == audience) [[likely]] {
        return kOk;
    }
    const Claim claim(*this, region);
    // An observer that is being removed hears of nothing more.
    while (const unsigned differing = region.announced ^ (audience &= observer_mask_)) {
        const int place = std::countr_zero(differing);
        const umfx_pool_observer_t observer = observers_[static_cast<size_t>(place)];
        const bool gained = (audience >> place & 1) != 0;
        {
            const Unlock unlocked(mutex_);
            const InClientCode scope;
            const unsigned failures = failure_count();
            if (!gained) {
                observer.losing(observer.context, region.range.pointer(), region.range.size);
            } else if (const umf_result_t result = observer.gained(
                           observer.context, region.range.pointer(), region.range.size)) {
                return explain({result, "gained"}, failures, "the pool's observer");
            }
        }
        region.announced ^= static_cast<uint8_t>(1U << place);
    }
    return kOk;
}

// By address, since regions come and go whenever the lock is dropped.
umf_result_t Regions::announce_to_all() {
    umf_result_t result = kOk;
    for (Region* region = live_.first(); region != nullptr;) {
        uintptr_t done = region->range.base;
        if ((region = wait_for(done)) != nullptr) {
            keep_first_failure(result, announce(*region, observer_mask_));
            done = region->range.last();
        }
        region = live_.at_or_before(done);
        region = region != nullptr ? AddressTree<Region>::next(*region) : live_.first();
    }
    return result;
}

umf_result_t Regions::add_observer(const umfx_pool_observer_t& observer) {
    const Lock lock(mutex_);
    UMF_TRY(observers_.resize(kMostObservers));
    size_t place = kMostObservers;
    for (size_t index = 0; index < kMostObservers; ++index) {
        if (same(observers_[index], observer)) {
            return fail(kInvalidArgument, "the pool has this observer already");
        }
        place = observers_[index].gained == nullptr ? std::min(place, index) : place;
    }
    if (place == kMostObservers) {
        return fail(kOutOfResources, "a pool has at most %zu observers", kMostObservers);
    }
    observers_[place] = observer;
    observer_mask_ |= static_cast<uint8_t>(1U << place);
    const umf_result_t result = announce_to_all();
    if (result != kOk) {
        const Unlock unlocked(mutex_);
        report_cleanup(remove_observer(observer));
    }
    return result;
}

umf_result_t Regions::remove_observer(const umfx_pool_observer_t& observer) {
    const Lock lock(mutex_);
    for (size_t place = 0; place < observers_.size(); ++place) {
        if (same(observers_[place], observer) && (observer_mask_ >> place & 1) != 0) {
            observer_mask_ &= static_cast<uint8_t>(~(1U << place));
            report_cleanup(announce_to_all());
            observers_[place] = {};
            return kOk;
        }
    }
    return fail(kInvalidArgument, "the pool has no such observer");
}

} // namespace umf
