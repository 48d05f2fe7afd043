#include "heap_profile.hpp"

#include "json.hpp"
#include "text.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace umf::tool {
namespace {

std::string amount_text(const Amount& amount, bool is_growth) {
    const auto magnitude = [](double value) { return std::llround(std::abs(value)); };
    const auto sign = [&](double value) { return value < 0 ? "-" : is_growth ? "+" : ""; };
    return sign(amount.bytes) + bytes_text(magnitude(amount.bytes)) + " in " + sign(amount.blocks) +
           counted(magnitude(amount.blocks), "block");
}

std::string frame_text(const Frame& frame) {
    const std::string module = std::filesystem::path(frame.module).filename();
    if (!frame.file.empty()) {
        return frame.function + " at " + frame.file + ':' + std::to_string(frame.line);
    }
    return frame.function.starts_with(module + '+') || module.empty()
               ? frame.function
               : frame.function + " in " + module;
}

} // namespace

uint32_t HeapProfile::place_of(const Frame& frame) {
    const auto [entry, is_new] = places_.emplace(frame, frames_.size());
    if (is_new) {
        frames_.push_back(frame);
    }
    return entry->second;
}

void HeapProfile::add(const Site& site, const Amount& amount) {
    Amount& sum = sites_[site];
    sum = {sum.bytes + amount.bytes, sum.blocks + amount.blocks, sum.samples + amount.samples};
}

void HeapProfile::subtract(const HeapProfile& earlier) {
    std::vector<uint32_t> places;
    for (const Frame& frame : earlier.frames_) {
        places.push_back(place_of(frame));
    }
    for (const auto& [theirs, amount] : earlier.sites_) {
        Site site = theirs;
        for (uint32_t& place : site.stack) {
            place = places[place];
        }
        add(site, {-amount.bytes, -amount.blocks, -amount.samples});
    }
    // A saved snapshot has whole numbers.
    std::erase_if(sites_, [](const auto& entry) { return std::abs(entry.second.bytes) < 1; });
    is_growth = true;
}

std::vector<std::pair<Site, Amount>> HeapProfile::ranking() const {
    std::vector<std::pair<Site, Amount>> ranked(sites_.begin(), sites_.end());
    std::stable_sort(ranked.begin(), ranked.end(), [](const auto& one, const auto& other) {
        return one.second.bytes > other.second.bytes;
    });
    return ranked;
}

std::string as_json(const HeapProfile& profile) {
    Json frames = Json::array();
    for (const Frame& frame : profile.frames()) {
        frames.push_back({{"function", frame.function},
                          {"file", frame.file},
                          {"line", frame.line},
                          {"module", frame.module}});
    }
    Json stacks = Json::array();
    for (const auto& [site, amount] : profile.ranking()) {
        stacks.push_back({{"bytes", std::llround(amount.bytes)},
                          {"blocks", std::llround(amount.blocks)},
                          {"samples", amount.samples},
                          {"pool", site.pool},
                          {"frames", site.stack}});
    }
    return to_text({{"subject", profile.subject},
                    {"interval", profile.interval},
                    {"dropped_samples", profile.dropped},
                    {"growth", profile.is_growth},
                    {"stacks", stacks},
                    {"frames", frames}},
                   -1) +
           '\n';
}

HeapProfile read_json(const std::filesystem::path& file) try {
    const Json document = Json::parse(std::ifstream(file));
    HeapProfile profile;
    profile.subject = document.at("subject");
    profile.interval = document.at("interval");
    profile.dropped = document.at("dropped_samples");
    profile.is_growth = document.at("growth");
    std::vector<uint32_t> places;
    for (const Json& frame : document.at("frames")) {
        places.push_back(profile.place_of(
            {frame.at("function"), frame.at("file"), frame.at("line"), frame.at("module")}));
    }
    for (const Json& stack : document.at("stacks")) {
        Site site{stack.at("pool"), {}};
        for (const Json& place : stack.at("frames")) {
            site.stack.push_back(places.at(place));
        }
        profile.add(site, {stack.at("bytes"), stack.at("blocks"), stack.at("samples")});
    }
    return profile;
} catch (const std::exception&) {
    throw std::runtime_error(printable(file) +
                             " is neither a saved snapshot nor a file of UMF_PROFILE_DIR; to run a "
                             "program, put -- before it");
}

std::string as_report(const HeapProfile& profile, size_t most_stacks, size_t most_frames) {
    const auto ranked = profile.ranking();
    Amount total;
    for (const auto& [site, amount] : ranked) {
        total = {total.bytes + amount.bytes, total.blocks + amount.blocks};
    }
    std::string text = printable(profile.subject) + (profile.is_growth ? ": grew by " : ": live ") +
                       amount_text(total, profile.is_growth) + ", from " +
                       counted(ranked.size(), "stack") + "; a sample for every " +
                       bytes_text(profile.interval) + '\n';
    if (profile.dropped != 0) {
        text += counted(profile.dropped, "sample") + " found no room, so these are too low\n";
    }
    for (size_t rank = 0; rank < std::min(ranked.size(), most_stacks); ++rank) {
        const auto& [site, amount] = ranked[rank];
        text += "\n#" + std::to_string(rank + 1) + "  " + amount_text(amount, profile.is_growth) +
                ", pool " + printable(site.pool) + " (" +
                counted(std::abs(amount.samples), "sample") + ")\n";
        for (size_t depth = 0; depth < std::min(site.stack.size(), most_frames); ++depth) {
            text += "    " + printable(frame_text(profile.frames()[site.stack[depth]])) + '\n';
        }
        if (site.stack.size() > most_frames) {
            text += "    and " + std::to_string(site.stack.size() - most_frames) + " more\n";
        }
    }
    return text;
}

// Flame graphs have no negative widths, so stacks that shrank are left out.
std::string as_folded_stacks(const HeapProfile& profile) {
    const auto word = [](std::string name) {
        std::replace(name.begin(), name.end(), ';', ':');
        return printable(name);
    };
    std::map<std::string, double> lines;
    for (const auto& [site, amount] : profile.ranking()) {
        std::string line = "pool " + word(site.pool);
        for (auto place = site.stack.rbegin(); place != site.stack.rend(); ++place) {
            line += ';' + word(profile.frames()[*place].function);
        }
        lines[line] += amount.bytes;
    }
    std::string text;
    for (const auto& [line, bytes] : lines) {
        text += bytes >= 1 ? line + ' ' + std::to_string(std::llround(bytes)) + '\n' : "";
    }
    return text;
}

} // namespace umf::tool
