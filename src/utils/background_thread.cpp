#include "utils/os/background_thread.hpp"

#include "utils/mutex.hpp"
#include "utils/os/system.hpp"

namespace umf::os {

struct BackgroundThread::Registry {
    static void add(BackgroundThread& thread) {
        on_fork(fork_handler);
        const Lock lock(mutex);
        if (!std::exchange(thread.registered_, true)) {
            thread.next_ = std::exchange(first, &thread);
        }
    }

    static void forget_threads() UMF_UNCHECKED_LOCKS {
        running = 0;
        for (BackgroundThread* thread = first; thread != nullptr; thread = thread->next_) {
            thread->state_ = State::Stopped;
            thread->starter_ = 0;
        }
    }

    static constinit inline Mutex mutex;
    static constinit inline BackgroundThread* first UMF_GUARDED_BY(mutex) = nullptr;
    // Each counts itself, so this is never more than there are.
    static constinit inline std::atomic<unsigned> running{0};
    static constinit inline ForkHandler fork_handler{.in_child = forget_threads};
};

umf_result_t BackgroundThread::start() {
    Registry::add(*this);
    for (Backoff backoff;; backoff.pause()) {
        State seen = State::Stopped;
        if (state_.compare_exchange_strong(seen, State::Starting)) {
            break;
        }
        // The system's call of malloc may lead the starter back here.
        if (seen == State::Running || starter_ == thread_id()) {
            return kOk;
        }
    }
    starter_ = thread_id();
    umf_result_t result = prepare();
    if (result == kOk) {
        result = spawn();
        if (result != kOk) {
            finish();
        }
    }
    starter_ = 0;
    state_ = result == kOk ? State::Running : State::Stopped;
    return result;
}

// Whoever brings a job either is seen by the second look, or sees that the thread is stopping.
bool BackgroundThread::job_is_over() {
    if (has_job()) {
        return false;
    }
    state_ = State::Stopping;
    if (has_job()) {
        state_ = State::Running;
        return false;
    }
    return true;
}

bool BackgroundThread::run() {
    for (Backoff backoff; state_ == State::Starting;) {
        backoff.pause();
    }
    ++Registry::running;
    bool last = false;
    uint64_t looked_at = monotonic_milliseconds();
    while (!last && !job_is_over()) {
        work();
        if (const uint64_t now = monotonic_milliseconds(); now - looked_at >= kTickMs / 2) {
            looked_at = now;
            last = program_has_ended(Registry::running);
        }
    }
    finish();
    --Registry::running;
    state_ = State::Stopped;
    return last;
}

} // namespace umf::os
