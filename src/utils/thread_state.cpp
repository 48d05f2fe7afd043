#include "utils/thread_state.hpp"

#include "utils/mutex.hpp"
#include "utils/os/system.hpp"

namespace umf {

constinit ThreadState os::unstarted_thread;

namespace {

// A thread that points here gets no new state: nothing would be left to destroy it.
constinit ThreadState stateless_thread;

void on_thread_exit(ThreadState* state) {
    // Other libraries' exit callbacks may still call us, so let them go first where we can.
    if (!std::exchange(state->exit_postponed, true) && os::postpone_thread_exit(state)) {
        return;
    }
    per_thread(&ThreadWords::state) = &stateless_thread;
    if (state->release_caches != nullptr) {
        state->release_caches(*state);
    }
    metadata::release(state->spare_handle.pointer(), state->spare_handle.size);
    delete state;
    fork_gate::give_up_own_lane();
}

UMF_COLD ThreadState* start_thread_state() {
    const os::KeepLastError kept;
    // Reporting a failure here, or a malloc by the system, comes straight back to this_thread().
    per_thread(&ThreadWords::state) = &stateless_thread;
    Owned<ThreadState> state(new ThreadState);
    if (state && os::call_at_thread_exit(on_thread_exit, state.get()) != kOk) {
        state.reset();
    }
    per_thread(&ThreadWords::state) = state ? state.get() : &os::unstarted_thread;
    return state.release();
}

} // namespace

void LastError::set(NativeError error) {
    static constinit Mutex mutex;
    static constinit uint32_t places_drawn = 0;
    if (place_.load() == 0) {
        const Lock lock(mutex);
        place_ = place_ != 0 ? place_.load() : 1 + places_drawn++ % kMostKinds;
    }
    if (ThreadState* thread = this_thread()) {
        thread->last_errors[place_.load()] = error;
    }
}

NativeError LastError::get() const {
    return peek_thread().last_errors[place_.load()];
}

bool has_state(const ThreadState& thread) {
    return &thread != &os::unstarted_thread && &thread != &stateless_thread;
}

ThreadState* this_thread() {
    ThreadState* state = &peek_thread();
    if (state == &os::unstarted_thread) [[unlikely]] {
        return start_thread_state();
    }
    return state == &stateless_thread ? nullptr : state;
}

} // namespace umf
