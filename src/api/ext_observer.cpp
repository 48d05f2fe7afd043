#include "core/pool.hpp"

#include <umf/ext/observer.h>

using namespace umf;

umf_result_t umfxPoolAddObserver(umf_memory_pool_handle_t pool,
                                 const umfx_pool_observer_t* observer) {
    if (!pool || !observer || !observer->gained || !observer->losing) {
        return fail_null();
    }
    if (Pool::from(pool)->has_parts()) {
        return fail(kNotSupported, "a tiered pool has no memory of its own; observe its tiers");
    }
    return Pool::from(pool)->uses_regions()
               ? Pool::from(pool)->regions().add_observer(*observer)
               : fail(kNotSupported, "the library can't see the memory of a custom pool that has "
                                     "no tracking");
}

umf_result_t umfxPoolRemoveObserver(umf_memory_pool_handle_t pool,
                                    const umfx_pool_observer_t* observer) {
    return pool && observer ? Pool::from(pool)->regions().remove_observer(*observer) : fail_null();
}
