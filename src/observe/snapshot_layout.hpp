// What a process that opts in publishes for `umf top`: an anonymous shared object that holds a
// Header, then its pools, holds and names. Nothing locks it. A reader copies it, and tries again if
// the checksum is wrong, so neither side can ever hold up the other.
#pragma once

#include <umf/ext/budget.h>
#include <umf/ext/channel.h>
#include <umf/ext/stats.h>

#include <cstdint>

namespace umf::snapshot {

inline constexpr const char* kLabel = "umf-monitor";
inline constexpr uint32_t kVersion = 2;
inline constexpr uint32_t kMostPools = 8192;
inline constexpr uint32_t kMostHolds = 16384;
inline constexpr uint32_t kMostNames = 4096;

// Any bytes, padded with zeros.
using Name = char[64];

struct Header {
    // Of all that follows it, the records included.
    uint64_t checksum;
    uint32_t version;
    uint32_t pool_count;
    uint32_t hold_count;
    // Whether there were more records than fit.
    uint32_t truncated;
    uint64_t name_count;
    // By the system's monotonic clock.
    uint64_t taken_at_ms;
};

struct PoolRecord {
    Name name;
    Name provider;
    Name budget_name;
    // 0 for no budget.
    uint64_t budget_id;
    umfx_budget_stats_t budget;
    umfx_pool_stats_t stats;
};

// One exported block that one peer has open.
struct HoldRecord {
    uint64_t address;
    uint64_t size;
    uint32_t pool_index;
    uint32_t process;
    // Its owner has freed it.
    uint64_t freed;
};

// One open name: of a block, or of a channel's end.
struct NameRecord {
    enum class Kind : uint64_t { Block, BlockBeingCreated, Sender, Receiver };

    // Padded with zeros.
    char name[200];
    Kind kind;
    uint64_t block_size;
    umfx_channel_stats_t channel;
};

inline constexpr size_t kObjectSize = sizeof(Header) + kMostPools * sizeof(PoolRecord) +
                                      kMostHolds * sizeof(HoldRecord) +
                                      kMostNames * sizeof(NameRecord);

} // namespace umf::snapshot
