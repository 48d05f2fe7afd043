// Fork safety. A fork closes a gate and waits for every other thread to come out from behind it,
// so locks need no registry and no order of their own for the purpose.
//
// Threads behind the gate are counted in lanes. A thread that passes often gets a lane to itself,
// and then needs no atomic read-modify-write: it marks the lane and reads the gate, while a fork
// closes the gate, makes every thread pass a memory barrier, and reads the lanes.
#pragma once

#include "utils/compiler.hpp"
#include "utils/immortal.hpp"
#include "utils/list.hpp"
#include "utils/thread_words.hpp"

#include <atomic>
#include <cstdint>

namespace umf {

namespace fork_gate {

struct alignas(kCacheLine) Lane {
    std::atomic<uint32_t> threads{0};
    std::atomic<bool> owned{false};
};

inline constexpr unsigned kSharedLaneBits = 6;
inline constexpr unsigned kSharedLanes = 1U << kSharedLaneBits;
inline constexpr unsigned kLanes = kSharedLanes + 256;

extern UMF_HIDDEN constinit Lane lanes[kLanes];
extern UMF_HIDDEN constinit std::atomic<bool> closed;
extern UMF_HIDDEN constinit std::atomic<uint32_t> epoch;
inline constexpr Pass ThreadWords::*pass = &ThreadWords::pass;

void enter_slowly();
void leave_shared_lane();

// For the end of a thread's state, outside the gate.
void give_up_own_lane();

} // namespace fork_gate

// These nest.
UMF_INLINE void enter_fork_gate() {
    fork_gate::Pass& pass = per_thread(fork_gate::pass);
    if (pass.depth++ != 0) {
        return;
    }
    if (pass.own_lane != 0) [[likely]] {
        fork_gate::lanes[pass.own_lane].threads.store(1, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (!fork_gate::closed.load(std::memory_order_acquire)) [[likely]] {
            return;
        }
    }
    fork_gate::enter_slowly();
}

UMF_INLINE void leave_fork_gate() {
    fork_gate::Pass& pass = per_thread(fork_gate::pass);
    if (--pass.depth != 0) {
        return;
    }
    if (pass.own_lane != 0) [[likely]] {
        fork_gate::lanes[pass.own_lane].threads.store(0, std::memory_order_release);
    } else {
        fork_gate::leave_shared_lane();
    }
}

// True while the calling thread holds a Mutex or a NoFork, or is itself forking.
inline bool inside_fork_gate() {
    return per_thread(fork_gate::pass).depth != 0;
}

// Keeps other threads from forking for its lifetime, which must be short.
class [[nodiscard]] NoFork : Pinned {
public:
    NoFork() { enter_fork_gate(); }
    ~NoFork() { leave_fork_gate(); }
};

// Remembers the process that made it, so that a forked child can tell what it has inherited.
// Assign a new one to claim something for the present process.
class ProcessStamp {
public:
    ProcessStamp() = default;
    bool inherited() const { return epoch_ != present_epoch(); }

    // One that counts as inherited in every process.
    static constexpr ProcessStamp none() { return ProcessStamp(UINT32_MAX); }

private:
    constexpr explicit ProcessStamp(uint32_t epoch) : epoch_(epoch) {}
    static uint32_t present_epoch() { return fork_gate::epoch.load(std::memory_order_relaxed); }

    // The number of forks between the first process and that one.
    uint32_t epoch_ = present_epoch();
};

// The callbacks are optional, and run while the forking thread is the only one behind the gate.
// `in_child` callbacks run in the order of their registration.
struct ForkHandler {
    void (*before)() = nullptr;
    void (*in_parent)() = nullptr;
    void (*in_child)() = nullptr;
    std::atomic<bool> registered{false};
    Link<ForkHandler> link = {};
};

// For a handler with static storage; does nothing the second time.
void on_fork(ForkHandler& handler);

// Asks the system to tell us of forks; does nothing the second time.
void watch_for_forks();

} // namespace umf
