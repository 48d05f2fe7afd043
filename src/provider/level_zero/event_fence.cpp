#include "provider/event_fence.hpp"
#include "provider/level_zero/loader.hpp"

#include <umf/ext/level_zero.h>

namespace umf::level_zero {
namespace {

// Work on a device that is lost, or under a driver that has shut down, will never go on.
FenceStatus status_for(ze_result_t result) {
    switch (result) {
    case ZE_RESULT_SUCCESS:
        return FenceStatus::Complete;
    case ZE_RESULT_ERROR_DEVICE_LOST:
    case ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET:
    case ZE_RESULT_ERROR_UNINITIALIZED:
        check(result, "finish the work behind an event");
        return FenceStatus::Failed;
    default:
        return FenceStatus::Pending;
    }
}

struct ClientEvent {
    FenceStatus query() const { return status_for(ze->zeEventQueryStatus(handle)); }
    FenceStatus wait() const { return status_for(ze->zeEventHostSynchronize(handle, UINT64_MAX)); }

    umf_result_t check() const {
        const ze_result_t answer = ze->zeEventQueryStatus(handle);
        return answer == ZE_RESULT_NOT_READY || status_for(answer) != FenceStatus::Pending
                   ? kOk
                   : level_zero::check(answer, "query an event");
    }

    const Loader* ze;
    ze_event_handle_t handle;
};

} // namespace
} // namespace umf::level_zero

using namespace umf;
using namespace umf::level_zero;

UMF_PUBLIC umf_result_t umfxLevelZeroFreeAfterEvent(umf_memory_pool_handle_t pool, void* ptr,
                                                    ze_event_handle_t event, void (*done)(void*),
                                                    void* data) {
    if (pool == nullptr || event == nullptr) {
        return fail_null();
    }
    auto loader = Loader::get();
    UMF_TRY(loader);
    const Loader& ze = **loader;
    if (ze.zeEventQueryStatus == nullptr || ze.zeEventHostSynchronize == nullptr) {
        return fail(kMissingDependency, "the Level Zero loader lacks the event functions");
    }
    return free_behind(ClientEvent{&ze, event}, *Pool::from(pool), ptr, done, data);
}
