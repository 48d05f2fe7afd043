// The sampling heap profiler. Each thread counts down the bytes that it allocates; the block that
// ends the count has its call stack recorded until it is freed.
#pragma once

#include "core/pool.hpp"

namespace umf::profile {

// Reads the environment. Once the profiler is on, it stays on.
void configure();

// For a pool that a client has just made.
void watch_if_wanted(Pool& pool);

// The calling thread's count, or NULL if the profiler is off. Whoever takes a smaller block past
// the pool's calls must subtract its size.
size_t* bytes_until_sample();

} // namespace umf::profile
