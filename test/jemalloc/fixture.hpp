#pragma once

#include "support/builtin.hpp"

#include <umf/pools/pool_jemalloc.h>

namespace umf::test {

inline std::string without_jemalloc() {
    return umfJemallocPoolOps() == nullptr ? umfxLastErrorText() : "";
}

class JemallocPool : public testing::Test {
protected:
    void SetUp() override {
        if (const std::string reason = without_jemalloc(); !reason.empty()) {
            GTEST_SKIP() << reason;
        }
    }

    static umf_result_t create(const Provider& provider, size_t arenas, Pool& pool) {
        umf_jemalloc_pool_params_handle_t params = nullptr;
        EXPECT_OK(umfJemallocPoolParamsCreate(&params));
        const Owned<umf_jemalloc_pool_params_t, umfJemallocPoolParamsDestroy> owner(params);
        EXPECT_OK(umfJemallocPoolParamsSetNumArenas(params, arenas));
        umf_memory_pool_handle_t made = nullptr;
        const umf_result_t result =
            umfPoolCreate(umfJemallocPoolOps(), provider.get(), params, 0, &made);
        pool.reset(made);
        return result;
    }

    static Pool over(const Provider& provider) {
        return make_pool(umfJemallocPoolOps(), provider.get());
    }

    /// Allocates and frees a small and a large block, which must be the pool's.
    static void use(const Pool& pool) {
        for (const size_t size : {size_t{100}, 100 * kKiB}) {
            void* block = umfPoolMalloc(pool.get(), size);
            ASSERT_NE(block, nullptr) << umfxLastErrorText();
            ASSERT_EQ(pool_of(block), pool.get());
            ASSERT_OK(umfPoolFree(pool.get(), block));
        }
    }

    Provider os_ = make_os_provider();
};

} // namespace umf::test
