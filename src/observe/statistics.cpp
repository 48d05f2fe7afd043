#include "observe/statistics.hpp"

#include "ipc/exporter.hpp"
#include "ipc/importer.hpp"

namespace umf {
namespace {

using Stats = umfx_pool_stats_t;

constexpr std::pair<const char*, size_t Stats::*> kLeaves[] = {
    {"stats.live_blocks", &Stats::live_blocks},
    {"stats.live_bytes", &Stats::live_bytes},
    {"stats.cached_bytes", &Stats::cached_bytes},
    {"stats.deferred_blocks", &Stats::deferred_blocks},
    {"stats.deferred_bytes", &Stats::deferred_bytes},
    {"stats.reserved_bytes", &Stats::reserved_bytes},
    {"stats.peak_reserved_bytes", &Stats::peak_reserved_bytes},
    {"stats.exported_blocks", &Stats::exported_blocks},
    {"stats.exported_bytes", &Stats::exported_bytes},
    {"stats.imported_blocks", &Stats::imported_blocks},
    {"stats.imported_bytes", &Stats::imported_bytes}};

} // namespace

Stats gather_statistics(Pool& pool) {
    Stats stats{};
    if (BlockOwner* blocks = pool.blocks()) {
        const PoolUsage usage = blocks->usage();
        stats.live_blocks = usage.live_blocks;
        stats.live_bytes = usage.live_bytes;
        stats.cached_bytes = usage.cached_bytes;
        stats.deferred_bytes = usage.deferred_bytes;
        stats.deferred_blocks = usage.deferred_blocks;
        stats.reserved_bytes = usage.reserved_bytes;
    } else {
        stats.live_blocks = pool.allocation_count();
        stats.deferred_blocks = pool.pending_frees();
        stats.live_bytes = stats.reserved_bytes = pool.tracker().held_bytes();
    }
    stats.peak_reserved_bytes = std::max(pool.tracker().peak_bytes(), stats.reserved_bytes);
    ipc::for_each_export(pool, [&](const ipc::Export& block) {
        stats.exported_blocks += block.freed ? 0 : 1;
        stats.exported_bytes += block.freed ? 0 : block.range.size;
    });
    ipc::for_each_open_block([&](const Pool* opener, Range block) {
        stats.imported_blocks += opener == &pool ? 1 : 0;
        stats.imported_bytes += opener == &pool ? block.size : 0;
    });
    return stats;
}

umf_result_t answer_with_statistics(Pool& pool, const ctl::Query& query) {
    const umf_result_t result = pool.control(query);
    if (result == kInvalidPath && pool.knows_arguments_of(query)) {
        for (const auto& [path, figure] : kLeaves) {
            if (query.is(path)) {
                return query.read_only(gather_statistics(pool).*figure);
            }
        }
    }
    return result;
}

Result<Vector<Range>> list_live_blocks(Pool& pool) {
    if (pool.blocks() == nullptr) {
        return fail(kNotSupported, "only a custom pool itself knows its blocks");
    }
    Vector<Range> blocks;
    umf_result_t result = kOk;
    pool.blocks()->for_each_live_block(
        [&](Range block) { result = result == kOk ? blocks.push_back(block) : result; });
    UMF_TRY(result);
    std::sort(blocks.begin(), blocks.end(), [](Range a, Range b) { return a.base < b.base; });
    return blocks;
}

} // namespace umf
