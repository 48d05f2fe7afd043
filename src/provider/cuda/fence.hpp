// CUDA events as fences for the deferred release.
#pragma once

#include "core/pool.hpp"
#include "provider/cuda/driver.hpp"
#include "utils/vector.hpp"

namespace umf::cuda {

// Safe while some stream is being captured, which a bare query would spoil.
FenceStatus query_event(CUevent event);
FenceStatus wait_for_event(CUevent event);

// Owns an event with no timing, made in the current context.
class Event {
public:
    static Result<Event> create();

    Event() = default;
    Event(Event&& other) noexcept : event_(std::exchange(other.event_, nullptr)) {}
    Event& operator=(Event&& other) noexcept {
        std::swap(event_, other.event_);
        return *this;
    }
    ~Event();

    CUevent get() const { return event_; }

private:
    CUevent event_ = nullptr;
};

// As free_behind.
umf_result_t free_after_event(Pool& pool, void* pointer, CUevent event, void (*done)(void*),
                              void* data);

// Ends when each of some streams has done the work that it had when it was added.
class StreamFence final : public Fence {
public:
    umf_result_t add(CUstream stream);
    // Makes a stream's later work wait for the same.
    umf_result_t hold_up(CUstream stream) const;
    FenceStatus query() override { return advance(false); }
    FenceStatus wait() override { return advance(true); }

private:
    FenceStatus advance(bool wait);

    // They stay until the end, so that one thread may hold a stream up while another polls.
    Vector<Event> events_;
    size_t passed_ = 0;
    bool failed_ = false;
};

} // namespace umf::cuda
