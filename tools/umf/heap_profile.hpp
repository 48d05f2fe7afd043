// A snapshot of a heap profile, and the forms that it is read from and written in.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace umf::tool {

// It has no address, so that snapshots of different runs compare.
struct Frame {
    // The module's name and an offset, where there is no symbol.
    std::string function;
    // Empty, and 0, where there is no debugging information.
    std::string file;
    int line = 0;
    std::string module;

    auto operator<=>(const Frame&) const = default;
};

struct Site {
    std::string pool;
    // Places in HeapProfile::frames, innermost first.
    std::vector<uint32_t> stack;

    auto operator<=>(const Site&) const = default;
};

// Estimates. In a comparison they are differences.
struct Amount {
    double bytes = 0;
    double blocks = 0;
    int64_t samples = 0;
};

class HeapProfile {
public:
    uint32_t place_of(const Frame& frame);
    const std::vector<Frame>& frames() const { return frames_; }

    void add(const Site& site, const Amount& amount);
    // What is left is the growth since then.
    void subtract(const HeapProfile& earlier);

    // The most bytes first.
    std::vector<std::pair<Site, Amount>> ranking() const;

    // Such as "process 7 (server)".
    std::string subject;
    uint64_t interval = 0;
    uint64_t dropped = 0;
    bool is_growth = false;

private:
    std::vector<Frame> frames_;
    std::map<Frame, uint32_t> places_;
    std::map<Site, Amount> sites_;
};

// Adds the records of a running process, or those that one left in a file. False if it is no such
// file. Those of several processes may be added up.
bool read_records(const std::vector<std::filesystem::path>& files, HeapProfile& profile);

// What `as_json` gave.
HeapProfile read_json(const std::filesystem::path& file);

std::string as_json(const HeapProfile& profile);
std::string as_report(const HeapProfile& profile, size_t most_stacks, size_t most_frames);
std::string as_folded_stacks(const HeapProfile& profile);
// Compressed, as that format asks.
std::string as_pprof(const HeapProfile& profile);

} // namespace umf::tool
