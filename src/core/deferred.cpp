#include "core/deferred.hpp"

#include "utils/thread_state.hpp"

#include <algorithm>

namespace umf {
namespace {

// A fence's callback may allocate, and that polls in turn; this bounds the recursion.
class PollingScope : Pinned {
public:
    PollingScope() { adjust(1); }
    ~PollingScope() { adjust(-1); }
    bool too_deep() const { return thread_ != nullptr && thread_->polling_depth > kDeepest; }

private:
    static constexpr int kDeepest = 3;
    void adjust(int step) {
        if (thread_ != nullptr) {
            thread_->polling_depth += step;
        }
    }

    ThreadState* thread_ = this_thread();
};

} // namespace

void DeferredQueue::add(Owned<Deferred> deferred) {
    const Lock lock(mutex_);
    entries_.push_back(*deferred.release());
    size_.store(size() + 1, std::memory_order_relaxed);
}

void DeferredQueue::keep_failure(umf_result_t failure, std::string_view reason) {
    const Lock lock(mutex_);
    if (failure_ == kOk) {
        failure_ = failure;
        report_cleanup(failure_reason_.assign(reason));
    }
}

bool DeferredQueue::advance(Deferred& deferred, bool wait) {
    Backoff backoff;
    while (deferred.work) {
        const FenceStatus status = wait ? deferred.work->wait() : deferred.work->query();
        if (status == FenceStatus::Failed) {
            keep_failure(
                kUserSpecific,
                "the work behind its fence failed, and the block was released all the same");
        }
        if (status != FenceStatus::Pending) {
            deferred.work.reset();
        } else if (wait) {
            backoff.pause();
        } else {
            return false;
        }
    }
    if (deferred.holders && deferred.holders->query() == FenceStatus::Pending) {
        return false;
    }
    deferred.holders.reset();
    if (const umf_result_t released = deferred.release(); released != kOk) {
        keep_failure(released, last_error_text());
    }
    return true;
}

void DeferredQueue::discard(Deferred& deferred) {
    {
        const Unlock unlocked(mutex_);
        deferred.holders.reset();
    }
    entries_.remove(deferred);
    size_.store(size() - 1, std::memory_order_relaxed);
    delete &deferred;
}

bool DeferredQueue::poll_entries(size_t most) {
    const PollingScope scope;
    if (scope.too_deep()) {
        return false;
    }
    bool any_released = false;
    const Lock lock(mutex_);
    for (size_t left = std::min(most, size()); left != 0 && !entries_.empty(); --left) {
        Deferred& deferred = *entries_.pop_front();
        entries_.push_back(deferred);
        if (deferred.taken_ != 0) {
            continue;
        }
        deferred.taken_ = fork_epoch() + 1;
        bool released = false;
        {
            const Unlock unlocked(mutex_);
            released = advance(deferred, false);
        }
        if (released) {
            discard(deferred);
            any_released = true;
        } else {
            deferred.taken_ = 0;
        }
    }
    return any_released;
}

void DeferredQueue::finish(const void* owner) {
    Backoff backoff;
    const Lock lock(mutex_);
    while (true) {
        Deferred* deferred = entries_.first();
        while (deferred != nullptr && deferred->owner_ != owner) {
            deferred = deferred->link_.next;
        }
        if (deferred == nullptr) {
            return;
        }
        const uint32_t this_process = fork_epoch() + 1;
        if (deferred->taken_ == this_process) {
            const Unlock unlocked(mutex_);
            backoff.pause();
        } else if (std::exchange(deferred->taken_, this_process) != 0) {
            // A thread of the parent was halfway through it at the fork, so it can't be touched.
            entries_.remove(*deferred);
            size_.store(size() - 1, std::memory_order_relaxed);
        } else {
            {
                const Unlock unlocked(mutex_);
                advance(*deferred, true);
            }
            discard(*deferred);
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
