#include "support/calls.hpp"

#include <umf/ext/provider.h>

namespace umf::test {

void* allocate(const Provider& provider, size_t size, size_t alignment) {
    void* ptr = nullptr;
    EXPECT_OK(umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr)) << size << " bytes";
    return ptr;
}

umf_result_t try_allocate(const Provider& provider, size_t size, size_t alignment) {
    void* ptr = nullptr;
    const umf_result_t result = umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
    return result;
}

void expect_native_error(const Provider& provider, int32_t code, std::string_view text) {
    const char* message = "";
    int32_t actual = 0;
    EXPECT_OK(umfMemoryProviderGetLastNativeError(provider.get(), &message, &actual));
    EXPECT_EQ(actual, code);
    EXPECT_EQ(std::string_view(message).substr(0, text.size()), text);
}

std::string name_of(const Provider& provider) {
    const char* name = "";
    EXPECT_OK(umfMemoryProviderGetName(provider.get(), &name));
    return name;
}

Provider wrap(const Provider& inner, const umf_memory_provider_ops_t& overrides, void* context) {
    umf_memory_provider_handle_t wrapper = nullptr;
    EXPECT_OK(umfxMemoryProviderWrap(inner.get(), &overrides, context, &wrapper));
    return Provider(wrapper);
}

std::vector<void*> take_all(const Pool& pool, size_t size) {
    std::vector<void*> blocks;
    while (void* block = umfPoolMalloc(pool.get(), size)) {
        blocks.push_back(block);
    }
    return blocks;
}

size_t fill_up(const Pool& pool, size_t size) {
    const std::vector<void*> blocks = take_all(pool, size);
    for (void* block : blocks) {
        EXPECT_OK(umfPoolFree(pool.get(), block));
    }
    return blocks.size() * size;
}

umfx_pool_stats_t statistics(umf_memory_pool_handle_t pool) {
    umfx_pool_stats_t stats{};
    EXPECT_OK(umfxPoolGetStats(pool, &stats));
    return stats;
}

OwnedBudget make_budget(size_t limit) {
    umfx_budget_handle_t budget = nullptr;
    EXPECT_OK(umfxBudgetCreate(limit, &budget));
    return OwnedBudget(budget);
}

umfx_budget_stats_t stats_of(const OwnedBudget& budget) {
    umfx_budget_stats_t stats{};
    EXPECT_OK(umfxBudgetGetStats(budget.get(), &stats));
    return stats;
}

OwnedBudget cap(umf_memory_provider_handle_t provider, size_t limit) {
    OwnedBudget budget = make_budget(limit);
    EXPECT_OK(umfxMemoryProviderSetBudget(provider, budget.get()));
    return budget;
}

umf_memory_properties_handle_t properties_of(const void* ptr) {
    umf_memory_properties_handle_t properties = nullptr;
    EXPECT_OK(umfGetMemoryPropertiesHandle(ptr, &properties));
    return properties;
}

} // namespace umf::test
