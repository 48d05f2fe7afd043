// Lets one process sleep until another rings. Ringing costs one load unless somebody listens.
//
// A listener arms the word, looks once more for what it awaits, and then sleeps. A ringer makes its
// change and then reads the word. Both put a full barrier between their two steps.
#pragma once

#include "utils/os/handle.hpp"

#include <atomic>

namespace umf::os {

class Bell : Pinned {
public:
    // It may lie in shared memory. Above the two bits it counts the rings.
    using Word = std::atomic<uint32_t>;
    static constexpr uint32_t kSleeper = 1;
    static constexpr uint32_t kPoller = 2;

    // `id` is random.
    umf_result_t open(uint64_t id);
    void close() { report_cleanup(handle_.close()); }

    // `armed` is the word's value after arming it. May return early.
    void sleep(const Word& word, uint32_t armed, unsigned microseconds) const;

    // For poll or WaitForMultipleObjects: ready from a ring for kPoller until clear().
    const WatchedHandle& handle() const { return handle_; }
    void clear() const;

    // Rings any bell, through this one. Thread-safe.
    UMF_INLINE void ring(Word& word, uint64_t id) const {
        constexpr uint32_t kListeners = kSleeper | kPoller;
        for (uint32_t seen = word.load(); (seen & kListeners) != 0;)
            [[unlikely]] {
                if (word.compare_exchange_strong(seen, (seen | kListeners) + 1)) {
                    wake(word, id, seen);
                    return;
                }
            }
    }

private:
    void wake(const Word& word, uint64_t id, uint32_t listeners) const;

    UninheritedHandle handle_;
};

} // namespace umf::os
