#include "provider/host/device_claims.hpp"

namespace umf {
namespace {

using Obstacle = std::optional<uint64_t>;

// Every provider locks this, which lies beyond any page.
constexpr Range kPresence{os::kOwnerLocks + os::kLockSpaceSize - 1, 1};

Range in_space(uint64_t space, Range range) {
    return {space + range.base, range.size};
}

Result<Obstacle> find_lock(const os::Handle& opening, uint64_t space, Range range) {
    auto end = os::end_of_foreign_lock(opening, in_space(space, range));
    if (end && *end) {
        **end -= space;
    }
    return end;
}

} // namespace

umf_result_t DeviceClaims::start(const os::Handle& device, size_t size, size_t page) {
    page_ = page;
    UMF_TRY(states_.resize(size / page));
    UMF_TRY(locks_.open(device, page));
    return os::try_lock(opening(), kPresence, os::LockKind::Shared).code();
}

Result<bool> DeviceClaims::has_other_providers() const {
    UMF_TRY(locks_.handle().check());
    auto provider = os::end_of_foreign_lock(opening(), kPresence);
    UMF_TRY(provider);
    return provider->has_value();
}

// The pages from the offset on that are in one state.
Range DeviceClaims::run_at(uint64_t offset, uint64_t end) const {
    Range run{offset, page_};
    while (run.end() < end && state_at(run.end()) == state_at(offset)) {
        run.size += page_;
    }
    return run;
}

void DeviceClaims::set_state(Range range, State state) {
    std::fill_n(&states_[range.base / page_], range.size / page_, state);
}

Result<Obstacle> DeviceClaims::find_consumer(Range range, OwnMappedPages choice) const {
    for (Range run{range.base, 0}; run.end() < range.end();) {
        run = run_at(run.end(), range.end());
        const State state = state_at(run.base);
        if (state == State::Unclaimed ||
            (state == State::Lingering && choice == OwnMappedPages::Avoid)) {
            if (auto end = find_lock(opening(), os::kUserLocks, run); !end || *end) {
                return end;
            }
        }
    }
    return Obstacle();
}

// Consumers are looked for once the pages are locked: no new one can come after that, as an open
// needs the block's owner alive. Looking before as well spares rivals a lock that won't last.
Result<Obstacle> DeviceClaims::claim(Range range, OwnMappedPages choice) {
    UMF_TRY(locks_.handle().check());
    if (auto consumer = find_consumer(range, choice); !consumer || *consumer) {
        return consumer;
    }
    auto locked =
        os::try_lock(opening(), in_space(os::kOwnerLocks, range), os::LockKind::Exclusive);
    UMF_TRY(locked);
    if (!*locked) {
        auto owner = find_lock(opening(), os::kOwnerLocks, range);
        UMF_TRY(owner);
        // If the rival has gone meanwhile, the same range is worth another try.
        return Obstacle(owner->value_or(range.base));
    }
    auto consumer = find_consumer(range, choice);
    if (consumer && !*consumer) {
        set_state(range, State::InUse);
        return consumer;
    }
    for (Range run{range.base, 0}; run.end() < range.end();) {
        run = run_at(run.end(), range.end());
        if (state_at(run.base) == State::Unclaimed) {
            UMF_TRY(os::unlock(opening(), in_space(os::kOwnerLocks, run)));
        }
    }
    return consumer;
}

// Unlocks each run of lingering pages that no consumer maps. True if that was all of them.
Result<bool> DeviceClaims::settle(Range range) {
    bool settled = true;
    for (Range run{range.base, 0}; run.end() < range.end();) {
        run = run_at(run.end(), range.end());
        if (state_at(run.base) != State::Lingering) {
            continue;
        }
        auto consumer = find_lock(opening(), os::kUserLocks, run);
        UMF_TRY(consumer);
        if (*consumer) {
            settled = false;
        } else {
            UMF_TRY(os::unlock(opening(), in_space(os::kOwnerLocks, run)));
            set_state(run, State::Unclaimed);
        }
    }
    return settled;
}

umf_result_t DeviceClaims::release(Range range) {
    set_state(range, State::Lingering);
    if (locks_.handle().lost()) {
        return kOk;
    }
    const uint64_t base = lingering_.size != 0 ? std::min(lingering_.base, range.base) : range.base;
    lingering_ = {base, std::max(lingering_.end(), range.end()) - base};
    auto settled = settle(lingering_);
    if (settled.value_or(false)) {
        lingering_ = {};
    }
    return settled.code();
}

} // namespace umf
