#pragma once

#include "support/builtin.hpp"

#include <umf/experimental/ctl.h>
#include <umf/ext/budget.h>
#include <umf/ext/provider.h>
#include <umf/ext/stats.h>
#include <umf/ext/tiers.h>

namespace umf::test {

inline umfx_pool_stats_t stats_of(const Pool& pool) {
    umfx_pool_stats_t stats{};
    EXPECT_OK(umfxPoolGetStats(pool.get(), &stats));
    return stats;
}

inline umf_result_t set_limit(const Provider& provider, size_t limit) {
    return umfCtlSet("umf.provider.by_handle.{}.budget.limit", &limit, sizeof limit,
                     provider.get());
}

inline Provider wrap(const Provider& inner, const umf_memory_provider_ops_t& overrides = {},
                     void* context = nullptr) {
    umf_memory_provider_handle_t wrapper = nullptr;
    EXPECT_OK(umfxMemoryProviderWrap(inner.get(), &overrides, context, &wrapper));
    return Provider(wrapper);
}

inline Pool make_tiered(const std::vector<umf_memory_pool_handle_t>& tiers,
                        const umfx_tiered_pool_params_t& params = {}) {
    umf_memory_pool_handle_t pool = nullptr;
    EXPECT_OK(umfxTieredPoolCreate(tiers.data(), tiers.size(), &params, &pool));
    return Pool(pool);
}

inline size_t tier_of(const Pool& pool, const void* ptr) {
    size_t tier = SIZE_MAX;
    EXPECT_OK(umfxTieredPoolTierOf(pool.get(), ptr, &tier));
    return tier;
}

} // namespace umf::test
