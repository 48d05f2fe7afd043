#include "topology/memspace.hpp"

#include "core/api_calls.hpp"
#include "provider/host/os_provider.hpp"

#include <umf/experimental/mempolicy.h>
#include <umf/experimental/memspace.h>
#include <umf/pools/pool_scalable.h>

using namespace umf;
using topology::Predefined;

struct umf_mempolicy_t : metadata::Object {
    unsigned kind = UMF_MEMPOLICY_BIND;
    size_t part_size = 0;
    Vector<umf_mempolicy_split_partition_t> partitions;
};

namespace {

umf_result_t check_changeable(const umf_memspace_t* memspace,
                              const char* function = UMF_CALLER_NAME) {
    if (memspace == nullptr) {
        return fail_null(function);
    }
    return topology::is_predefined(memspace)
               ? fail({kInvalidArgument, function},
                      "a predefined memspace is the library's; work on a clone of it")
               : kOk;
}

umf_result_t describe(const umf_memspace_t& memspace, const umf_mempolicy_t* policy,
                      topology::PlacementSpec& spec) {
    if (memspace.targets.empty()) {
        return fail(kInvalidArgument, "the memspace is empty");
    }
    if (policy == nullptr && topology::is_predefined(&memspace, Predefined::HostAll)) {
        return kOk;
    }
    UMF_TRY(topology::check_list_length(memspace.targets.size()));
    const bool first_only = topology::is_predefined(&memspace, Predefined::HighestCapacity);
    for (size_t i = 0; i < (first_only ? 1 : memspace.targets.size()); ++i) {
        UMF_TRY(spec.nodes.push_back(memspace.targets[i]->id));
    }
    spec.mode = UMF_NUMA_MODE_BIND;
    if (policy == nullptr) {
        return kOk;
    }
    // By policy kind.
    constexpr unsigned kModes[] = {UMF_NUMA_MODE_INTERLEAVE, UMF_NUMA_MODE_BIND,
                                   UMF_NUMA_MODE_PREFERRED, UMF_NUMA_MODE_SPLIT};
    if (policy->kind >= std::size(kModes)) {
        return fail(kInvalidArgument, "unknown kind of policy %u", policy->kind);
    }
    spec.mode = kModes[policy->kind];
    spec.part_size = policy->part_size;
    for (const auto& [weight, target] : policy->partitions) {
        UMF_TRY(spec.partitions.push_back({weight, target}));
    }
    return kOk;
}

const umf_memspace_t* get(Predefined which) {
    api::ensure_initialized();
    return topology::predefined(which);
}

} // namespace

