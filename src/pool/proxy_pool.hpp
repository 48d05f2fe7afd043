#pragma once

#include <umf/memory_pool_ops.h>

namespace umf {

extern const umf_memory_pool_ops_t kProxyPoolOps;

} // namespace umf
