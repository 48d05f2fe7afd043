#pragma once

#include "utils/fork.hpp"
#include "utils/lock_rules.hpp"
#include "utils/os/platform.hpp"

#include <atomic>

namespace umf {

// Paces a wait that nobody can signal: spins, then yields, then sleeps for up to a millisecond.
class Backoff {
public:
    void pause();

private:
    unsigned rounds_ = 0;
};

// A lock whose waiters park; not recursive. A fork waits until no other thread holds any Mutex, so
// a child finds all of them free and what they guard whole.
class UMF_LOCK_RULE(capability("mutex")) Mutex : Pinned {
public:
    void lock() UMF_LOCK_RULE(acquire_capability()) {
        enter_fork_gate();
        uint32_t expected = kFree;
        if (os::is_single_threaded() && !is_held()) {
            state_.store(kHeld, std::memory_order_relaxed);
        } else if (!state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire))
            [[unlikely]] {
            lock_contended();
        }
    }

    void unlock() UMF_LOCK_RULE(release_capability()) {
        if (os::is_single_threaded()) {
            state_.store(kFree, std::memory_order_relaxed);
        } else if (state_.exchange(kFree, std::memory_order_release) == kAwaited) [[unlikely]] {
            wake_waiter();
        }
        leave_fork_gate();
    }

    // Only a hint.
    bool is_held() const { return state_.load(std::memory_order_relaxed) != kFree; }

private:
    enum : uint32_t { kFree, kHeld, kAwaited };

    void lock_contended();
    void wake_waiter();

    std::atomic<uint32_t> state_{kFree};
};

class UMF_LOCK_RULE(scoped_lockable) Lock : Pinned {
public:
    [[nodiscard]] explicit Lock(Mutex& mutex) UMF_LOCK_RULE(acquire_capability(mutex))
        : mutex_(mutex) {
        mutex_.lock();
    }
    ~Lock() UMF_LOCK_RULE(release_capability()) { mutex_.unlock(); }

private:
    Mutex& mutex_;
};

// Steps out of a held Mutex for its own lifetime.
class UMF_LOCK_RULE(scoped_lockable) Unlock : Pinned {
public:
    [[nodiscard]] explicit Unlock(Mutex& mutex) UMF_LOCK_RULE(release_capability(mutex))
        : mutex_(mutex) {
        mutex_.unlock();
    }
    ~Unlock() UMF_LOCK_RULE(release_capability()) UMF_UNCHECKED_LOCKS { mutex_.lock(); }

private:
    Mutex& mutex_;
};

// Says that a thread is working on something with its lock released. Nothing is busy in a forked
// child, which that thread is no part of.
class Busy {
public:
    explicit operator bool() const { return !set_in_.inherited(); }
    void set() { set_in_ = {}; }
    void clear() { set_in_ = ProcessStamp::none(); }

private:
    ProcessStamp set_in_ = ProcessStamp::none();
};

// Lets threads park until what a Mutex guards has changed. A wait may end early.
class Condition : Pinned {
public:
    void wait(Mutex& mutex) UMF_REQUIRES(mutex);

    // With the waiters' lock held.
    void notify_all();

private:
    // Odd while a thread may be waiting.
    std::atomic<uint32_t> changes_{0};
};

} // namespace umf
