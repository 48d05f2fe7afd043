// A pool of memory that other code allocated. Each block is a region, and there is no other state.
#pragma once

#include "core/pool.hpp"

namespace umf {

extern const umf_memory_pool_ops_t kAdoptionPoolOps;

umf_result_t adopt(Pool& pool, Range range, bool transferred);

} // namespace umf
