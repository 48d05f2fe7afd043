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
    Backoff backoff;
    do {
        backoff.pause();
    } while (locked_.load(std::memory_order_relaxed) ||
             locked_.exchange(true, std::memory_order_acquire));
}

} // namespace umf
