#pragma once

#include "support/builtin.hpp"
#include "support/calls.hpp"

#include <umf/experimental/ctl.h>
#include <umf/ext/provider.h>
#include <umf/ext/tiers.h>

namespace umf::test {

inline umf_result_t set_limit(const Provider& provider, size_t limit) {
    return umfCtlSet("umf.provider.by_handle.{}.budget.limit", &limit, sizeof limit,
                     provider.get());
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
