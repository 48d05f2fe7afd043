// How many bytes a pool has handed out, and the most that it has. Only slow paths count, so blocks
// in threads' caches are included, and neither figure is ever below the truth.
#pragma once

#include "utils/compiler.hpp"
#include "utils/os/platform.hpp"
#include "utils/range.hpp"

#include <algorithm>
#include <atomic>

namespace umf {

class alignas(kCacheLine) LiveBytes {
public:
    // The part that one lock guards. It reports a small fall late, so that threads in a steady
    // state seldom write to the common count. Blocks may be freed to another share than their own.
    class Share {
    public:
        void add(LiveBytes& total, size_t bytes) {
            actual_ += static_cast<int64_t>(bytes);
            if (actual_ > reported_) [[unlikely]] {
                report(total);
            }
        }

        void subtract(LiveBytes& total, size_t bytes) {
            actual_ -= static_cast<int64_t>(bytes);
            if (reported_ - actual_ > std::min(actual_ / kLagShare, kMostLag)) [[unlikely]] {
                report(total);
            }
        }

    private:
        static constexpr int64_t kLagShare = 32;
        static constexpr int64_t kMostLag = 16 * kMiB;

        void report(LiveBytes& total) {
            total.change(actual_ - reported_);
            reported_ = actual_;
        }

        int64_t actual_ = 0;
        int64_t reported_ = 0;
    };

    size_t now() const { return static_cast<size_t>(std::max<int64_t>(now_.load(kRelaxed), 0)); }
    size_t peak() const { return static_cast<size_t>(peak_.load(kRelaxed)); }
    void reset_peak() { peak_.store(static_cast<int64_t>(now()), kRelaxed); }

    // From now on it is a part of that count too, or with NULL of none. That may be too high by
    // `slack`, which spares threads with parts of their own from all writing to one cache line.
    void count_towards(LiveBytes* whole, size_t slack = 0) {
        slack_ = static_cast<int64_t>(slack);
        whole_ = whole;
        if (whole != nullptr) {
            whole->change(now_.load(kRelaxed));
        }
    }

    // The same, for a count whose own peak nobody reads.
    void become_part_of(LiveBytes& whole, size_t slack = 0) {
        peak_.store(INT64_MAX, kRelaxed);
        count_towards(&whole, slack);
    }

    void change(int64_t bytes) {
        int64_t now = 0;
        if (os::is_single_threaded()) {
            now_.store(now = now_.load(kRelaxed) + bytes, kRelaxed);
        } else {
            now = now_.fetch_add(bytes, kRelaxed) + bytes;
        }
        int64_t peak = peak_.load(kRelaxed);
        while (now > peak && !peak_.compare_exchange_weak(peak, now, kRelaxed)) {
        }
        if (LiveBytes* whole = whole_.load(kRelaxed); whole != nullptr && slack_ == 0) {
            whole->change(bytes);
        } else if (whole != nullptr) {
            const int64_t credit = credit_.fetch_sub(bytes, kRelaxed) - bytes;
            if (credit < 0 || credit > slack_) {
                credit_.fetch_add(slack_ / 2 - credit, kRelaxed);
                whole->change(slack_ / 2 - credit);
            }
        }
    }

private:
    static constexpr auto kRelaxed = std::memory_order_relaxed;

    std::atomic<int64_t> now_{0};
    std::atomic<int64_t> peak_{0};
    std::atomic<LiveBytes*> whole_{nullptr};
    // What the whole has been told beyond the truth.
    std::atomic<int64_t> credit_{0};
    int64_t slack_ = 0;
};

} // namespace umf
