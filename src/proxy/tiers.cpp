#include "proxy/tiers.hpp"

#include "proxy/heap.hpp"
#include "utils/os/file.hpp"

#include <umf/ext/budget.h>
#include <umf/ext/persistence.h>
#include <umf/ext/provider.h>
#include <umf/ext/tiers.h>
#include <umf/pools/pool_scalable.h>

namespace umf::proxy {
namespace {

umf_result_t bind_outside_the_pool(void* inner, size_t size, size_t alignment, void** pages) {
    const bool before = std::exchange(is_binding, true);
    const umf_result_t result = umfMemoryProviderAlloc(
        static_cast<umf_memory_provider_handle_t>(inner), size, alignment, pages);
    is_binding = before;
    return result;
}

// A node that the machine lacks shows only when memory is bound to it.
umf_memory_provider_handle_t for_node(umf_memory_provider_handle_t inner) {
    void* page = nullptr;
    check(umfMemoryProviderAlloc(inner, 1, 0, &page));
    check(umfMemoryProviderFree(inner, page, 1));
    umf_memory_provider_ops_t overrides{};
    overrides.alloc = bind_outside_the_pool;
    umf_memory_provider_handle_t wrapper = nullptr;
    check(umfxMemoryProviderWrap(inner, &overrides, inner, &wrapper));
    return wrapper;
}

umf_memory_provider_handle_t create_provider(const Settings::Tier& tier, Settings::Pages pages) {
    umf_os_memory_provider_params_handle_t params = nullptr;
    check(umfOsMemoryProviderParamsCreate(&params));
    if (pages != Settings::Pages::Private || !tier.folder.empty()) {
        check(umfOsMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
        check(umfxOsMemoryProviderParamsSetCopyOnFork(params, true));
    }
    if (!tier.folder.empty()) {
        // One character more, so that a path that is too long is refused.
        check(umfxOsMemoryProviderParamsSetScratchFolder(
            params, Text<os::kLongestPath + 1>(tier.folder).c_str()));
        check(umfOsMemoryProviderParamsSetName(params, "SCRATCH"));
    } else if (pages == Settings::Pages::Named) {
        check(umfxOsMemoryProviderParamsSetLateShmName(params, "umf_proxy_lib_shm_pid_"));
    }
    if (unsigned node = tier.node.value_or(0); tier.node) {
        check(umfOsMemoryProviderParamsSetNumaList(params, &node, 1));
        check(umfOsMemoryProviderParamsSetNumaMode(params, UMF_NUMA_MODE_BIND));
    }
    umf_memory_provider_handle_t provider = nullptr;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    provider = tier.node ? for_node(provider) : provider;
    if (tier.limit) {
        umfx_budget_handle_t budget = nullptr;
        check(umfxBudgetCreate(*tier.limit, &budget));
        check(umfxMemoryProviderSetBudget(provider, budget));
        check(umfxBudgetRelease(budget));
    }
    return provider;
}

} // namespace

umf_memory_pool_handle_t create_pool(const Settings& settings) {
    umf_memory_pool_handle_t pools[Settings::kMostTiers] = {};
    for (size_t index = 0; index < std::max<size_t>(settings.tier_count, 1); ++index) {
        check(umfPoolCreate(umfScalablePoolOps(),
                            create_provider(settings.tiers[index], settings.pages), nullptr,
                            UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pools[index]));
    }
    umf_memory_pool_handle_t pool = pools[0];
    if (settings.tier_count > 1) {
        check(umfxTieredPoolCreate(pools, settings.tier_count, nullptr, &pool));
    }
    return pool;
}

} // namespace umf::proxy
