#include "utils/mutex.hpp"

#include "utils/os/thread.hpp"

#include <algorithm>

namespace umf {

void Backoff::pause() {
    constexpr unsigned kSpins = 128;
    constexpr unsigned kYields = 8;
    constexpr unsigned kLongestSleepUs = 1000;
    if (rounds_ < kSpins) {
        cpu_relax();
    } else if (rounds_ < kSpins + kYields) {
        os::yield();
    } else {
        os::sleep_microseconds(rounds_ - kSpins);
    }
    rounds_ = std::min(rounds_ + 1, kSpins + kLongestSleepUs);
}

void Mutex::lock_contended() {
    // Most sections end sooner than a thread could park and be woken.
    constexpr unsigned kSpins = 100;
    for (unsigned spin = 0; spin < kSpins; ++spin) {
        uint32_t seen = state_.load(std::memory_order_relaxed);
        if (seen == kFree && state_.compare_exchange_weak(seen, kHeld, std::memory_order_acquire)) {
            return;
        }
        cpu_relax();
    }
    while (state_.exchange(kAwaited, std::memory_order_acquire) != kFree) {
        os::park(state_, kAwaited);
    }
}

void Mutex::wake_waiter() {
    os::wake_one(state_);
}

void Condition::wait(Mutex& mutex) {
    const uint32_t seen = changes_.fetch_or(1) | 1U;
    const Unlock unlocked(mutex);
    os::park(changes_, seen);
}

void Condition::notify_all() {
    if (changes_.load() % 2 != 0) {
        changes_.fetch_add(1);
        os::wake_all(changes_);
    }
}

} // namespace umf
