// The sizes that a tier has refused, so that a spilling request need not ask it again.
#pragma once

#include "core/shortage.hpp"

#include <atomic>
#include <bit>

namespace umf {

// Thread-safe, and only a hint: a race costs a needless attempt, or a spill until the next period.
//
// A refusal holds until the tier may have gained room. A large block, a slab or provider memory
// coming back surely means that. A small block seldom does, since its thread's cache takes it and
// hands it out again, so such news is believed only until it has misled too often in one period.
class Refusals {
public:
    UMF_INLINE bool covers(size_t size) const {
        const Entry& entry = entries_[bucket(size)];
        return entry.stamp.load(kRelaxed) == stamp() && size >= entry.least.load(kRelaxed);
    }

    void record(size_t size) {
        Entry& entry = entries_[bucket(size)];
        false_hopes_.fetch_add(entry.stamp.load(kRelaxed) != 0 ? 1 : 0, kRelaxed);
        // The small sizes of one bucket share a slab class.
        const size_t least = ((size - 1) >> shift(size) << shift(size)) + 1;
        entry.least.store(size <= kLargestInClass ? least : size, kRelaxed);
        entry.stamp.store(stamp(), kRelaxed);
        standing_.store(true, kRelaxed);
    }

    void note_room(bool surely) {
        if (standing_.load(kRelaxed) && (surely || false_hopes_.load(kRelaxed) < kMostFalseHopes)) {
            standing_.store(false, kRelaxed);
            changes_.fetch_add(1, kRelaxed);
        }
    }

    bool any() const { return standing_.load(kRelaxed); }

    // Room may also come in ways that nothing reports, as on a disk.
    void start_period() {
        false_hopes_.store(0, kRelaxed);
        note_room(true);
    }

private:
    static constexpr auto kRelaxed = std::memory_order_relaxed;
    static constexpr size_t kLargestInClass = 4096;
    static constexpr unsigned kMostFalseHopes = 32;

    struct Entry {
        std::atomic<uint64_t> stamp{0};
        std::atomic<size_t> least{0};
    };

    // Steps of 8 bytes up to 128, and then eight steps to each doubling.
    static unsigned shift(size_t size) {
        return static_cast<unsigned>(std::bit_width((size - 1) | 127)) - 4;
    }
    static size_t bucket(size_t size) {
        return size_t{8} * shift(size) + ((size - 1) >> shift(size));
    }

    uint64_t stamp() const { return changes_.load(kRelaxed) + Shortage::times_eased(); }

    std::atomic<uint64_t> changes_{1};
    std::atomic<bool> standing_{false};
    std::atomic<unsigned> false_hopes_{0};
    Entry entries_[62 * 8];
};

} // namespace umf
