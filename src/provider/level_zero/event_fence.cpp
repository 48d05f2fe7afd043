#include "provider/level_zero/event_fence.hpp"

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

struct EventFence final : Fence {
    EventFence(const Loader& loader, ze_event_handle_t handle) : ze(loader), event(handle) {}
    ~EventFence() override {
        if (done != nullptr) {
            done(data);
        }
    }

    FenceStatus query() override { return status_for(ze.event_query_status(event)); }
    FenceStatus wait() override { return status_for(ze.event_host_synchronize(event, UINT64_MAX)); }

    const Loader& ze;
    ze_event_handle_t event;
    void (*done)(void*) = nullptr;
    void* data = nullptr;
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
    // An event that can never be queried would keep its block, and its pool, waiting for ever.
    const ze_result_t answer = ze.event_query_status(event);
    if (answer != ZE_RESULT_NOT_READY && status_for(answer) == FenceStatus::Pending) {
        return check(answer, "query an event");
    }
    auto made = make<EventFence>(ze, event);
    UMF_TRY(made);
    EventFence& fence = **made;
    fence.done = done;
    fence.data = data;
    Owned<Fence> work = std::move(*made);
    const umf_result_t result = pool.free_when(pointer, work);
    if (result != kOk) {
        fence.done = nullptr;
    }
    return result;
}

} // namespace umf::level_zero
