// Makes the pool that the settings describe.
#pragma once

#include "proxy/settings.hpp"

#include <umf/memory_pool.h>

namespace umf::proxy {

// Ends the process if it can't.
umf_memory_pool_handle_t create_pool(const Settings& settings);

} // namespace umf::proxy
