// The common pool and IPC suites, over each kind of CUDA memory.
#include "cuda/cuda_rig.hpp"
#include "suites/ipc_suite.hpp"
#include "suites/pool_suite.hpp"

namespace umf::test {
namespace {

// cuMemAlloc and its kin promise no more than this alignment.
ProviderKind plain(const std::string& name, umf_usm_memory_type_t type) {
    ProviderKind kind = gpu_rig().provider_kind(name, type);
    kind.max_alignment = 256;
    return kind;
}

// The proxy pool would take a 2 MiB page for each small block, which the suites have no room for.
std::vector<Pairing> device_pairings() {
    auto all = pairings(core_pool_kinds(), {plain("CudaDevice", UMF_MEMORY_TYPE_DEVICE)});
    all.push_back({scalable_pool_kind(), virtual_memory_kind()});
    all.push_back({disjoint_pool_kind(), virtual_memory_kind()});
    return all;
}

INSTANTIATE_TEST_SUITE_P(Device, PoolSuite, testing::ValuesIn(device_pairings()), pairing_name);
INSTANTIATE_TEST_SUITE_P(Device, IpcSuite, testing::ValuesIn(device_pairings()), pairing_name);
INSTANTIATE_TEST_SUITE_P(HostVisible, PoolSuite,
                         testing::ValuesIn(pairings({disjoint_pool_kind()},
                                                    {plain("CudaHost", UMF_MEMORY_TYPE_HOST),
                                                     plain("CudaShared", UMF_MEMORY_TYPE_SHARED)})),
                         pairing_name);

} // namespace
} // namespace umf::test
