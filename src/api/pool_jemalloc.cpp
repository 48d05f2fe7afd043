#include "api/params.hpp"
#include "pool/jemalloc/pool.hpp"

#include <umf/pools/pool_jemalloc.h>

using namespace umf;

struct umf_jemalloc_pool_params_t : JemallocParams {};

namespace {

#ifdef UMF_WITH_JEMALLOC
constexpr bool kBuilt = true;
#else
constexpr bool kBuilt = false;
#endif

umf_result_t check_built() {
    return kBuilt ? kOk
                  : fail(kNotSupported, "this build has no jemalloc pool; run scripts/setup and "
                                        "build again, or use the scalable pool");
}

} // namespace

const umf_memory_pool_ops_t* umfJemallocPoolOps(void) {
    if constexpr (kBuilt) {
        return jemalloc_pool_ops();
    }
    check_built();
    return nullptr;
}

umf_result_t umfJemallocPoolParamsCreate(umf_jemalloc_pool_params_handle_t* params) {
    UMF_TRY(check_built());
    return api::create_params(params);
}

umf_result_t umfJemallocPoolParamsDestroy(umf_jemalloc_pool_params_handle_t params) {
    UMF_TRY(check_built());
    return api::destroy_params(params);
}

umf_result_t umfJemallocPoolParamsSetNumArenas(umf_jemalloc_pool_params_handle_t params,
                                               size_t arenas) {
    UMF_TRY(check_built());
    return api::set_param(params, &JemallocParams::arena_count, arenas);
}

umf_result_t umfJemallocPoolParamsSetName(umf_jemalloc_pool_params_handle_t params,
                                          const char* name) {
    UMF_TRY(check_built());
    return api::set_name(params, name);
}
