#pragma once

#include "utils/fork.hpp"

#include <atomic>

namespace umf {

// Paces a wait for another thread: spins, then yields, then sleeps for up to a millisecond.
class Backoff {
public:
    void pause();

private:
    unsigned rounds_ = 0;
};

// A one-byte lock for short sections; not recursive. A fork waits until no other thread holds
// any Mutex, so a child finds all of them free and what they guard whole.
class Mutex : Pinned {
public:
    void lock() {
        enter_fork_gate();
        if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
            lock_contended();
        }
    }

    void unlock() {
        locked_.store(false, std::memory_order_release);
        leave_fork_gate();
    }

private:
    void lock_contended();

    std::atomic<bool> locked_{false};
};

class [[nodiscard]] Lock : Pinned {
public:
    explicit Lock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
    ~Lock() { mutex_.unlock(); }

private:
    Mutex& mutex_;
};

// Steps out of a held Mutex for its own lifetime.
class [[nodiscard]] Unlock : Pinned {
public:
    explicit Unlock(Mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
    ~Unlock() { mutex_.lock(); }

private:
    Mutex& mutex_;
};

} // namespace umf
