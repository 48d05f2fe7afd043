#include "core/api_calls.hpp"
#include "pool/disjoint_pool.hpp"

#include <umf/pools/pool_disjoint.h>

using namespace umf;

struct umf_disjoint_pool_params_t : DisjointParams {};

struct umf_disjoint_pool_shared_limits_t : heap::RetentionLimit {
    using RetentionLimit::RetentionLimit;
};

const umf_memory_pool_ops_t* umfDisjointPoolOps(void) {
    return disjoint_pool_ops();
}

umf_result_t umfDisjointPoolParamsCreate(umf_disjoint_pool_params_handle_t* params) {
    return api::create_params(params);
}

umf_result_t umfDisjointPoolParamsDestroy(umf_disjoint_pool_params_handle_t params) {
    return api::destroy_params(params);
}

umf_result_t umfDisjointPoolParamsSetName(umf_disjoint_pool_params_handle_t params,
                                          const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfDisjointPoolParamsSetSlabMinSize(umf_disjoint_pool_params_handle_t params,
                                                 size_t value) {
    return api::set_param(params, &DisjointParams::slab_min_size, value);
}

umf_result_t umfDisjointPoolParamsSetMaxPoolableSize(umf_disjoint_pool_params_handle_t params,
                                                     size_t value) {
    return api::set_param(params, &DisjointParams::max_poolable_size, value);
}

umf_result_t umfDisjointPoolParamsSetCapacity(umf_disjoint_pool_params_handle_t params,
                                              size_t value) {
    return api::set_param(params, &DisjointParams::capacity, value);
}

umf_result_t umfDisjointPoolParamsSetMinBucketSize(umf_disjoint_pool_params_handle_t params,
                                                   size_t value) {
    UMF_TRY(DisjointParams::check_min_bucket_size(value));
    return api::set_param(params, &DisjointParams::min_bucket_size, value);
}

umf_result_t umfDisjointPoolParamsSetTrace(umf_disjoint_pool_params_handle_t params, int value) {
    return api::set_param(params, &DisjointParams::trace, value);
}

umf_result_t umfDisjointPoolParamsSetSharedLimits(umf_disjoint_pool_params_handle_t params,
                                                  umf_disjoint_pool_shared_limits_handle_t value) {
    return api::set_param(params, &DisjointParams::shared_limit, value);
}

umf_result_t umfDisjointPoolSharedLimitsCreate(size_t bytes,
                                               umf_disjoint_pool_shared_limits_handle_t* limits) {
    if (limits == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    return api::hand_out(make<umf_disjoint_pool_shared_limits_t>(bytes), limits);
}

umf_result_t umfDisjointPoolSharedLimitsDestroy(umf_disjoint_pool_shared_limits_handle_t limits) {
    return api::destroy_params(limits);
}
