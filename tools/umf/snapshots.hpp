// Finds and reads what processes publish under UMF_MONITOR.
#pragma once

#include "observe/snapshot_layout.hpp"

#include <optional>
#include <string>
#include <vector>

namespace umf::tool {

struct Snapshot {
    int process = 0;
    // Not empty if the process publishes something that can't be read.
    std::string problem;
    uint64_t age_ms = 0;
    bool truncated = false;
    std::vector<snapshot::PoolRecord> pools;
    std::vector<snapshot::HoldRecord> holds;
    std::vector<snapshot::NameRecord> names;
};

// Nothing if the process doesn't publish, or we may not look.
std::optional<Snapshot> read_snapshot(int process);

// Those of the user's processes, in order of id.
std::vector<Snapshot> read_all_snapshots();

std::string why_no_snapshot(int process);
std::string command_of(int64_t process);
std::string text_of(const snapshot::Name& name);

} // namespace umf::tool
