#include "observe/statistics.hpp"

#include "ipc/importer.hpp"

namespace umf {
namespace {

using Stats = umfx_pool_stats_t;

constexpr std::pair<const char*, size_t Stats::*> kLeaves[] = {
    {"stats.live_blocks", &Stats::live_blocks},
    {"stats.live_bytes", &Stats::live_bytes},
    {"stats.peak_live_bytes", &Stats::peak_live_bytes},
    {"stats.cached_bytes", &Stats::cached_bytes},
    {"stats.deferred_blocks", &Stats::deferred_blocks},
    {"stats.deferred_bytes", &Stats::deferred_bytes},
    {"stats.reserved_bytes", &Stats::reserved_bytes},
    {"stats.peak_reserved_bytes", &Stats::peak_reserved_bytes},
    {"stats.exported_blocks", &Stats::exported_blocks},
    {"stats.exported_bytes", &Stats::exported_bytes},
    {"stats.unopened_hand_overs", &Stats::unopened_hand_overs},
    {"stats.imported_blocks", &Stats::imported_blocks},
    {"stats.imported_bytes", &Stats::imported_bytes}};

Stats statistics_of_part(Pool& pool) {
    Stats stats{};
    Pool& keeper = pool.block_keeper();
    const PoolUsage usage = keeper.usage();
    stats.deferred_blocks = std::min(keeper.deferred().blocks(), usage.live_blocks);
    stats.deferred_bytes =
        keeper.knows_blocks() ? std::min(keeper.deferred().bytes(), usage.live_bytes) : 0;
    stats.live_blocks = usage.live_blocks - stats.deferred_blocks;
    stats.live_bytes = usage.live_bytes - stats.deferred_bytes;
    stats.cached_bytes = usage.cached_bytes;
    stats.reserved_bytes = keeper.regions().bytes();
    stats.peak_reserved_bytes = std::max(keeper.regions().peak_bytes(), stats.reserved_bytes);
    if (Exports* exports = keeper.regions().exports) {
        const Exports::Totals exported = exports->totals();
        stats.exported_blocks = exported.blocks;
        stats.exported_bytes = exported.bytes;
        stats.unopened_hand_overs = exported.unopened_hand_overs;
    }
    const ipc::Imported imported = ipc::imported_by(pool);
    stats.imported_blocks = imported.blocks;
    stats.imported_bytes = imported.bytes;
    return stats;
}

} // namespace

Stats gather_statistics(Pool& pool) {
    Stats sums{};
    for (Pool* part : pool.parts()) {
        const Stats stats = statistics_of_part(*part);
        for (const auto& [path, figure] : kLeaves) {
            sums.*figure += stats.*figure;
        }
    }
    sums.peak_live_bytes = std::max(pool.live_bytes().peak(), sums.live_bytes);
    return sums;
}

umf_result_t answer_with_statistics(Pool& pool, const ctl::Query& query) {
    if (pool.knows_arguments_of(query) && query.is("stats.alloc_count")) {
        return query.read_only(pool.allocation_count());
    }
    const umf_result_t result = pool.control(query);
    if (result == kInvalidPath && pool.knows_arguments_of(query)) {
        if (query.is("stats.peak_live_bytes.reset")) {
            UMF_TRY(query.check_run());
            pool.live_bytes().reset_peak();
            return kOk;
        }
        for (const auto& [path, figure] : kLeaves) {
            if (query.is(path)) {
                return query.read_only(gather_statistics(pool).*figure);
            }
        }
    }
    return result;
}

Result<Vector<Range>> list_live_blocks(Pool& pool) {
    Vector<Range> blocks;
    umf_result_t result = kOk;
    for (Pool* part : pool.parts()) {
        if (!part->block_keeper().knows_blocks()) {
            return fail(kNotSupported, "only a custom pool itself knows its blocks");
        }
        part->block_keeper().for_each_live_block(
            [&](Range block) { result = result == kOk ? blocks.push_back(block) : result; });
    }
    UMF_TRY(result);
    std::sort(blocks.begin(), blocks.end(), [](Range a, Range b) { return a.base < b.base; });
    return blocks;
}

} // namespace umf
