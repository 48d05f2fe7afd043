#include "observe/statistics.hpp"

#include <umf/ext/stats.h>

using namespace umf;

umf_result_t umfxPoolGetStats(umf_memory_pool_handle_t pool, umfx_pool_stats_t* stats) {
    return pool && stats ? Result(gather_statistics(*Pool::from(pool))).store(stats) : fail_null();
}

umf_result_t umfxForEachPool(umfx_pool_visitor_t visitor, void* context) {
    if (visitor == nullptr) {
        return fail_null();
    }
    bool stopped = false;
    for_each_pool([&](Pool& pool) {
        if (!stopped) {
            const umfx_pool_stats_t stats = gather_statistics(pool);
            stopped = visitor(context, &pool, &stats) != 0;
        }
    });
    return kOk;
}

umf_result_t umfxPoolForEachBlock(umf_memory_pool_handle_t pool, umfx_block_visitor_t visitor,
                                  void* context) {
    if (pool == nullptr || visitor == nullptr) {
        return fail_null();
    }
    auto blocks = list_live_blocks(*Pool::from(pool));
    UMF_TRY(blocks);
    for (const Range& block : *blocks) {
        if (visitor(context, block.pointer(), block.size) != 0) {
            break;
        }
    }
    return kOk;
}
