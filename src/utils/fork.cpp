#include "utils/fork.hpp"

#include "utils/hash.hpp"
#include "utils/mutex.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/range.hpp"
#include "utils/thread_state.hpp"

namespace umf {
namespace fork_gate {

constinit Lane lanes[kLanes];
alignas(kCacheLine) constinit std::atomic<bool> closed{false};
constinit std::atomic<uint32_t> epoch{0};

namespace {

// Own lanes make a fork pay for a barrier, so threads that seldom pass do without.
constexpr uint16_t kEntriesBeforeOwnLane = 1024;

// Far longer than any processor keeps a store to itself.
constexpr unsigned kStoreDrainMicroseconds = 20000;

constexpr uint64_t kFirstPatienceMs = 50;
// Several times the longest pause of a Backoff.
constexpr unsigned kReopeningMicroseconds = 5000;

Lane& lane_of(const Pass& own) {
    const uint64_t shared = ((address_of(&own) >> 12) * kGoldenRatio) >> (64 - kSharedLaneBits);
    return lanes[own.own_lane != 0 ? own.own_lane : shared];
}

// Outside the gate. The lane goes back with the thread's state, so there must be one.
UMF_COLD void claim_own_lane(Pass& own) {
    const os::KeepLastError kept;
    if (this_thread() == nullptr || !os::process_barrier_available()) {
        return;
    }
    for (uint16_t index = kSharedLanes; index < kLanes && own.own_lane == 0; ++index) {
        if (!lanes[index].owned.load() && !lanes[index].owned.exchange(true)) {
            own.own_lane = index;
        }
    }
}

void mark(const Pass& own) {
    if (own.own_lane != 0) {
        lane_of(own).threads.store(1);
    } else {
        lane_of(own).threads.fetch_add(1);
    }
}

// For the thread that has closed the gate. False if others are still behind it at the deadline.
bool wait_until_alone(const Pass& own, uint64_t patience_ms) {
    const Lane* own_lane = &lane_of(own);
    const auto is_anothers = [&](const Lane& lane) { return &lane != own_lane && lane.owned; };
    // A filter installed since the lanes were claimed may refuse the barrier.
    if (std::any_of(std::begin(lanes), std::end(lanes), is_anothers) && !os::process_barrier()) {
        os::sleep_microseconds(kStoreDrainMicroseconds);
    }
    const uint64_t deadline = os::monotonic_milliseconds() + patience_ms;
    Backoff backoff;
    for (const Lane& lane : lanes) {
        while (lane.threads.load() != (&lane == own_lane && own.depth != 0 ? 1U : 0U)) {
            if (os::monotonic_milliseconds() > deadline) {
                return false;
            }
            backoff.pause();
        }
    }
    return true;
}

// A thread behind the gate may be waiting for a client's lock, whose holder is waiting at the gate.
// So the gate opens again for a while whenever it does not clear in time.
void close() {
    const os::KeepLastError kept;
    Pass& own = per_thread(pass);
    for (uint64_t patience_ms = kFirstPatienceMs;; patience_ms += patience_ms / 2) {
        for (Backoff backoff; closed.exchange(true);) {
            backoff.pause();
        }
        if (wait_until_alone(own, patience_ms)) {
            break;
        }
        closed.store(false);
        os::sleep_microseconds(kReopeningMicroseconds);
    }
    if (own.depth++ == 0) {
        mark(own);
    }
}

void open() {
    closed.store(false);
    leave_fork_gate();
}

// Even a thread that was only knocking at the gate is counted in a child's snapshot.
void forget_other_threads() {
    Lane& own = lane_of(per_thread(pass));
    for (Lane& lane : lanes) {
        if (&lane != &own && (lane.threads.load() != 0 || lane.owned.load())) {
            lane.threads.store(0);
            lane.owned.store(false);
        }
    }
    own.threads.store(1);
}

} // namespace

void enter_slowly() {
    Pass& own = per_thread(pass);
    if (own.own_lane == 0 && ++own.shared_entries % kEntriesBeforeOwnLane == 0) [[unlikely]] {
        --own.depth;
        claim_own_lane(own);
        ++own.depth;
    }
    mark(own);
    for (Backoff backoff; closed.load(); mark(own)) {
        lane_of(own).threads.fetch_sub(1);
        while (closed.load()) {
            backoff.pause();
        }
    }
}

void leave_shared_lane() {
    lane_of(per_thread(pass)).threads.fetch_sub(1, std::memory_order_release);
}

void give_up_own_lane() {
    if (const uint16_t index = std::exchange(per_thread(pass).own_lane, 0); index != 0) {
        lanes[index].owned.store(false);
    }
}

} // namespace fork_gate

namespace {

constinit std::atomic<bool> watching{false};
constinit Mutex handlers_mutex;
constinit List<ForkHandler, &ForkHandler::link> handlers;

void run_handlers(void (*ForkHandler::*stage)()) {
    for (ForkHandler& handler : handlers) {
        if (handler.*stage != nullptr) {
            (handler.*stage)();
        }
    }
}

void before_fork() {
    fork_gate::close();
    run_handlers(&ForkHandler::before);
}

void after_fork_in_parent() {
    run_handlers(&ForkHandler::in_parent);
    fork_gate::open();
}

void after_fork_in_child() {
    fork_gate::forget_other_threads();
    fork_gate::epoch.fetch_add(1);
    run_handlers(&ForkHandler::in_child);
    fork_gate::open();
}

} // namespace

void on_fork(ForkHandler& handler) {
    if (handler.registered.load(std::memory_order_acquire)) {
        return;
    }
    const Lock lock(handlers_mutex);
    if (!handler.registered.exchange(true)) {
        handlers.push_back(handler);
    }
}

void watch_for_forks() {
    if (!watching.exchange(true)) {
        report_cleanup(
            os::call_around_fork(before_fork, after_fork_in_parent, after_fork_in_child));
    }
}

} // namespace umf
