#include "api/params.hpp"
#include "provider/host/file_provider.hpp"

#include <umf/providers/provider_file_memory.h>

using namespace umf;

struct umf_file_memory_provider_params_t : FileParams {};

const umf_memory_provider_ops_t* umfFileMemoryProviderOps(void) {
    return &kFileProviderOps;
}

umf_result_t umfFileMemoryProviderParamsCreate(const char* path,
                                               umf_file_memory_provider_params_handle_t* params) {
    return api::create_params(
        params, [&](auto* made) { return umfFileMemoryProviderParamsSetPath(made, path); });
}

umf_result_t umfFileMemoryProviderParamsDestroy(umf_file_memory_provider_params_handle_t params) {
    return api::destroy_params(params);
}

umf_result_t umfFileMemoryProviderParamsSetName(umf_file_memory_provider_params_handle_t params,
                                                const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfFileMemoryProviderParamsSetPath(umf_file_memory_provider_params_handle_t params,
                                                const char* path) {
    return api::set_path(params, path);
}

umf_result_t
umfFileMemoryProviderParamsSetProtection(umf_file_memory_provider_params_handle_t params,
                                         unsigned protection) {
    return api::set_param(params, &FileParams::protection, protection);
}

umf_result_t
umfFileMemoryProviderParamsSetVisibility(umf_file_memory_provider_params_handle_t params,
                                         umf_memory_visibility_t visibility) {
    return api::set_param(params, &FileParams::visibility, api::number_of(visibility));
}
