#include "core/params.hpp"
#include "core/pool.hpp"

#include <umf/ext/deferred.h>

using namespace umf;

namespace {

class ClientFence final : public Fence {
public:
    explicit ClientFence(const umfx_fence_t& fence) : fence_(fence) {}

    ~ClientFence() override {
        if (fence_.release != nullptr) {
            fence_.release(fence_.context);
        }
    }

    FenceStatus query() override { return status_of(fence_.query(fence_.context)); }
    FenceStatus wait() override {
        return fence_.wait != nullptr ? status_of(fence_.wait(fence_.context)) : query();
    }

    void leave_to_client() { fence_.release = nullptr; }

private:
    static FenceStatus status_of(const umfx_fence_status_t& answer) {
        const unsigned number = number_of(answer);
        if (number == UMFX_FENCE_FAILED) {
            return FenceStatus::Failed;
        }
        return number == UMFX_FENCE_COMPLETE ? FenceStatus::Complete : FenceStatus::Pending;
    }

    umfx_fence_t fence_;
};

} // namespace

umf_result_t umfxPoolFreeWhen(umf_memory_pool_handle_t pool, void* ptr, const umfx_fence_t* fence) {
    if (pool == nullptr || fence == nullptr || fence->query == nullptr) {
        return fail_null();
    }
    Owned<Fence> work;
    UMF_TRY(make<ClientFence>(*fence).store(&work));
    const umf_result_t result = Pool::from(pool)->free_when(ptr, work);
    if (result != kOk) {
        static_cast<ClientFence&>(*work).leave_to_client();
    }
    return result;
}

umf_result_t umfxPoolCollect(umf_memory_pool_handle_t pool, size_t* pending) {
    if (pool == nullptr) {
        return fail_null();
    }
    const umf_result_t result = Pool::from(pool)->collect();
    if (pending != nullptr) {
        *pending = Pool::from(pool)->pending_frees();
    }
    return result;
}
