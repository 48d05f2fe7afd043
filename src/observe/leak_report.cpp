#include "observe/leak_report.hpp"

#include "observe/statistics.hpp"
#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"

#include <cstdlib>

namespace umf::leak_report {
namespace {

constexpr size_t kBlocksShown = 10;

constinit std::atomic<bool> armed{false};
constinit std::atomic<bool> runs_at_exit{false};

UMF_PRINTF(1) void print(const char* format, ...) {
    Text<511> line;
    line.append("umf[%u]: ", os::process_id());
    va_list arguments;
    va_start(arguments, format);
    line.append_list(format, arguments);
    va_end(arguments);
    line.append("\n");
    os::write_text(os::Stream::Error, line.view());
}

void print_largest_blocks(Pool& pool) {
    auto blocks = list_live_blocks(pool);
    if (!blocks) {
        print("    its blocks are not shown: %s", last_error_text());
        return;
    }
    Range* shown_end = blocks->begin() + std::min(blocks->size(), kBlocksShown);
    std::partial_sort(blocks->begin(), shown_end, blocks->end(),
                      [](Range a, Range b) { return a.size > b.size; });
    for (const Range& block : std::span(blocks->begin(), shown_end)) {
        print("    %zu bytes at %p", block.size, block.pointer());
    }
    if (blocks->size() > kBlocksShown) {
        print("    and %zu more", blocks->size() - kBlocksShown);
    }
}

bool report(Pool& pool) {
    const umfx_pool_stats_t stats = gather_statistics(pool);
    if (stats.live_blocks == 0 || pool.has_parts()) {
        return false;
    }
    print("pool \"%s\": %zu block%s never freed, %s%zu bytes",
          escaped<260>(pool.registered_name()).c_str(), stats.live_blocks,
          stats.live_blocks == 1 ? "" : "s", pool.block_keeper().knows_blocks() ? "" : "at most ",
          stats.live_bytes);
    print_largest_blocks(pool);
    return true;
}

bool report(Provider& provider) {
    size_t bytes = provider.ledger().given_out();
    for_each_pool([&](Pool& pool) {
        if (&pool.provider().real() == &provider) {
            bytes -= std::min(bytes, pool.regions().bytes());
        }
    });
    if (bytes != 0) {
        print("provider \"%s\": %zu bytes outside its pools never freed",
              escaped<260>(provider.registered_name()).c_str(), bytes);
    }
    return bytes != 0;
}

} // namespace

void arm() {
    armed = true;
    if (!runs_at_exit.exchange(true) && std::atexit(write) != 0) {
        log::write(log::Level::Error, "cannot register the report of leaks to run at exit");
    }
}

// What a forked child inherited is its parent's to report.
void write() {
    if (!armed.exchange(false)) {
        return;
    }
    bool any = false;
    for_each_pool([&](Pool& pool) { any |= !pool.inherited() && report(pool); });
    for_each_provider(
        [&](Provider& provider) { any |= !provider.inherited() && report(provider); });
    if (!any) {
        print("no leaks");
    }
}

} // namespace umf::leak_report
