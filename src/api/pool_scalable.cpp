#include "core/api_calls.hpp"
#include "pool/scalable_pool.hpp"

#include <umf/pools/pool_scalable.h>

using namespace umf;

struct umf_scalable_pool_params_t : ScalableParams {};

const umf_memory_pool_ops_t* umfScalablePoolOps(void) {
    return scalable_pool_ops();
}

umf_result_t umfScalablePoolParamsCreate(umf_scalable_pool_params_handle_t* params) {
    return api::create_params(params);
}

umf_result_t umfScalablePoolParamsDestroy(umf_scalable_pool_params_handle_t params) {
    return params != nullptr ? api::destroy_params(params) : fail_null();
}

umf_result_t umfScalablePoolParamsSetName(umf_scalable_pool_params_handle_t params,
                                          const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfScalablePoolParamsSetGranularity(umf_scalable_pool_params_handle_t params,
                                                 size_t value) {
    if (value == 0) {
        return fail(kInvalidArgument, "the granularity must be above 0");
    }
    return api::set_param(params, &heap::ArenaSpec::granularity, value);
}

umf_result_t umfScalablePoolParamsSetKeepAllMemory(umf_scalable_pool_params_handle_t params,
                                                   bool value) {
    return api::set_param(params, &heap::ArenaSpec::keep_all, value);
}
