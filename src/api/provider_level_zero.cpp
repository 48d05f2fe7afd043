#include "api/params.hpp"

#include <umf/ext/level_zero.h>
#include <umf/providers/provider_level_zero.h>

#ifdef UMF_WITH_LEVEL_ZERO
#include "provider/level_zero/event_fence.hpp"
#include "provider/level_zero/provider.hpp"
#else
#include "provider/level_zero/params.hpp"
#endif

using namespace umf;
using level_zero::Parameters;
using ParamsHandle = umf_level_zero_memory_provider_params_handle_t;

struct umf_level_zero_memory_provider_params_t : Parameters {};

#ifdef UMF_WITH_LEVEL_ZERO

namespace {

umf_result_t check_built() {
    return kOk;
}

} // namespace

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

umf_result_t umfxLevelZeroFreeAfterEvent(umf_memory_pool_handle_t pool, void* ptr,
                                         ze_event_handle_t event, void (*done)(void*), void* data) {
    if (pool == nullptr || event == nullptr) {
        return fail_null();
    }
    return level_zero::free_after_event(*Pool::from(pool), ptr, event, done, data);
}

#else

namespace {

umf_result_t check_built() {
    return fail(kNotSupported, "this build has no Level Zero provider; rebuild with its headers");
}

} // namespace

const umf_memory_provider_ops_t* umfLevelZeroMemoryProviderOps(void) {
    return nullptr;
}

umf_result_t umfLevelZeroMemoryProviderResidentDeviceChange(umf_memory_provider_handle_t,
                                                            ze_device_handle_t, bool) {
    return check_built();
}

umf_result_t umfxLevelZeroFreeAfterEvent(umf_memory_pool_handle_t, void*, _ze_event_handle_t*,
                                         void (*)(void*), void*) {
    return check_built();
}

#endif

umf_result_t umfLevelZeroMemoryProviderParamsCreate(ParamsHandle* params) {
    UMF_TRY(check_built());
    return api::create_params(params);
}

umf_result_t umfLevelZeroMemoryProviderParamsDestroy(ParamsHandle params) {
    UMF_TRY(check_built());
    return api::destroy_params(params);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetContext(ParamsHandle params,
                                                        ze_context_handle_t context) {
    UMF_TRY(check_built());
    return context != nullptr ? api::set_param(params, &Parameters::context, context) : fail_null();
}

umf_result_t umfLevelZeroMemoryProviderParamsSetDevice(ParamsHandle params,
                                                       ze_device_handle_t device) {
    UMF_TRY(check_built());
    return api::set_param(params, &Parameters::device, device);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetMemoryType(ParamsHandle params,
                                                           umf_usm_memory_type_t type) {
    UMF_TRY(check_built());
    return api::set_param(params, &Parameters::type, api::number_of(type));
}

umf_result_t umfLevelZeroMemoryProviderParamsSetResidentDevices(ParamsHandle params,
                                                                ze_device_handle_t* devices,
                                                                uint32_t count) {
    UMF_TRY(check_built());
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
    UMF_TRY(check_built());
    return api::set_param(params, &Parameters::free_policy, api::number_of(policy));
}

umf_result_t umfLevelZeroMemoryProviderParamsSetDeviceOrdinal(ParamsHandle params,
                                                              uint32_t ordinal) {
    UMF_TRY(check_built());
    return api::set_param(params, &Parameters::ordinal, ordinal);
}

umf_result_t umfLevelZeroMemoryProviderParamsSetName(ParamsHandle params, const char* name) {
    UMF_TRY(check_built());
    return api::set_name(params, name);
}
