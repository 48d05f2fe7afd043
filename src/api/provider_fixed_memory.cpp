#include "api/params.hpp"
#include "provider/host/fixed_provider.hpp"

#include <umf/providers/provider_fixed_memory.h>

using namespace umf;

struct umf_fixed_memory_provider_params_t : FixedParams {};

const umf_memory_provider_ops_t* umfFixedMemoryProviderOps(void) {
    return &kFixedProviderOps;
}

umf_result_t umfFixedMemoryProviderParamsCreate(void* ptr, size_t size,
                                                umf_fixed_memory_provider_params_handle_t* params) {
    return api::create_params(
        params, [&](auto* made) { return umfFixedMemoryProviderParamsSetMemory(made, ptr, size); });
}

umf_result_t umfFixedMemoryProviderParamsDestroy(umf_fixed_memory_provider_params_handle_t params) {
    return api::destroy_params(params);
}

umf_result_t umfFixedMemoryProviderParamsSetName(umf_fixed_memory_provider_params_handle_t params,
                                                 const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfFixedMemoryProviderParamsSetMemory(umf_fixed_memory_provider_params_handle_t params,
                                                   void* ptr, size_t size) {
    if (ptr == nullptr || size == 0) {
        return fail(kInvalidArgument, "a fixed provider needs a buffer of at least one byte");
    }
    return api::set_param(params, &FixedParams::buffer, {address_of(ptr), size});
}
