// The built-in host providers and pools, each made in one call.
#pragma once

#include "support/owners.hpp"

#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_proxy.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_fixed_memory.h>
#include <umf/providers/provider_os_memory.h>

#include <optional>
#include <string>

namespace umf::test {

// In each of these, a member that is not set keeps the library's default.
struct OsConfig {
    std::optional<umf_memory_visibility_t> visibility = {};
    std::optional<unsigned> protection = {};
    std::optional<std::string> shm_name = {};
};

struct DisjointConfig {
    std::optional<size_t> slab_min_size = {};
    std::optional<size_t> max_poolable_size = {};
    std::optional<size_t> capacity = {};
    std::optional<size_t> min_bucket_size = {};
    std::optional<int> trace = {};
    umf_disjoint_pool_shared_limits_handle_t limits = nullptr;
};

struct ScalableConfig {
    std::optional<size_t> granularity = {};
    std::optional<bool> keep_all = {};
};

using OsParams = Owned<umf_os_memory_provider_params_t, umfOsMemoryProviderParamsDestroy>;

OsParams make_os_params(const OsConfig& config = {});
Provider make_os_provider(const OsConfig& config = {});
Provider make_shared_os_provider();

/// A fixed provider over the caller's buffer.
Provider make_fixed_provider(void* buffer, size_t size, std::shared_ptr<void> backing = {});
/// A fixed provider over a page-aligned buffer of its own.
Provider make_fixed_provider(size_t size);

Pool make_disjoint_pool(umf_memory_provider_handle_t provider, const DisjointConfig& config = {},
                        umf_pool_create_flags_t flags = 0);
Pool make_scalable_pool(umf_memory_provider_handle_t provider, const ScalableConfig& config = {},
                        umf_pool_create_flags_t flags = 0);

/// A name that no other call gives, in any process. What a peer makes under such a name, in
/// /dev/shm or the temporary folder, is removed even if the peer is killed.
std::string unique_name();
inline constexpr const char* kNamePrefixVariable = "UMF_TEST_NAME_PREFIX";

} // namespace umf::test
