#include "utils/fork.hpp"

#include "utils/mutex.hpp"
#include "utils/os/thread.hpp"
#include "utils/range.hpp"

namespace umf {
namespace {

// Threads behind the gate are counted in lanes, so that they seldom share a cache line.
struct alignas(kCacheLine) Lane {
    std::atomic<uint32_t> threads{0};
};

constexpr unsigned kLaneBits = 6;
constinit Lane lanes[1U << kLaneBits];
alignas(kCacheLine) constinit std::atomic<bool> gate_closed{false};
constinit std::atomic<uint32_t> epoch{0};
constinit std::atomic<bool> watching{false};
constinit Mutex handlers_mutex;
constinit ForkHandler* handlers = nullptr;
constinit UMF_FAST_TLS uint32_t gate_depth = 0;

uint32_t& depth() {
    return per_thread(gate_depth);
}

Lane& own_lane() {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return lanes[((address_of(&depth()) >> 12) * kGoldenRatio) >> (64 - kLaneBits)];
}

UMF_COLD void wait_for_open_gate(Lane& lane) {
    Backoff backoff;
    do {
        lane.threads.fetch_sub(1);
        while (gate_closed.load()) {
            backoff.pause();
        }
        lane.threads.fetch_add(1);
    } while (gate_closed.load());
}

void run_handlers(void (*ForkHandler::*stage)()) {
    for (ForkHandler* handler = handlers; handler != nullptr; handler = handler->next) {
        if (handler->*stage != nullptr) {
            (handler->*stage)();
        }
    }
}

void before_fork() {
    Backoff backoff;
    while (gate_closed.exchange(true)) {
        backoff.pause();
    }
    if (depth()++ == 0) {
        own_lane().threads.fetch_add(1);
    }
    for (Lane& lane : lanes) {
        while (lane.threads.load() != (&lane == &own_lane() ? 1U : 0U)) {
            backoff.pause();
        }
    }
    run_handlers(&ForkHandler::before);
}

void after_fork_in_parent() {
    run_handlers(&ForkHandler::in_parent);
    gate_closed.store(false);
    leave_fork_gate();
}

void after_fork_in_child() {
    // A thread that was only knocking at the gate is counted in the snapshot, and is gone.
    for (Lane& lane : lanes) {
        lane.threads.store(&lane == &own_lane() ? 1 : 0);
    }
    epoch.fetch_add(1);
    run_handlers(&ForkHandler::in_child);
    gate_closed.store(false);
    leave_fork_gate();
}

} // namespace

void enter_fork_gate() {
    if (depth()++ == 0) {
        Lane& lane = own_lane();
        lane.threads.fetch_add(1);
        if (gate_closed.load()) [[unlikely]] {
            wait_for_open_gate(lane);
        }
    }
}

void leave_fork_gate() {
    if (--depth() == 0) {
        own_lane().threads.fetch_sub(1, std::memory_order_release);
    }
}

bool inside_fork_gate() {
    return depth() != 0;
}

uint32_t fork_epoch() {
    return epoch.load(std::memory_order_relaxed);
}

void on_fork(ForkHandler& handler) {
    if (handler.registered.load(std::memory_order_acquire)) {
        return;
    }
    const Lock lock(handlers_mutex);
    if (!handler.registered.exchange(true)) {
        ForkHandler** tail = &handlers;
        while (*tail != nullptr) {
            tail = &(*tail)->next;
        }
        *tail = &handler;
    }
}

void watch_for_forks() {
    if (!watching.exchange(true)) {
        report_cleanup(
            os::call_around_fork(before_fork, after_fork_in_parent, after_fork_in_child));
    }
}

} // namespace umf
