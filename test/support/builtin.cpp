#include "support/builtin.hpp"

#include "support/system.hpp"

#include <cstdlib>
#include <random>

namespace umf::test {
namespace {

template <class Setter, class Params, class Value>
void set_if_given(Setter setter, Params* params, const std::optional<Value>& value) {
    if (value) {
        EXPECT_OK(setter(params, *value));
    }
}

} // namespace

OsParams make_os_params(const OsConfig& config) {
    umf_os_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfOsMemoryProviderParamsCreate(&params));
    set_if_given(umfOsMemoryProviderParamsSetVisibility, params, config.visibility);
    set_if_given(umfOsMemoryProviderParamsSetProtection, params, config.protection);
    if (config.shm_name) {
        EXPECT_OK(umfOsMemoryProviderParamsSetShmName(params, config.shm_name->c_str()));
    }
    return OsParams(params);
}

Provider make_os_provider(const OsConfig& config) {
    return make_provider(umfOsMemoryProviderOps(), make_os_params(config).get());
}

Provider make_shared_os_provider() {
    return make_os_provider({.visibility = UMF_MEM_MAP_SHARED});
}

Provider make_fixed_provider(void* buffer, size_t size, std::shared_ptr<void> backing) {
    umf_fixed_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfFixedMemoryProviderParamsCreate(buffer, size, &params));
    Provider provider = make_provider(umfFixedMemoryProviderOps(), params, std::move(backing));
    EXPECT_OK(umfFixedMemoryProviderParamsDestroy(params));
    return provider;
}

Provider make_fixed_provider(size_t size) {
    const std::shared_ptr<void> buffer = map_pages(size, Access::kReadWrite);
    return make_fixed_provider(buffer.get(), size, buffer);
}

Pool make_disjoint_pool(umf_memory_provider_handle_t provider, const DisjointConfig& config,
                        umf_pool_create_flags_t flags) {
    umf_disjoint_pool_params_handle_t params = nullptr;
    EXPECT_OK(umfDisjointPoolParamsCreate(&params));
    set_if_given(umfDisjointPoolParamsSetSlabMinSize, params, config.slab_min_size);
    set_if_given(umfDisjointPoolParamsSetMaxPoolableSize, params, config.max_poolable_size);
    set_if_given(umfDisjointPoolParamsSetCapacity, params, config.capacity);
    set_if_given(umfDisjointPoolParamsSetMinBucketSize, params, config.min_bucket_size);
    set_if_given(umfDisjointPoolParamsSetTrace, params, config.trace);
    EXPECT_OK(umfDisjointPoolParamsSetSharedLimits(params, config.limits));
    Pool pool = make_pool(umfDisjointPoolOps(), provider, params, flags);
    EXPECT_OK(umfDisjointPoolParamsDestroy(params));
    return pool;
}

Pool make_scalable_pool(umf_memory_provider_handle_t provider, const ScalableConfig& config,
                        umf_pool_create_flags_t flags) {
    umf_scalable_pool_params_handle_t params = nullptr;
    EXPECT_OK(umfScalablePoolParamsCreate(&params));
    set_if_given(umfScalablePoolParamsSetGranularity, params, config.granularity);
    set_if_given(umfScalablePoolParamsSetKeepAllMemory, params, config.keep_all);
    Pool pool = make_pool(umfScalablePoolOps(), provider, params, flags);
    EXPECT_OK(umfScalablePoolParamsDestroy(params));
    return pool;
}

std::string unique_name() {
    // A process id would not do: tests run in several PID namespaces at once.
    std::random_device random;
    const char* prefix = std::getenv(kNamePrefixVariable);
    return std::string(prefix != nullptr ? prefix : "umf_test") + "_" + std::to_string(random()) +
           std::to_string(random());
}

} // namespace umf::test
