// Prints the seconds that a new process takes to make its first provider, pool and block.
#include <umf/pools/pool_disjoint.h>
#include <umf/providers/provider_os_memory.h>

#include <chrono>
#include <cstdio>

int main() {
    using Clock = std::chrono::steady_clock;
    umf_os_memory_provider_params_handle_t params = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t pool = nullptr;

    Clock::now(); // The first reading faults the clock's own pages in.
    const Clock::time_point start = Clock::now();
    const bool done =
        umfOsMemoryProviderParamsCreate(&params) == UMF_RESULT_SUCCESS &&
        umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider) ==
            UMF_RESULT_SUCCESS &&
        umfPoolCreate(umfDisjointPoolOps(), provider, nullptr, 0, &pool) == UMF_RESULT_SUCCESS &&
        umfPoolMalloc(pool, 64) != nullptr;
    const std::chrono::duration<double> taken = Clock::now() - start;

    std::printf("%.9f\n", taken.count());
    return done ? 0 : 1;
}
