// What the tests of this folder share.
#pragma once

#include "support/builtin.hpp"
#include "support/storage.hpp"

#include <umf/experimental/memspace.h>
#include <umf/ext/huge_pages.h>

#include <cstdlib>

namespace umf::test {

using Ids = std::vector<unsigned>;
using Memspace = Owned<umf_memspace_t, umfMemspaceDestroy>;
using Mempolicy = Owned<umf_mempolicy_t, umfMempolicyDestroy>;

/// Whether this is the machine of scripts/guest, whose nodes and huge pages the tests know.
inline bool in_guest() {
    return std::getenv("UMF_TEST_GUEST") != nullptr;
}

inline Ids ids_of(umf_const_memspace_handle_t memspace) {
    Ids ids(umfMemspaceMemtargetNum(memspace));
    for (unsigned index = 0; index < ids.size(); ++index) {
        EXPECT_OK(umfMemtargetGetId(umfMemspaceMemtargetGet(memspace, index), &ids[index]));
    }
    return ids;
}

inline Memspace make_memspace(Ids ids) {
    umf_memspace_handle_t memspace = nullptr;
    EXPECT_OK(umfMemspaceCreateFromNumaArray(ids.data(), ids.size(), &memspace));
    return Memspace(memspace);
}

inline Memspace clone_of(umf_const_memspace_handle_t memspace) {
    umf_memspace_handle_t copy = nullptr;
    EXPECT_OK(umfMemspaceClone(memspace, &copy));
    return Memspace(copy);
}

inline Mempolicy make_policy(umf_mempolicy_membind_t kind) {
    umf_mempolicy_handle_t policy = nullptr;
    EXPECT_OK(umfMempolicyCreate(kind, &policy));
    return Mempolicy(policy);
}

struct NumaConfig {
    umf_numa_mode_t mode = UMF_NUMA_MODE_DEFAULT;
    Ids nodes = {};
    size_t part_size = 0;
    std::vector<umf_numa_split_partition_t> partitions = {};
    umfx_huge_pages_t huge_pages = UMFX_HUGE_PAGES_DEFAULT;
};

inline OsParams make_numa_params(NumaConfig numa, const OsConfig& config = {}) {
    OsParams params = make_os_params(config);
    EXPECT_OK(umfOsMemoryProviderParamsSetNumaMode(params.get(), numa.mode));
    EXPECT_OK(umfOsMemoryProviderParamsSetNumaList(params.get(), numa.nodes.data(),
                                                   static_cast<unsigned>(numa.nodes.size())));
    EXPECT_OK(umfOsMemoryProviderParamsSetPartSize(params.get(), numa.part_size));
    EXPECT_OK(umfOsMemoryProviderParamsSetPartitions(
        params.get(), numa.partitions.data(), static_cast<unsigned>(numa.partitions.size())));
    EXPECT_OK(umfxOsMemoryProviderParamsSetHugePages(params.get(), numa.huge_pages));
    return params;
}

inline Provider make_numa_provider(const NumaConfig& numa, const OsConfig& config = {}) {
    return make_provider(umfOsMemoryProviderOps(), make_numa_params(numa, config).get());
}

inline umf_result_t try_create(const NumaConfig& numa, const OsConfig& config = {}) {
    return try_create(umfOsMemoryProviderOps(), make_numa_params(numa, config).get());
}

} // namespace umf::test
