#pragma once

#include "core/pool.hpp"
#include "provider/level_zero/loader.hpp"

namespace umf::level_zero {

// As free_behind.
umf_result_t free_after_event(Pool& pool, void* pointer, ze_event_handle_t event,
                              void (*done)(void*), void* data);

} // namespace umf::level_zero
