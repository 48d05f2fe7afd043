// Handles that carry a hold until they are opened.
#pragma once

#include "ipc/exporter.hpp"
#include "ipc/importer.hpp"
#include "ipc/table_layout.hpp"

namespace umf::ipc {

// Part of the handle format. Then come the relays, and then a plain handle.
struct HandOverHeader {
    static constexpr char kMagic[3] = {'U', 'M', 'H'};

    char magic[3] = {kMagic[0], kMagic[1], kMagic[2]};
    uint8_t version = HandleHeader::kVersion;
    uint32_t length = 0;
    // The table that has the ticket.
    Route giver;
    table::Ticket ticket;
    uint64_t relay_count = 0;
    // 0 for none.
    uint64_t keeper = 0;
    // Otherwise the giver only holds the block, and its hold ends with it or its keeper.
    uint64_t giver_owns = 0;
    uint64_t unused[2] = {};
    uint64_t body_checksum = 0;
    uint64_t header_checksum = 0;

    uint64_t expected_checksum() const { return checksum(this, sizeof *this - sizeof(uint64_t)); }
};

static_assert(sizeof(HandOverHeader) == sizeof(HandleHeader) &&
              std::has_unique_object_representations_v<HandOverHeader>);

inline bool is_hand_over(const void* bytes, size_t available) {
    return available >= sizeof(HandOverHeader) &&
           static_cast<const char*>(bytes)[2] == HandOverHeader::kMagic[2];
}

// For any address in a live block of ours, or in an open one.
Result<NewHandle> hand_over(const void* pointer);
umf_result_t cancel_hand_over(const void* bytes, size_t available);
Result<Range> open_hand_over(Opener opener, const void* bytes, size_t available);

// Before a pool is destroyed: ends its holds at fork, and the hand-overs that no keeper has.
void end_sharing_of(Pool& pool);

} // namespace umf::ipc
