// What the ends of a channel share. All of them have the board, where each has a seat. Each pair of
// a sender and a receiver has a lane: a ring of messages, and a word for each block that is out.
//
// The sender fills an entry and then sets its sequence. The receiver copies the entry and then
// raises `taken`. A sender that keeps only the latest raises `taken` too, so there both exchange
// it, and a receiver that loses throws its copy away.
//
// If a process dies at any line: an entry counts only once its sequence is set, and the descriptors
// for its block were posted before that. The sender keeps a block from reuse until its word shows
// the message's serial, or the system says that the receiver's seat is free. Each side has its own
// copy of all that it relies on, and checks every number that it reads here before using it.
#pragma once

#include "utils/os/bell.hpp"
#include "utils/os/mailbox.hpp"
#include "utils/range.hpp"

#include <umf/ext/channel.h>

#include <bit>

namespace umf::ipc::channel {

inline constexpr uint32_t kSeats = 4096;
inline constexpr uint32_t kLargestDepth = 4096;
// A receiver that has this many of a lane's blocks takes holds of its own on further ones, and
// tells the sender that they are back. So blocks that are kept never block a lane.
inline constexpr uint32_t kMostReceipts = 256;

enum class Role : uint32_t { Sender = 1, Receiver };

struct Seat {
    // Random for each occupant; set after the next two, and 0 while they change.
    std::atomic<uint64_t> id;
    std::atomic<Role> role;
    os::MailAddress mailbox;
    // It sends or receives no more, but stays until its blocks are back.
    std::atomic<uint32_t> closed;
    // Raised by whoever has posted a note.
    std::atomic<uint32_t> mail;
    alignas(kCacheLine) os::Bell::Word bell;
};

struct ChannelBoard {
    uint64_t key;
    std::atomic<uint32_t> seats_used;
    // Moves after an end has come, closed or left, though not when one dies.
    std::atomic<uint32_t> changes;
    std::atomic<uint32_t> senders_ever;
    Seat seats[kSeats];
};

struct Envelope {
    uint32_t serial = 0;
    uint16_t header_size = 0;
    // These two are indices. The first is 0 for a message with no block, and else one too high.
    uint16_t window = 0;
    uint16_t word = 0;
    // The block is ready only once its word says so.
    uint16_t on_stream = 0;
    uint32_t block_slot = 0;
    uint64_t block_generation = 0;
    uint64_t block_offset = 0;
    uint64_t block_size = 0;
    uint64_t offset = 0;
    uint64_t size = 0;
};

struct alignas(kCacheLine) Entry {
    // One more than the number of messages before it.
    std::atomic<uint32_t> sequence;
    Envelope envelope;
    unsigned char header[UMFX_CHANNEL_MAX_HEADER];
};

// Each is set to a message's serial, by the host or by a stream.
struct alignas(16) BlockWords {
    std::atomic<uint32_t> ready;
    std::atomic<uint32_t> done;
    // Before `done`: somebody may have a hold on the block.
    std::atomic<uint32_t> held;
};

// A view of a lane: `taken`, then the blocks' words, then the entries.
class Rings {
public:
    Rings() = default;
    explicit Rings(uint32_t depth)
        : depth_(depth), mask_(std::bit_ceil(depth) - 1), word_count_(depth + 2 * kMostReceipts),
          entries_at_(round_up(kWordsAt + word_count_ * sizeof(BlockWords), kPage)) {}

    uint32_t depth() const { return depth_; }
    uint32_t word_count() const { return word_count_; }
    size_t size() const { return round_up(entries_at_ + (mask_ + 1) * sizeof(Entry), kPage); }
    uint32_t place_of(uint32_t position) const { return position & mask_; }

    void lay_over(void* memory) { base_ = address_of(memory); }
    Range words_range() const { return {base_, entries_at_}; }

    std::atomic<uint32_t>& taken() const { return *at<std::atomic<uint32_t>>(0); }
    BlockWords& words(uint32_t index) const { return at<BlockWords>(kWordsAt)[index]; }
    Entry& entry(uint32_t position) const { return at<Entry>(entries_at_)[place_of(position)]; }

private:
    static constexpr size_t kWordsAt = 2 * kCacheLine;
    // A whole number of pages on every system.
    static constexpr size_t kPage = 64 * kKiB;

    template <class T>
    T* at(size_t offset) const {
        return static_cast<T*>(pointer_to(base_ + offset));
    }

    uintptr_t base_ = 0;
    uint32_t depth_ = 0;
    uint32_t mask_ = 0;
    uint32_t word_count_ = 0;
    size_t entries_at_ = 0;
};

} // namespace umf::ipc::channel
