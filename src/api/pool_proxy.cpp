#include "pool/proxy_pool.hpp"

#include <umf/pools/pool_proxy.h>

const umf_memory_pool_ops_t* umfProxyPoolOps(void) {
    return &umf::kProxyPoolOps;
}