umf_result_t umfMempolicyCreate(umf_mempolicy_membind_t kind, umf_mempolicy_handle_t* policy) {
    return api::create_params(policy, [&](umf_mempolicy_t* made) {
        made->kind = number_of(kind);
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

umf_result_t umfMemoryProviderCreateFromMemspace(umf_const_memspace_handle_t memspace,
                                                 umf_const_mempolicy_handle_t policy,
                                                 umf_memory_provider_handle_t* provider) {
    if (memspace == nullptr || provider == nullptr) {
        return fail_null();
    }
    OsParams params;
    UMF_TRY(describe(*memspace, policy, params.placement));
    return umfMemoryProviderCreate(&kOsProviderOps, &params, provider);
}

umf_result_t umfPoolCreateFromMemspace(umf_const_memspace_handle_t memspace,
                                       umf_const_mempolicy_handle_t policy,
                                       umf_memory_pool_handle_t* pool) {
    if (pool == nullptr) {
        return fail_null();
    }
    umf_memory_provider_handle_t provider = nullptr;
    UMF_TRY(umfMemoryProviderCreateFromMemspace(memspace, policy, &provider));
    const umf_result_t result = umfPoolCreate(umfScalablePoolOps(), provider, nullptr,
                                              UMF_POOL_CREATE_FLAG_OWN_PROVIDER, pool);
    if (result != kOk) {
        report_cleanup(umfMemoryProviderDestroy(provider));
    }
    return result;
}

umf_result_t umfMemspaceNew(umf_memspace_handle_t* memspace) {
    return api::create_params(memspace);
}

umf_result_t umfMemspaceCreateFromNumaArray(unsigned* nodes, size_t count,
                                            umf_memspace_handle_t* memspace) {
    if (nodes == nullptr || count == 0) {
        return fail(kInvalidArgument, "a memspace needs at least one node here");
    }
    UMF_TRY(topology::check_list_length(count));
    return api::create_params(memspace, [&](umf_memspace_t* made) {
        for (const unsigned id : std::span(nodes, count)) {
            UMF_TRY(made->append(id));
        }
        return kOk;
    });
}

umf_result_t umfMemspaceClone(umf_const_memspace_handle_t memspace, umf_memspace_handle_t* copy) {
    if (memspace == nullptr) {
        return fail_null();
    }
    return api::create_params(copy, [&](umf_memspace_t* made) {
        for (const auto& target : memspace->targets) {
            UMF_TRY(made->append(target->id));
        }
        return kOk;
    });
}

umf_result_t umfMemspaceDestroy(umf_memspace_handle_t memspace) {
    UMF_TRY(check_changeable(memspace));
    return api::destroy_params(memspace);
}

umf_const_memspace_handle_t umfMemspaceHostAllGet(void) {
    return get(Predefined::HostAll);
}

umf_const_memspace_handle_t umfMemspaceHighestCapacityGet(void) {
    return get(Predefined::HighestCapacity);
}

umf_const_memspace_handle_t umfMemspaceHighestBandwidthGet(void) {
    return get(Predefined::HighestBandwidth);
}

umf_const_memspace_handle_t umfMemspaceLowestLatencyGet(void) {
    return get(Predefined::LowestLatency);
}

size_t umfMemspaceMemtargetNum(umf_const_memspace_handle_t memspace) {
    return memspace != nullptr ? memspace->targets.size() : 0;
}

umf_const_memtarget_handle_t umfMemspaceMemtargetGet(umf_const_memspace_handle_t memspace,
                                                     unsigned index) {
    return index < umfMemspaceMemtargetNum(memspace) ? memspace->targets[index].get() : nullptr;
}

umf_result_t umfMemspaceMemtargetAdd(umf_memspace_handle_t memspace,
                                     umf_const_memtarget_handle_t target) {
    UMF_TRY(check_changeable(memspace));
    if (target == nullptr) {
        return fail_null();
    }
    if (memspace->find(target->id) != nullptr) {
        return fail(kInvalidArgument, "the memspace has node %u already", target->id);
    }
    return memspace->append(target->id);
}

umf_result_t umfMemspaceMemtargetRemove(umf_memspace_handle_t memspace,
                                        umf_const_memtarget_handle_t target) {
    UMF_TRY(check_changeable(memspace));
    if (target == nullptr) {
        return fail_null();
    }
    // The target may be the last one that was removed, and so must not be read.
    auto* found = memspace->targets.empty() ? nullptr : memspace->find(target->id);
    if (found == nullptr) {
        return fail(kInvalidArgument, "the memspace has no such target");
    }
    memspace->targets.erase(found);
    return kOk;
}

umf_result_t umfMemspaceFilterById(umf_memspace_handle_t memspace, unsigned* ids, size_t count) {
    UMF_TRY(check_changeable(memspace));
    if (ids == nullptr || count == 0) {
        return fail(kInvalidArgument, "a filter needs at least one id");
    }
    return memspace->keep_if([&](const umf_memtarget_t& target) {
        return std::find(ids, ids + count, target.id) != ids + count;
    });
}

umf_result_t umfMemspaceFilterByCapacity(umf_memspace_handle_t memspace, int64_t capacity) {
    UMF_TRY(check_changeable(memspace));
    if (capacity < 0) {
        return fail(kInvalidArgument, "a capacity can't be negative");
    }
    return memspace->keep_if([&](const umf_memtarget_t& target) -> Result<bool> {
        auto node = topology::find_node(target.id);
        UMF_TRY(node);
        return (*node)->capacity >= static_cast<uint64_t>(capacity);
    });
}

umf_result_t umfMemspaceUserFilter(umf_memspace_handle_t memspace,
                                   umf_memspace_filter_func_t filter, void* context) {
    UMF_TRY(check_changeable(memspace));
    if (filter == nullptr) {
        return fail_null();
    }
    return memspace->keep_if([&](const umf_memtarget_t& target) -> Result<bool> {
        const int verdict = filter(memspace, &target, context);
        if (verdict < 0) {
            return fail(kUserSpecific, "the filter gave %d for node %u", verdict, target.id);
        }
        return verdict != 0;
    });
}
