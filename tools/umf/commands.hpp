// The subcommands. Each gives the program's exit status.
#pragma once

#include <optional>

namespace umf::tool {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kNothingCanBeShared = 3;

struct TopOptions {
    std::optional<int> process;
    bool once = false;
    double interval_seconds = 1;
};

int run_info(bool json);
int run_doctor(bool json);
int run_top(const TopOptions& options, bool json);

} // namespace umf::tool
