// Random access over 1 GiB, with and without huge pages.
#include "harness/pools.hpp"

#include <umf/ext/huge_pages.h>
#include <umf/pools/pool_proxy.h>

#include <cstring>

namespace umf::bench {
namespace {

umf_memory_provider_handle_t create_provider(umfx_huge_pages_t mode) {
    size_t page = 0;
    if (umfxGetHugePageSize(mode, &page) != UMF_RESULT_SUCCESS) {
        throw Unavailable("huge pages");
    }
    umf_os_memory_provider_params_handle_t params = nullptr;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfxOsMemoryProviderParamsSetHugePages(params, mode));
    umf_memory_provider_handle_t provider = nullptr;
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    return provider;
}

/// Each address depends on the word read before, as in a hash table's chain or a graph.
class RandomReads {
public:
    explicit RandomReads(umfx_huge_pages_t mode)
        : pool_(umfProxyPoolOps(), create_provider(mode), UMF_POOL_CREATE_FLAG_OWN_PROVIDER),
          words_(static_cast<uint64_t*>(pool_.allocate(kBytes))) {
        std::memset(words_, 1, kBytes);
    }

    void run(size_t reads) {
        constexpr uint64_t kMultiplier = 6364136223846793005;
        for (size_t i = 0; i < reads; ++i) {
            state_ = state_ * kMultiplier + words_[state_ >> (64 - kWordBits)];
        }
        benchmark::DoNotOptimize(state_);
    }

private:
    static constexpr unsigned kWordBits = 27;
    static constexpr size_t kBytes = sizeof(uint64_t) << kWordBits;

    Pool pool_;
    uint64_t* words_;
    uint64_t state_ = 1;
};

} // namespace

void register_benchmarks() {
    add<RandomReads>("huge-pages/random", UMFX_HUGE_PAGES_TRANSPARENT);
    add<RandomReads>("ordinary-pages/random", UMFX_HUGE_PAGES_DEFAULT);
}

} // namespace umf::bench
