// The subcommand `profile`.
#pragma once

#include <string>
#include <vector>

namespace umf::tool {

struct ProfileOptions {
    // One of these two: a process id, a file or a folder; or a program and its arguments.
    std::string source;
    std::vector<std::string> command;
    std::string interval;
    bool keep_malloc = false;

    std::string since;
    double over_seconds = 0;

    size_t stacks = 10;
    size_t frames = 12;
    std::string save;
    std::string pprof;
    std::string folded;
};

int run_profile(const ProfileOptions& options, bool json);

} // namespace umf::tool
