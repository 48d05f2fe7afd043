// Short forms of the library's calls. Unless one gives a result code, a failure fails the test.
#pragma once

#include "support/owners.hpp"

#include <umf/experimental/memory_properties.h>
#include <umf/ext/budget.h>
#include <umf/ext/stats.h>

#include <string>
#include <string_view>
#include <vector>

namespace umf::test {

/// Null after a failure.
void* allocate(const Provider& provider, size_t size, size_t alignment = 0);

/// What an allocation answers. A success is freed again.
umf_result_t try_allocate(const Provider& provider, size_t size, size_t alignment = 0);

void expect_native_error(const Provider& provider, int32_t code, std::string_view text);
std::string name_of(const Provider& provider);

Provider wrap(const Provider& inner, const umf_memory_provider_ops_t& overrides = {},
              void* context = nullptr);

/// Allocates until the pool refuses.
std::vector<void*> take_all(const Pool& pool, size_t size);

/// Does that, frees all, and gives the bytes that fitted.
size_t fill_up(const Pool& pool, size_t size);

umfx_pool_stats_t statistics(umf_memory_pool_handle_t pool);

inline umfx_pool_stats_t stats_of(const Pool& pool) {
    return statistics(pool.get());
}

using OwnedBudget = Owned<umfx_budget_t, umfxBudgetRelease>;

OwnedBudget make_budget(size_t limit);
umfx_budget_stats_t stats_of(const OwnedBudget& budget);

/// Puts the provider under a new budget, which it keeps in being.
OwnedBudget cap(umf_memory_provider_handle_t provider, size_t limit);

umf_memory_properties_handle_t properties_of(const void* ptr);

template <class Value = uint64_t>
Value property(const void* ptr, umf_memory_property_id_t id) {
    Value value{};
    size_t size = 0;
    EXPECT_OK(umfGetMemoryPropertySize(properties_of(ptr), id, &size));
    EXPECT_EQ(size, sizeof value);
    EXPECT_OK(umfGetMemoryProperty(properties_of(ptr), id, &value, sizeof value));
    return value;
}

} // namespace umf::test
