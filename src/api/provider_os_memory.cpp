#include "core/api_calls.hpp"
#include "provider/host/os_provider.hpp"
#include "provider/host/page_source.hpp"

#include <umf/ext/persistence.h>
#include <umf/ext/proxy.h>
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
    return api::set_param(params, &OsParams::visibility, number_of(value));
}

umf_result_t umfOsMemoryProviderParamsSetShmName(umf_os_memory_provider_params_handle_t params,
                                                 const char* name) {
    if (params == nullptr) {
        return fail_null();
    }
    params->shm_name.assign(name != nullptr ? name : "");
    params->late_name = false;
    return kOk;
}

umf_result_t umfxOsMemoryProviderParamsSetLateShmName(umf_os_memory_provider_params_handle_t params,
                                                      const char* prefix) {
    constexpr size_t kLongestPrefix = os::kLongestObjectName - sizeof "4294967295" + 1;
    if (params == nullptr || prefix == nullptr) {
        return fail_null();
    }
    if (*prefix == '\0' || std::strlen(prefix) > kLongestPrefix || std::strchr(prefix, '/')) {
        return fail(kInvalidArgument, "a name's prefix has no '/' and 1 to %zu characters",
                    kLongestPrefix);
    }
    params->shm_name.assign(prefix);
    params->late_name = true;
    return kOk;
}

umf_result_t umfxOsMemoryProviderParamsSetCopyOnFork(umf_os_memory_provider_params_handle_t params,
                                                     bool enable) {
    return api::set_param(params, &OsParams::copy_on_fork, enable);
}

umf_result_t umfOsMemoryProviderParamsSetNumaList(umf_os_memory_provider_params_handle_t params,
                                                  unsigned* nodes, unsigned count) {
    if (params == nullptr || (nodes == nullptr && count != 0)) {
        return fail_null();
    }
    UMF_TRY(topology::check_list_length(count));
    return params->placement.nodes.assign({nodes, count});
}

umf_result_t umfOsMemoryProviderParamsSetPartitions(umf_os_memory_provider_params_handle_t params,
                                                    umf_numa_split_partition_t* partitions,
                                                    unsigned count) {
    if (params == nullptr || (partitions == nullptr && count != 0)) {
        return fail_null();
    }
    UMF_TRY(topology::check_list_length(count));
    return params->placement.partitions.assign({partitions, count});
}

umf_result_t umfOsMemoryProviderParamsSetNumaMode(umf_os_memory_provider_params_handle_t params,
                                                  umf_numa_mode_t mode) {
    return api::set_param(params != nullptr ? &params->placement : nullptr,
                          &topology::PlacementSpec::mode, number_of(mode));
}

umf_result_t umfOsMemoryProviderParamsSetPartSize(umf_os_memory_provider_params_handle_t params,
                                                  size_t bytes) {
    return api::set_param(params != nullptr ? &params->placement : nullptr,
                          &topology::PlacementSpec::part_size, bytes);
}

umf_result_t umfxOsMemoryProviderParamsSetHugePages(umf_os_memory_provider_params_handle_t params,
                                                    umfx_huge_pages_t mode) {
    return api::set_param(params, &OsParams::huge_pages, number_of(mode));
}

umf_result_t umfxGetHugePageSize(umfx_huge_pages_t mode, size_t* size) {
    return size != nullptr ? huge_page_size(number_of(mode)).store(size) : fail_null();
}

umf_result_t
umfxOsMemoryProviderParamsSetScratchFolder(umf_os_memory_provider_params_handle_t params,
                                           const char* folder) {
    if (params == nullptr) {
        return fail_null();
    }
    if (folder != nullptr && (*folder == '\0' || std::strlen(folder) > os::kLongestPath)) {
        return fail(kInvalidArgument, "a folder's path has 1 to %zu bytes", os::kLongestPath);
    }
    params->scratch_folder.assign(folder != nullptr ? folder : "");
    return kOk;
}

umf_result_t umfxScratchProviderCreate(const char* folder, umf_memory_provider_handle_t* provider) {
    if (folder == nullptr) {
        return fail_null();
    }
    umf_os_memory_provider_params_t params;
    params.name.assign(OsParams::kScratchName);
    UMF_TRY(umfxOsMemoryProviderParamsSetScratchFolder(&params, folder));
    return umfMemoryProviderCreate(&kOsProviderOps, &params, provider);
}
