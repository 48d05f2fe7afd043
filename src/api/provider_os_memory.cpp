#include "api/params.hpp"
#include "provider/os_provider.hpp"

#include <umf/providers/provider_os_memory.h>

using namespace umf;

struct umf_os_memory_provider_params_t : OsParams {};

const umf_memory_provider_ops_t* umfOsMemoryProviderOps(void) {
    return &kOsProviderOps;
}

umf_result_t umfOsMemoryProviderParamsCreate(umf_os_memory_provider_params_handle_t* params) {
    return api::create_params(params);
}

umf_result_t umfOsMemoryProviderParamsDestroy(umf_os_memory_provider_params_handle_t params) {
    return api::destroy_params(params);
}

umf_result_t umfOsMemoryProviderParamsSetName(umf_os_memory_provider_params_handle_t params,
                                              const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfOsMemoryProviderParamsSetProtection(umf_os_memory_provider_params_handle_t params,
                                                    unsigned value) {
    return api::set_param(params, &OsParams::protection, value);
}

umf_result_t umfOsMemoryProviderParamsSetVisibility(umf_os_memory_provider_params_handle_t params,
                                                    umf_memory_visibility_t value) {
    return api::set_param(params, &OsParams::visibility, api::number_of(value));
}

umf_result_t umfOsMemoryProviderParamsSetShmName(umf_os_memory_provider_params_handle_t params,
                                                 const char* name) {
    if (params == nullptr) {
        return fail_null();
    }
    params->shm_name.assign(name != nullptr ? name : "");
    return kOk;
}
