#include "core/deferred.hpp"

#include "core/call_context.hpp"
#include "utils/os/system.hpp"

#include <algorithm>
#include <bit>

namespace umf {
namespace {

// A fence's callback may allocate, and that polls in turn.
constexpr uint8_t kDeepestPolling = 3;

// Never 0.
uint64_t present_moment(bool with_holds) {
    const auto count = with_holds ? count_ended_holds.load() : nullptr;
    return 1 + os::monotonic_milliseconds() + (count != nullptr ? count() : 0);
}

} // namespace

constinit std::atomic<uint64_t (*)()> count_ended_holds{nullptr};

// Up to 63 bytes, and then a group to each factor of four.
DeferredQueue::Group& DeferredQueue::group_of(const Deferred& deferred) {
    return groups_[std::min<size_t>(std::bit_width(deferred.size / 32) / 2, kGroups - 1)];
}

void DeferredQueue::add(Owned<Deferred> deferred) {
    const Lock lock(mutex_);
    Group& group = group_of(*deferred);
    size_.store(size() + 1, std::memory_order_relaxed);
    blocks_.store(blocks() + (deferred->is_block ? 1 : 0), std::memory_order_relaxed);
    bytes_.store(bytes() + deferred->size, std::memory_order_relaxed);
    if (deferred->holders) {
        has_had_holders_.store(true, std::memory_order_relaxed);
    }
    group.entries.push_front(*deferred.release());
    ++group.count;
    group.resting_at = 0;
    resting_at_.store(0, std::memory_order_relaxed);
}

void DeferredQueue::unlist(Deferred& deferred) {
    Group& group = group_of(deferred);
    group.entries.remove(deferred);
    --group.count;
    size_.store(size() - 1, std::memory_order_relaxed);
    blocks_.store(blocks() - (deferred.is_block ? 1 : 0), std::memory_order_relaxed);
    bytes_.store(bytes() - deferred.size, std::memory_order_relaxed);
}

void DeferredQueue::keep_failure(umf_result_t failure, std::string_view reason) {
    const Lock lock(mutex_);
    if (failure_ == kOk) {
        failure_ = failure;
        report_cleanup(failure_reason_.assign(reason));
    }
}

bool DeferredQueue::advance(Deferred& deferred, bool last_chance) {
    for (Backoff backoff; deferred.work;) {
        const FenceStatus status = last_chance ? deferred.work->wait() : deferred.work->query();
        if (status == FenceStatus::Failed) {
            keep_failure(
                kUserSpecific,
                "the work behind its fence failed, and the block was released all the same");
        }
        if (status != FenceStatus::Pending) {
            deferred.work.reset();
        } else if (last_chance) {
            backoff.pause();
        } else {
            return false;
        }
    }
    const bool held = deferred.holders && deferred.holders->query() == FenceStatus::Pending;
    if (held && !last_chance) {
        return false;
    }
    deferred.holders.reset();
    if (const umf_result_t result = held ? deferred.release_held() : deferred.release()) {
        keep_failure(result, last_error_text());
    }
    return true;
}

bool DeferredQueue::try_to_release(Deferred& deferred, bool last_chance) {
    deferred.polled_in_.emplace();
    bool released = false;
    {
        const Unlock unlocked(mutex_);
        released = advance(deferred, last_chance);
    }
    deferred.polled_in_.reset();
    poll_ended_.notify_all();
    if (released) {
        unlist(deferred);
        const Unlock unlocked(mutex_);
        delete &deferred;
    }
    return released;
}

bool DeferredQueue::poll_group(Group& group, size_t most, uint64_t moment) {
    bool any_released = false;
    bool any_work = false;
    group.resting_at = moment;
    for (size_t left = std::min(most, group.count); left != 0 && group.count != 0; --left) {
        Deferred& deferred = *group.entries.pop_front();
        group.entries.push_back(deferred);
        if (!deferred.polled_in_) {
            any_work |= deferred.work != nullptr;
            any_released |= try_to_release(deferred, false);
        }
    }
    // Nothing announces the end of work, so a few such entries are polled at every glance.
    if (any_released || (any_work && group.count <= kGlance)) {
        group.resting_at = 0;
    }
    return any_released;
}

bool DeferredQueue::poll(bool all) {
    const uint64_t moment = present_moment(has_had_holders_.load(std::memory_order_relaxed));
    const uint8_t depth = call_context().polling_depth;
    if (depth == kDeepestPolling ||
        (!all && resting_at_.load(std::memory_order_relaxed) == moment)) {
        return false;
    }
    const ContextField<&CallContext::polling_depth> deeper(depth + 1);
    const ContextField<&CallContext::glancing> glancing(!all);
    bool any_released = false;
    const Lock lock(mutex_);
    for (Group& group : groups_) {
        if (group.count != 0 && (all || group.resting_at != moment)) {
            any_released |= poll_group(group, all ? SIZE_MAX : kGlance, moment);
        }
    }
    const auto rests = [&](Group& group) { return group.count == 0 || group.resting_at == moment; };
    resting_at_.store(std::all_of(groups_, groups_ + kGroups, rests) ? moment : 0,
                      std::memory_order_relaxed);
    return any_released;
}

// A fence's callback may add entries, so it ends only with a round that finds none.
void DeferredQueue::finish(const void* owner) {
    const Lock lock(mutex_);
    for (bool found = true; std::exchange(found, false);) {
        for (Group& group : groups_) {
            for (size_t left = group.count; left != 0 && group.count != 0; --left) {
                Deferred& deferred = *group.entries.pop_front();
                group.entries.push_back(deferred);
                if (deferred.owner != owner) {
                    continue;
                }
                found = true;
                if (!deferred.polled_in_) {
                    try_to_release(deferred, true);
                } else if (deferred.polled_in_->inherited()) {
                    unlist(deferred);
                } else {
                    poll_ended_.wait(mutex_);
                }
            }
        }
    }
}

umf_result_t DeferredQueue::take_failure() {
    const Lock lock(mutex_);
    const Vector<char> reason = std::move(failure_reason_);
    if (failure_ == kOk) {
        return kOk;
    }
    return fail(std::exchange(failure_, kOk), "a deferred free went wrong: %.*s",
                static_cast<int>(reason.size()), reason.empty() ? "" : reason.data());
}

} // namespace umf
