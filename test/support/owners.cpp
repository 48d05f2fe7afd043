#include "support/owners.hpp"

#include <umf/ext/deferred.h>

namespace umf::test {

testing::AssertionResult succeeded(umf_result_t result) {
    if (result == kOk) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << umfxResultString(result) << ": " << umfxLastErrorText();
}

void ProviderDeleter::operator()(umf_memory_provider_handle_t provider) {
    EXPECT_OK(umfMemoryProviderDestroy(provider));
    backing.reset();
}

Provider make_provider(const umf_memory_provider_ops_t* ops, const void* params,
                       std::shared_ptr<void> backing) {
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_OK(umfMemoryProviderCreate(ops, params, &provider));
    return {provider, ProviderDeleter{std::move(backing)}};
}

Pool make_pool(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
               const void* params, umf_pool_create_flags_t flags) {
    umf_memory_pool_handle_t pool = nullptr;
    EXPECT_OK(umfPoolCreate(ops, provider, params, flags, &pool));
    return Pool(pool);
}

umf_memory_pool_handle_t pool_of(const void* ptr) {
    umf_memory_pool_handle_t pool = nullptr;
    const umf_result_t result = umfPoolByPtr(ptr, &pool);
    EXPECT_EQ(result, pool != nullptr ? kOk : kArg);
    return pool;
}

size_t usable_size(const Pool& pool, const void* ptr) {
    size_t size = 0;
    EXPECT_OK(umfPoolMallocUsableSize(pool.get(), ptr, &size));
    return size;
}

size_t pending_blocks(const Pool& pool) {
    size_t pending = SIZE_MAX;
    EXPECT_OK(umfxPoolCollect(pool.get(), &pending));
    return pending;
}

} // namespace umf::test
