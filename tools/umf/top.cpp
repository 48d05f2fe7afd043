#include "commands.hpp"
#include "json.hpp"
#include "screen.hpp"
#include "snapshots.hpp"
#include "text.hpp"

#include <cstring>
#include <iostream>
#include <langinfo.h>
#include <sstream>
#include <unistd.h>

namespace umf::tool {
namespace {

using snapshot::HoldRecord;
using snapshot::NameRecord;
using snapshot::PoolRecord;
using Peers = std::map<uint32_t, std::vector<HoldRecord>>;

constexpr uint64_t kStaleAfterMs = 3000;
constexpr size_t kBlocksShownPerPeer = 3;
constexpr size_t kPlainWidth = 100;

// By the index of the pool.
std::map<size_t, Peers> group_holds(const Snapshot& process) {
    std::map<size_t, Peers> pools;
    for (const HoldRecord& hold : process.holds) {
        pools[hold.pool_index][hold.process].push_back(hold);
    }
    return pools;
}

std::string address_text(uint64_t address) {
    std::ostringstream text;
    text << "0x" << std::hex << address;
    return text.str();
}

Json describe(const PoolRecord& pool, const Peers& peers) {
    const umfx_pool_stats_t& stats = pool.stats;
    Json result = {{"name", text_of(pool.name)},
                   {"provider", text_of(pool.provider)},
                   {"live_blocks", stats.live_blocks},
                   {"live_bytes", stats.live_bytes},
                   {"peak_live_bytes", stats.peak_live_bytes},
                   {"cached_bytes", stats.cached_bytes},
                   {"deferred_blocks", stats.deferred_blocks},
                   {"deferred_bytes", stats.deferred_bytes},
                   {"reserved_bytes", stats.reserved_bytes},
                   {"peak_reserved_bytes", stats.peak_reserved_bytes},
                   {"exported_blocks", stats.exported_blocks},
                   {"exported_bytes", stats.exported_bytes},
                   {"imported_blocks", stats.imported_blocks},
                   {"imported_bytes", stats.imported_bytes},
                   {"budget", nullptr},
                   {"holders", Json::array()}};
    if (pool.budget_id != 0) {
        result["budget"] = {{"id", pool.budget_id},       {"name", text_of(pool.budget_name)},
                            {"limit", pool.budget.limit}, {"used", pool.budget.used},
                            {"peak", pool.budget.peak},   {"refusals", pool.budget.refusals}};
    }
    for (const auto& [peer, holds] : peers) {
        Json blocks = Json::array();
        for (const HoldRecord& hold : holds) {
            blocks.push_back({{"address", address_text(hold.address)},
                              {"bytes", hold.size},
                              {"freed", hold.freed != 0}});
        }
        result["holders"].push_back(
            {{"pid", peer}, {"command", command_of(peer)}, {"blocks", blocks}});
    }
    return result;
}

std::string name_of(const NameRecord& record) {
    return {record.name, strnlen(record.name, sizeof record.name)};
}

bool is_end(const NameRecord& record) {
    return record.kind == NameRecord::Kind::Sender || record.kind == NameRecord::Kind::Receiver;
}

Json describe(const NameRecord& record) {
    if (!is_end(record)) {
        return {{"name", name_of(record)},
                {"bytes", record.block_size},
                {"creating", record.kind == NameRecord::Kind::BlockBeingCreated}};
    }
    const umfx_channel_stats_t& stats = record.channel;
    return {{"name", name_of(record)},
            {"role", record.kind == NameRecord::Kind::Sender ? "sender" : "receiver"},
            {"senders", stats.senders},
            {"receivers", stats.receivers},
            {"messages", stats.messages},
            {"waiting", stats.waiting},
            {"blocks", stats.blocks},
            {"dropped", stats.dropped},
            {"lost", stats.lost}};
}

Json describe(const std::vector<Snapshot>& processes) {
    Json described = Json::array();
    for (const Snapshot& process : processes) {
        auto holds = group_holds(process);
        Json pools = Json::array();
        for (size_t index = 0; index < process.pools.size(); ++index) {
            pools.push_back(describe(process.pools[index], holds[index]));
        }
        Json names = Json::array();
        Json channels = Json::array();
        for (const NameRecord& record : process.names) {
            (is_end(record) ? channels : names).push_back(describe(record));
        }
        described.push_back({{"pid", process.process},
                             {"command", command_of(process.process)},
                             {"age_ms", process.age_ms},
                             {"truncated", process.truncated},
                             {"problem", process.problem.empty() ? Json() : Json(process.problem)},
                             {"pools", pools},
                             {"names", names},
                             {"channels", channels}});
    }
    return {{"processes", described}};
}

// Solid up to `solid`, shaded up to `shaded`, where the whole width stands for `scale`.
std::string bar(uint64_t solid, uint64_t shaded, uint64_t scale, size_t width) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    static const bool unicode = std::string(nl_langinfo(CODESET)) == "UTF-8";
    std::string text;
    for (size_t cell = 0; cell < width; ++cell) {
        const double start =
            static_cast<double>(scale) * static_cast<double>(cell) / static_cast<double>(width);
        if (static_cast<double>(solid) > start) {
            text += unicode ? "\u2588" : "#";
        } else if (static_cast<double>(shaded) > start) {
            text += unicode ? "\u2591" : "-";
        } else {
            text += ' ';
        }
    }
    return text;
}

std::string process_text(int64_t process) {
    const std::string command = printable(command_of(process));
    return std::to_string(process) + (command.empty() ? "" : " (" + command + ")");
}

void add_budget(Frame& frame, const PoolRecord& pool) {
    const umfx_budget_stats_t& budget = pool.budget;
    const std::string name = printable(text_of(pool.budget_name));
    frame.push_back({"    budget " + (name.empty() ? "#" + std::to_string(pool.budget_id) : name) +
                         " " + bar(budget.used, budget.limit, budget.limit, 20) + " " +
                         bytes_text(budget.used) + " of " + bytes_text(budget.limit) +
                         (budget.refusals != 0 ? ", " + counted(budget.refusals, "refusal") : ""),
                     budget.refusals != 0 ? Line::Style::Warning : Line::Style::Plain});
}

void add_traffic(Frame& frame, const umfx_pool_stats_t& stats) {
    std::string text;
    const auto add = [&](const std::string& what, size_t blocks, size_t bytes) {
        if (blocks != 0) {
            text += (text.empty() ? "    " : "; ") + counted(blocks, "block") + " " + what + ", " +
                    bytes_text(bytes);
        }
    };
    add("exported", stats.exported_blocks, stats.exported_bytes);
    add("imported", stats.imported_blocks, stats.imported_bytes);
    add("deferred", stats.deferred_blocks, stats.deferred_bytes);
    if (!text.empty()) {
        frame.push_back({text});
    }
}

void add_peer(Frame& frame, uint32_t peer, std::vector<HoldRecord> holds) {
    uint64_t bytes = 0;
    for (const HoldRecord& hold : holds) {
        bytes += hold.size;
    }
    frame.push_back({"    held by " + process_text(peer) + ": " + counted(holds.size(), "block") +
                     ", " + bytes_text(bytes)});
    std::stable_sort(holds.begin(), holds.end(),
                     [](const HoldRecord& a, const HoldRecord& b) { return a.size > b.size; });
    holds.resize(std::min(holds.size(), kBlocksShownPerPeer));
    for (const HoldRecord& hold : holds) {
        frame.push_back({"      " + bytes_text(hold.size) + " at " + address_text(hold.address) +
                             (hold.freed != 0 ? ", freed by its owner" : ""),
                         hold.freed != 0 ? Line::Style::Warning : Line::Style::Plain});
    }
}

void add_name(Frame& frame, const NameRecord& record) {
    const std::string name = '"' + printable(name_of(record)) + "\": ";
    if (!is_end(record)) {
        const bool ready = record.kind == NameRecord::Kind::Block;
        frame.push_back(
            {"  name " + name + (ready ? bytes_text(record.block_size) : "being created")});
        return;
    }
    const umfx_channel_stats_t& stats = record.channel;
    frame.push_back(
        {(record.kind == NameRecord::Kind::Sender ? "  sends to " : "  receives from ") + name +
             counted(stats.messages, "message") + ", " + std::to_string(stats.waiting) +
             " waiting" +
             (stats.dropped != 0 ? ", " + std::to_string(stats.dropped) + " dropped" : "") +
             (stats.lost != 0 ? ", " + std::to_string(stats.lost) + " lost" : "") + "; " +
             counted(stats.senders, "sender") + ", " + counted(stats.receivers, "receiver"),
         stats.lost != 0 ? Line::Style::Warning : Line::Style::Plain});
}

void add_title(Frame& frame, const Snapshot& process) {
    frame.push_back({"process " + process_text(process.process), Line::Style::Title});
    const auto warn_if = [&](bool wrong, const std::string& text) {
        if (wrong) {
            frame.push_back({"  " + text, Line::Style::Warning});
        }
    };
    warn_if(!process.problem.empty(), process.problem);
    warn_if(process.truncated, "it has more pools or held blocks than are shown");
    warn_if(process.age_ms > kStaleAfterMs,
            "these figures are " + std::to_string(process.age_ms / 1000) + " seconds old");
}

// `name_width` bounds the names of pools and providers.
Frame make_frame(const std::vector<Snapshot>& processes, size_t width, size_t name_width) {
    std::vector<Row> rows = {{"  POOL", "PROVIDER", "BLOCKS", "LIVE", "RESERVED"}};
    uint64_t scale = 0;
    for (const Snapshot& process : processes) {
        for (const PoolRecord& pool : process.pools) {
            rows.push_back({"  " + cut_to(printable(text_of(pool.name)), name_width),
                            cut_to(printable(text_of(pool.provider)), name_width / 2),
                            std::to_string(pool.stats.live_blocks),
                            bytes_text(pool.stats.live_bytes),
                            bytes_text(pool.stats.reserved_bytes)});
            scale = std::max<uint64_t>(scale, pool.stats.reserved_bytes);
        }
    }
    const std::vector<std::string> table = lay_out(rows, "<<>>>");
    const size_t bar_width = std::max(width, width_of(table[0]) + 13) - width_of(table[0]) - 3;
    Frame frame = {{table[0] + "  " + bar(1, 1, 1, 1) + " live " + bar(0, 1, 1, 1) + " reserved",
                    Line::Style::Heading}};
    auto row = table.begin();
    for (const Snapshot& process : processes) {
        add_title(frame, process);
        auto holds = group_holds(process);
        for (size_t index = 0; index < process.pools.size(); ++index) {
            const PoolRecord& pool = process.pools[index];
            std::string text =
                *++row + "  " +
                bar(pool.stats.live_bytes, pool.stats.reserved_bytes, scale, bar_width);
            frame.push_back({text.erase(text.find_last_not_of(' ') + 1)});
            if (pool.budget_id != 0) {
                add_budget(frame, pool);
            }
            add_traffic(frame, pool.stats);
            for (const auto& [peer, held] : holds[index]) {
                add_peer(frame, peer, held);
            }
        }
        for (const NameRecord& record : process.names) {
            add_name(frame, record);
        }
    }
    return frame;
}

std::vector<Snapshot> read_chosen(const TopOptions& options) {
    if (!options.process) {
        return read_all_snapshots();
    }
    const auto found = read_snapshot(*options.process);
    return found ? std::vector{*found} : std::vector<Snapshot>();
}

std::string why_none(const TopOptions& options) {
    return options.process
               ? why_no_snapshot(*options.process)
               : "no process of yours publishes its pools; start one with UMF_MONITOR=1";
}

void watch(const TopOptions& options) {
    const auto next_frame = [&](size_t width) {
        const std::vector<Snapshot> processes = read_chosen(options);
        Frame frame = make_frame(processes, width, std::max<size_t>(width / 4, 8));
        if (processes.empty()) {
            frame.push_back({why_none(options), Line::Style::Warning});
        }
        return frame;
    };
    show_live(next_frame, static_cast<int>(options.interval_seconds * 1000));
}

} // namespace

int run_top(const TopOptions& options, bool json) {
    const std::vector<Snapshot> processes = read_chosen(options);
    const bool live =
        !json && !options.once && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    if (live && (!options.process || !processes.empty())) {
        watch(options);
        return kSuccess;
    }
    if (json) {
        std::cout << to_text(describe(processes)) << '\n';
    }
    if (processes.empty()) {
        throw std::runtime_error(why_none(options));
    }
    for (const Line& line : json ? Frame() : make_frame(processes, kPlainWidth, SIZE_MAX)) {
        std::cout << line.text << '\n';
    }
    return kSuccess;
}

} // namespace umf::tool
