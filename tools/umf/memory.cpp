#include "memory.hpp"

#include <umf/ext/error.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_file_memory.h>
#include <umf/providers/provider_os_memory.h>

#include <stdexcept>

namespace umf::tool {
namespace {

Owned<umf_os_memory_provider_params_t> os_params() {
    umf_os_memory_provider_params_handle_t params = nullptr;
    check(umfOsMemoryProviderParamsCreate(&params));
    return {params, umfOsMemoryProviderParamsDestroy};
}

} // namespace

void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        throw std::runtime_error(umfxLastErrorText());
    }
}

Memory::Memory(const umf_memory_provider_ops_t* provider_ops, const void* params,
               const umf_memory_pool_ops_t* pool_ops) {
    if (provider_ops == nullptr || pool_ops == nullptr) {
        throw std::runtime_error("left out of this build");
    }
    umf_memory_provider_handle_t new_provider = nullptr;
    check(umfMemoryProviderCreate(provider_ops, params, &new_provider));
    provider.reset(new_provider);
    umf_memory_pool_handle_t new_pool = nullptr;
    check(umfPoolCreate(pool_ops, new_provider, nullptr, 0, &new_pool));
    pool.reset(new_pool);
}

Memory shared_memory(const std::string& name) {
    const auto params = os_params();
    check(umfOsMemoryProviderParamsSetVisibility(params.get(), UMF_MEM_MAP_SHARED));
    if (!name.empty()) {
        check(umfOsMemoryProviderParamsSetShmName(params.get(), name.c_str()));
    }
    return {umfOsMemoryProviderOps(), params.get(), umfScalablePoolOps()};
}

Memory file_memory(const std::string& path) {
    umf_file_memory_provider_params_handle_t params = nullptr;
    check(umfFileMemoryProviderParamsCreate(path.c_str(), &params));
    const Owned<umf_file_memory_provider_params_t> owner(params,
                                                         umfFileMemoryProviderParamsDestroy);
    check(umfFileMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
    return {umfFileMemoryProviderOps(), params, umfScalablePoolOps()};
}

Memory private_memory(const umf_memory_pool_ops_t* pool_ops) {
    return {umfOsMemoryProviderOps(), os_params().get(), pool_ops};
}

} // namespace umf::tool
