// The export table: one sparse shared object for each exporting process.
//
// Each exported block or window has a slot, whose generation is unique while the export is live
// and 0 afterwards. Each consumer has a seat: a bitmap of the slots that it holds, which only it
// writes. A consumer sets its bit, then reads the generation; the exporter clears the generation,
// then reads the bits. All four are sequentially consistent, so at least one sees the other.
//
// If a process dies at any line: a seat's bits count only while the kernel says that the seat is
// occupied, and its next occupant clears them; a dead exporter's generations count for nothing.
// The exporter keeps its own copy of all that it relies on, so what a consumer writes here can
// delay a free or fail an open, but not corrupt the exporter.
#pragma once

#include "utils/range.hpp"

#include <atomic>

namespace umf::ipc::table {

inline constexpr uint32_t kSlots = 1U << 22;
inline constexpr uint32_t kSeats = 1U << 14;

using Word = std::atomic<uint64_t>;
static_assert(Word::is_always_lock_free);

struct Header {
    uint64_t nonce;
    std::atomic<uint32_t> life_sign;
    // High-water marks.
    std::atomic<uint32_t> seats_used;
    std::atomic<uint32_t> slots_used;
    // Changes when a window is revoked, so that consumers know when to look for dead mappings.
    alignas(64) Word window_revocations;
    // The process id that each seat's occupant gives for itself; only ever shown to people.
    alignas(64) std::atomic<uint32_t> seat_processes[kSeats];
};

// A multiple of the view granularity of every system.
inline constexpr size_t kHeaderSize = 128 * kKiB;
static_assert(sizeof(Header) <= kHeaderSize);
inline constexpr size_t kFrontSize = kHeaderSize + kSlots * sizeof(Word);
inline constexpr size_t kSeatSize = kSlots / 8;
inline constexpr uint64_t kObjectSize = kFrontSize + uint64_t{kSeats} * kSeatSize;

// Places on the object, in the sense of os::Presence.
inline constexpr uint32_t kExporterPlace = 0;
inline constexpr uint32_t kFirstSeatPlace = 1;

constexpr uint64_t seat_offset(uint32_t seat) {
    return kFrontSize + uint64_t{seat} * kSeatSize;
}

inline Header& header(void* front) {
    return *static_cast<Header*>(front);
}

inline Word& generation(void* front, uint32_t slot) {
    return static_cast<Word*>(pointer_to(address_of(front) + kHeaderSize))[slot];
}

inline Word& hold_word(void* seat, uint32_t slot) {
    return static_cast<Word*>(seat)[slot / 64];
}

constexpr uint64_t hold_bit(uint32_t slot) {
    return uint64_t{1} << (slot % 64);
}

} // namespace umf::ipc::table
