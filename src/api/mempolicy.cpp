#include "api/mempolicy.hpp"

#include "api/params.hpp"
#include "topology/placement.hpp"

using namespace umf;

umf_result_t umfMempolicyCreate(umf_mempolicy_membind_t kind, umf_mempolicy_handle_t* policy) {
    return api::create_params(policy, [&](umf_mempolicy_t* made) {
        made->kind = api::number_of(kind);
        return kOk;
    });
}

umf_result_t umfMempolicyDestroy(umf_mempolicy_handle_t policy) {
    return api::destroy_params(policy);
}

umf_result_t umfMempolicySetInterleavePartSize(umf_mempolicy_handle_t policy, size_t bytes) {
    if (policy != nullptr && policy->kind != UMF_MEMPOLICY_INTERLEAVE) {
        return fail(kInvalidArgument, "only an interleave policy has a part size");
    }
    return api::set_param(policy, &umf_mempolicy_t::part_size, bytes);
}

umf_result_t umfMempolicySetCustomSplitPartitions(umf_mempolicy_handle_t policy,
                                                  umf_mempolicy_split_partition_t* partitions,
                                                  size_t count) {
    if (policy == nullptr || (partitions == nullptr && count != 0)) {
        return fail_null();
    }
    if (policy->kind != UMF_MEMPOLICY_SPLIT) {
        return fail(kInvalidArgument, "only a split policy has partitions");
    }
    UMF_TRY(topology::check_list_length(count));
    return policy->partitions.assign({partitions, count});
}
