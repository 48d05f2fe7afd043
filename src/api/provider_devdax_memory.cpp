#include "api/params.hpp"
#include "provider/host/devdax_provider.hpp"

#include <umf/providers/provider_devdax_memory.h>

using namespace umf;

struct umf_devdax_memory_provider_params_t : DevDaxParams {};

const umf_memory_provider_ops_t* umfDevDaxMemoryProviderOps(void) {
    return &kDevDaxProviderOps;
}

umf_result_t
umfDevDaxMemoryProviderParamsCreate(const char* path, size_t size,
                                    umf_devdax_memory_provider_params_handle_t* params) {
    return api::create_params(params, [&](auto* made) {
        return umfDevDaxMemoryProviderParamsSetDeviceDax(made, path, size);
    });
}

umf_result_t
umfDevDaxMemoryProviderParamsDestroy(umf_devdax_memory_provider_params_handle_t params) {
    return api::destroy_params(params);
}

umf_result_t umfDevDaxMemoryProviderParamsSetName(umf_devdax_memory_provider_params_handle_t params,
                                                  const char* name) {
    return api::set_name(params, name);
}

umf_result_t
umfDevDaxMemoryProviderParamsSetDeviceDax(umf_devdax_memory_provider_params_handle_t params,
                                          const char* path, size_t size) {
    UMF_TRY(api::set_path(params, path));
    return api::set_param(params, &DevDaxParams::size, size);
}

umf_result_t
umfDevDaxMemoryProviderParamsSetProtection(umf_devdax_memory_provider_params_handle_t params,
                                           unsigned protection) {
    if (protection == 0 || protection > os::kAllProtectionBits) {
        return fail(kInvalidArgument, "%#x is no set of protection bits", protection);
    }
    return api::set_param(params, &DevDaxParams::protection, protection);
}
