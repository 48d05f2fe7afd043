// Freeing a block after a GPU event that stays the client's.
#pragma once

#include "core/pool.hpp"
#include "utils/fork.hpp"

namespace umf {

// `Event` has the `query` and `wait` of a Fence.
template <class Event>
struct EventFence final : Fence {
    EventFence(Event watched, void (*callback)(void*), void* argument)
        : event(watched), done(callback), data(argument) {}
    ~EventFence() override {
        if (done != nullptr) {
            done(data);
        }
    }

    // None of a parent's work touches a forked child's memory, and its events are not the child's.
    FenceStatus query() override {
        return made.inherited() ? FenceStatus::Complete : event.query();
    }
    FenceStatus wait() override { return made.inherited() ? FenceStatus::Complete : event.wait(); }

    Event event;
    void (*done)(void*);
    void* data;
    ProcessStamp made;
};

// After a success, `done(data)` runs when the event is no longer needed; `done` may be NULL.
// `Event::check` refuses an event that the driver won't answer for, which would keep its block, and
// the pool's destruction, waiting for ever.
template <class Event>
umf_result_t free_behind(Event event, Pool& pool, void* pointer, void (*done)(void*), void* data) {
    UMF_TRY(event.check());
    Owned<Fence> fence;
    UMF_TRY(make<EventFence<Event>>(event, done, data).store(&fence));
    const umf_result_t result = pool.free_when(pointer, fence);
    if (result != kOk) {
        static_cast<EventFence<Event>&>(*fence).done = nullptr;
    }
    return result;
}

} // namespace umf
