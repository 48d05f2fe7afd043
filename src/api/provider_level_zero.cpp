#include "core/api_calls.hpp"
#include "provider/level_zero/provider.hpp"

using namespace umf;
using level_zero::Parameters;
using ParamsHandle = umf_level_zero_memory_provider_params_handle_t;

struct umf_level_zero_memory_provider_params_t : Parameters {};

const umf_memory_provider_ops_t* umfLevelZeroMemoryProviderOps(void) {
    return &level_zero::LevelZeroProvider::kOps;
}

umf_result_t umfLevelZeroMemoryProviderResidentDeviceChange(umf_memory_provider_handle_t provider,
                                                            ze_device_handle_t device, bool add) {
    if (provider == nullptr) {
        return fail_null();
    }
    auto own = level_zero::LevelZeroProvider::behind(*Provider::from(provider));
    UMF_TRY(own);
    return (*own)->change_residency(device, add);
}

umf_result_t umfLevelZeroMemoryProviderParamsCreate(ParamsHandle* params) {
    return api::create_params(params);
}

umf_result_t umfLevelZeroMemoryProviderParamsDestroy(ParamsHandle params) {
    return api::destroy_params(params);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetContext(ParamsHandle params,
                                                        ze_context_handle_t context) {
    return context != nullptr ? api::set_param(params, &Parameters::context, context) : fail_null();
}

umf_result_t umfLevelZeroMemoryProviderParamsSetDevice(ParamsHandle params,
                                                       ze_device_handle_t device) {
    return api::set_param(params, &Parameters::device, device);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetMemoryType(ParamsHandle params,
                                                           umf_usm_memory_type_t type) {
    return api::set_param(params, &Parameters::type, number_of(type));
}

umf_result_t umfLevelZeroMemoryProviderParamsSetResidentDevices(ParamsHandle params,
                                                                ze_device_handle_t* devices,
                                                                uint32_t count) {
    if (params == nullptr || (devices == nullptr && count != 0)) {
        return fail_null();
    }
    if (count > level_zero::kMostResidentDevices) {
        return fail(kInvalidArgument, "a provider takes at most %zu resident devices",
                    level_zero::kMostResidentDevices);
    }
    for (uint32_t index = 0; index < count; ++index) {
        if (std::find(devices, devices + index, devices[index]) != devices + index) {
            return fail(kInvalidArgument, "resident device %u repeats an earlier one", index);
        }
    }
    return params->resident_devices.assign({devices, count});
}

umf_result_t
umfLevelZeroMemoryProviderParamsSetFreePolicy(ParamsHandle params,
                                              umf_level_zero_memory_provider_free_policy_t policy) {
    return api::set_param(params, &Parameters::free_policy, number_of(policy));
}

umf_result_t umfLevelZeroMemoryProviderParamsSetDeviceOrdinal(ParamsHandle params,
                                                              uint32_t ordinal) {
    return api::set_param(params, &Parameters::ordinal, ordinal);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetName(ParamsHandle params, const char* name) {
    return api::set_name(params, name);
}
