// The export table: one shared object for each exporting process, which grows with what it holds.
//
// Each exported block or window has a slot, whose generation is unique while the export is live
// and 0 afterwards. Each consumer has a Holder record with a bitmap of the slots that it holds,
// which only it writes. A consumer sets its bit, then reads the generation; the exporter clears the
// generation, then reads the bits. All four are sequentially consistent, so at least one sees the
// other.
//
// The object is a Header, and then lines that are handed out in order and never taken back. An
// array grows by moving: its writer fills the new one, and then publishes it. The exporter then
// clears its old array, so a consumer that still reads there finds nothing live, and looks for the
// new one.
//
// If a process dies at any line: a record's bits count only while the system says that the record
// is claimed, and the next to claim it rewrites them; a dead exporter's generations count for
// nothing. The exporter keeps its own copy of all that it relies on, and every position is checked
// before use, so what a consumer writes here can delay a free or fail an open, but not corrupt the
// exporter.
#pragma once

#include "utils/range.hpp"

#include <atomic>

namespace umf::ipc::table {

inline constexpr uint32_t kSlots = 1U << 22;
inline constexpr size_t kLineSize = 64;
inline constexpr size_t kSmallestSize = 4 * kKiB;
inline constexpr uint64_t kLargestSize = 8 * kGiB;

using Word = std::atomic<uint64_t>;

struct alignas(Word) Array {
    uint32_t line = 0;
    uint32_t words = 0;
    bool operator==(const Array&) const = default;
};

static_assert(Word::is_always_lock_free && std::atomic<Array>::is_always_lock_free);

struct Header {
    uint64_t nonce;
    std::atomic<uint32_t> life_sign;
    std::atomic<uint32_t> lines_used;
    // A line, or 0.
    std::atomic<uint32_t> first_holder;
    std::atomic<Array> generations;
    // Changes after holds were copied to another record, and before the old one lets go of them.
    // A search of the records that overlaps this may have missed both.
    Word hold_moves;
    // The lower half counts the hand-overs that are yet to be opened. While it is 0, a keeper may
    // raise the upper half, and then close the descriptors that it was sent before.
    Word hand_overs;
    // Changes when a window is revoked, so that consumers know when to look for dead mappings.
    alignas(kLineSize) Word window_revocations;
    // Changes when a living consumer may have let go of a revoked export.
    alignas(kLineSize) Word releases;
};

// Its line is the number of its os::Presence.
struct Holder {
    std::atomic<uint32_t> next;
    // The id that the consumer gives for itself; only ever shown to people.
    std::atomic<uint32_t> process;
    std::atomic<Array> bits;
};

// A hand-over's ticket is a word of the giver's table. It has a serial number until the taker, with
// its own hold in place, or the giver, to cancel, exchanges that for 0.
struct Ticket {
    uint32_t line = 0;
    uint32_t word = 0;
    uint64_t serial = 0;
};

// The number of the exporter's os::Presence.
inline constexpr uint32_t kExporter = 0;

constexpr uint64_t hold_bit(uint32_t slot) {
    return uint64_t{1} << (slot % 64);
}

} // namespace umf::ipc::table
