#include "provider/level_zero/event_fence.hpp"

#include "provider/event_fence.hpp"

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
    FenceStatus query() const { return status_for(ze->event_query_status(handle)); }
    FenceStatus wait() const { return status_for(ze->event_host_synchronize(handle, UINT64_MAX)); }

    umf_result_t check() const {
        const ze_result_t answer = ze->event_query_status(handle);
        return answer == ZE_RESULT_NOT_READY || status_for(answer) != FenceStatus::Pending
                   ? kOk
                   : level_zero::check(answer, "query an event");
    }

    const Loader* ze;
    ze_event_handle_t handle;
};

} // namespace

umf_result_t free_after_event(Pool& pool, void* pointer, ze_event_handle_t event,
                              void (*done)(void*), void* data) {
    auto loader = Loader::get();
    UMF_TRY(loader);
    const Loader& ze = **loader;
    if (ze.event_query_status == nullptr || ze.event_host_synchronize == nullptr) {
        return fail(kMissingDependency, "the Level Zero loader lacks the event functions");
    }
    return free_behind(ClientEvent{&ze, event}, pool, pointer, done, data);
}

} // namespace umf::level_zero
