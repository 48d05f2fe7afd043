#include "api/params.hpp"
#include "pool/adoption_pool.hpp"

#include <umf/ext/adopt.h>

using namespace umf;

const umf_memory_pool_ops_t* umfxAdoptionPoolOps(void) {
    return &kAdoptionPoolOps;
}

umf_result_t umfxPoolAdopt(umf_memory_pool_handle_t pool, void* ptr, size_t size,
                           umfx_ownership_t ownership) {
    if (pool == nullptr) {
        return fail_null();
    }
    const unsigned kind = api::number_of(ownership);
    if (kind != UMFX_OWNERSHIP_BORROWED && kind != UMFX_OWNERSHIP_TRANSFERRED) {
        return fail(kInvalidArgument, "the ownership must be BORROWED or TRANSFERRED");
    }
    return adopt(*Pool::from(pool), {address_of(ptr), size}, kind == UMFX_OWNERSHIP_TRANSFERRED);
}
