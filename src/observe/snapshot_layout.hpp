// What a process that opts in publishes for `umf top`: an anonymous shared object that holds a
// Header, then its pools, then its holds. Nothing locks it. A reader copies it, and tries again if
// the checksum is wrong, so neither side can ever hold up the other.
#pragma once

#include <umf/ext/budget.h>
#include <umf/ext/stats.h>

#include <cstdint>

namespace umf::snapshot {

inline constexpr const char* kLabel = "umf-monitor";
inline constexpr uint32_t kVersion = 1;
inline constexpr uint32_t kMostPools = 8192;
inline constexpr uint32_t kMostHolds = 16384;

// Any bytes, padded with zeros.
using Name = char[64];

struct Header {
    // Of all that follows it, the records included.
    uint64_t checksum;
    uint32_t version;
    uint32_t pool_count;
    uint32_t hold_count;
    // Whether there were more pools or holds than fit.
    uint32_t truncated;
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

inline constexpr size_t kObjectSize =
    sizeof(Header) + kMostPools * sizeof(PoolRecord) + kMostHolds * sizeof(HoldRecord);

} // namespace umf::snapshot
