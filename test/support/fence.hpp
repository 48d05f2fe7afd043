// A client's fence that a test ends by hand.
#pragma once

#include <umf/ext/deferred.h>

#include <atomic>

namespace umf::test {

struct ManualFence {
    std::atomic<umfx_fence_status_t> status = UMFX_FENCE_PENDING;
    std::atomic<int> queries = 0;
    std::atomic<int> waits = 0;
    std::atomic<int> releases = 0;

    /// Waiting for it completes it.
    umfx_fence_t get() {
        return {this,
                [](void* context) {
                    auto* self = static_cast<ManualFence*>(context);
                    ++self->queries;
                    return self->status.load();
                },
                [](void* context) {
                    auto* self = static_cast<ManualFence*>(context);
                    ++self->waits;
                    return self->status = UMFX_FENCE_COMPLETE;
                },
                [](void* context) { ++static_cast<ManualFence*>(context)->releases; }};
    }

    umf_result_t guard(umf_memory_pool_handle_t pool, void* block) {
        const umfx_fence_t fence = get();
        return umfxPoolFreeWhen(pool, block, &fence);
    }
};

} // namespace umf::test
