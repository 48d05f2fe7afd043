// What a pool holds, gathered from its blocks, its regions and the IPC layer.
#pragma once

#include "core/pool.hpp"
#include "utils/vector.hpp"

#include <umf/ext/stats.h>

namespace umf {

umfx_pool_stats_t gather_statistics(Pool& pool);

// The pool's control paths, and then a leaf for each of its statistics.
umf_result_t answer_with_statistics(Pool& pool, const ctl::Query& query);

// In order of address.
Result<Vector<Range>> list_live_blocks(Pool& pool);

} // namespace umf
