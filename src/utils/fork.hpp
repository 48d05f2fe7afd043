// Fork safety. A fork closes a gate and waits for every other thread to come out from behind it,
// so locks need no registry and no order of their own for the purpose.
#pragma once

#include "utils/compiler.hpp"
#include "utils/immortal.hpp"

#include <atomic>
#include <cstdint>

namespace umf {

// These nest.
void enter_fork_gate();
void leave_fork_gate();

// True while the calling thread holds a Mutex or a NoFork, or is itself forking.
bool inside_fork_gate();

// Keeps other threads from forking for its lifetime, which must be short.
class [[nodiscard]] NoFork : Pinned {
public:
    NoFork() { enter_fork_gate(); }
    ~NoFork() { leave_fork_gate(); }
};

// The number of forks between the first process and this one. What was made under another epoch
// is inherited.
uint32_t fork_epoch();

// The callbacks are optional, and run while the forking thread is the only one behind the gate.
// `in_child` callbacks run in the order of their registration.
struct ForkHandler {
    void (*before)() = nullptr;
    void (*in_parent)() = nullptr;
    void (*in_child)() = nullptr;
    std::atomic<bool> registered{false};
    ForkHandler* next = nullptr;
};

// For a handler with static storage; does nothing the second time.
void on_fork(ForkHandler& handler);

// Asks the system to tell us of forks; does nothing the second time.
void watch_for_forks();

} // namespace umf
