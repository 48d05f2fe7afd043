#include "harness/pools.hpp"

#include <umf/providers/provider_os_memory.h>

namespace umf::bench {

umf_memory_provider_handle_t create_os_provider(umf_memory_visibility_t visibility) {
    umf_os_memory_provider_params_handle_t params = nullptr;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfOsMemoryProviderParamsSetVisibility(params, visibility));
    umf_memory_provider_handle_t provider = nullptr;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    return provider;
}

Pool::Pool(const umf_memory_pool_ops_t* ops, umf_memory_visibility_t visibility)
    : Pool(ops, create_os_provider(visibility), UMF_POOL_CREATE_FLAG_OWN_PROVIDER) {}

Pool::Pool(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
           umf_pool_create_flags_t flags) {
    const umf_result_t result = umfPoolCreate(ops, provider, nullptr, flags, &pool_);
    if (ops == nullptr || result == UMF_RESULT_ERROR_DEPENDENCY_UNAVAILABLE) {
        throw Unavailable("a library that this pool needs");
    }
    check(result);
}

} // namespace umf::bench
