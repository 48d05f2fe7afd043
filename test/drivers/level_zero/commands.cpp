// Events and immediate command lists. A list runs in order, and stalls at a command whose events
// are unsignalled. Whichever call clears the way runs the work, so there is no thread.
#include "core/memory.hpp"
#include "driver.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <set>
#include <vector>

using ze_driver::reject;

namespace {

// Commands share it with their event, which may be reused or destroyed before they run.
using Signal = std::shared_ptr<bool>;

struct Command {
    std::vector<Signal> waits;
    std::function<void()> work;
    Signal done;
};

} // namespace

struct _ze_event_pool_handle_t : ze_driver::Handle {
    bool counter_based = false;
    test_driver::Counted counted{"event pool"};
};

struct _ze_event_handle_t : ze_driver::Handle {
    // Such an event stands for the latest command that was given it, and needs no reset.
    bool counter_based = false;
    Signal signal = std::make_shared<bool>(false);
    test_driver::Counted counted{"event"};
};

struct _ze_command_list_handle_t : ze_driver::Handle {
    bool synchronous = false;
    std::deque<Command> pending;
    test_driver::Counted counted{"command list"};
};

namespace {

constexpr auto kCounterBasedPool = static_cast<ze_structure_type_t>(0x00020014);

struct Engine {
    std::set<ze_command_list_handle_t> lists;
    std::set<ze_event_handle_t> events;
    std::condition_variable progress;
};

Engine& engine() {
    static auto* const instance = new Engine;
    return *instance;
}

bool run_next(_ze_command_list_handle_t& list) {
    if (list.pending.empty()) {
        return false;
    }
    const Command& command = list.pending.front();
    if (!std::all_of(command.waits.begin(), command.waits.end(), [](auto& set) { return *set; })) {
        return false;
    }
    if (command.work) {
        command.work();
    }
    if (command.done) {
        *command.done = true;
    }
    list.pending.pop_front();
    return true;
}

void run_what_is_ready() {
    const auto& lists = engine().lists;
    while (std::any_of(lists.begin(), lists.end(), [](auto* list) { return run_next(*list); })) {
    }
    engine().progress.notify_all();
}

ze_result_t wait_until(std::unique_lock<std::mutex>& lock, uint64_t nanoseconds,
                       const std::function<bool()>& ready) {
    constexpr uint64_t kDay = 86'400'000'000'000;
    const std::chrono::nanoseconds limit(std::min(nanoseconds, kDay));
    return engine().progress.wait_for(lock, limit, ready) ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

ze_result_t append(std::unique_lock<std::mutex>& lock, ze_command_list_handle_t list,
                   ze_event_handle_t done, uint32_t wait_count, const ze_event_handle_t* waits,
                   std::function<void()> work = {}) {
    Command command{{}, std::move(work), {}};
    for (uint32_t index = 0; index < wait_count; ++index) {
        command.waits.push_back(waits[index]->signal);
    }
    if (done != nullptr) {
        if (done->counter_based) {
            done->signal = std::make_shared<bool>(false);
        }
        command.done = done->signal;
    }
    list->pending.push_back(std::move(command));
    run_what_is_ready();
    return wait_until(lock, UINT64_MAX,
                      [list] { return !list->synchronous || list->pending.empty(); });
}

ze_event_handle_t create_event(bool counter_based) {
    auto* event = new _ze_event_handle_t;
    event->counter_based = counter_based;
    *event->signal = counter_based;
    engine().events.insert(event);
    return event;
}

ze_result_t wait_for_event(std::unique_lock<std::mutex>& lock, ze_event_handle_t event,
                           uint64_t nanoseconds) {
    if (!engine().events.contains(event)) {
        return reject("a use of a destroyed event");
    }
    return wait_until(lock, nanoseconds, [signal = event->signal] { return *signal; });
}

} // namespace

ze_result_t zeEventPoolCreate(ze_context_handle_t, const ze_event_pool_desc_t* description,
                              uint32_t, ze_device_handle_t*, ze_event_pool_handle_t* pool) {
    ZE_ENTER();
    *pool = new _ze_event_pool_handle_t;
    (*pool)->counter_based =
        ze_driver::chained<ze_base_desc_t>(description->pNext, kCounterBasedPool) != nullptr;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t pool) {
    ZE_ENTER();
    delete pool;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCreate(ze_event_pool_handle_t pool, const ze_event_desc_t*,
                          ze_event_handle_t* event) {
    ZE_ENTER();
    *event = create_event(pool->counter_based);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zexCounterBasedEventCreate2(ze_context_handle_t, ze_device_handle_t, const void*,
                                        ze_event_handle_t* event) {
    ZE_ENTER();
    *event = create_event(true);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventDestroy(ze_event_handle_t event) {
    ZE_ENTER();
    if (engine().events.erase(event) == 0) {
        return reject("a second destroy of an event");
    }
    delete event;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostSignal(ze_event_handle_t event) {
    ZE_ENTER();
    *event->signal = true;
    run_what_is_ready();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostReset(ze_event_handle_t event) {
    ZE_ENTER();
    event->signal = std::make_shared<bool>(false);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventQueryStatus(ze_event_handle_t event) {
    ZE_ENTER();
    return wait_for_event(lock, event, 0);
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t event, uint64_t nanoseconds) {
    ZE_ENTER();
    return wait_for_event(lock, event, nanoseconds);
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t, ze_device_handle_t,
                                         const ze_command_queue_desc_t* description,
                                         ze_command_list_handle_t* list) {
    ZE_ENTER();
    *list = new _ze_command_list_handle_t;
    (*list)->synchronous = description->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    engine().lists.insert(*list);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t list) {
    ZE_ENTER();
    if (!engine().lists.contains(list) || !list->pending.empty()) {
        return reject("a destroy of a command list that is gone or still has work");
    }
    engine().lists.erase(list);
    delete list;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t list, uint64_t nanoseconds) {
    ZE_ENTER();
    return wait_until(lock, nanoseconds, [list] { return list->pending.empty(); });
}

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t list, ze_event_handle_t done,
                                       uint32_t wait_count, ze_event_handle_t* waits) {
    ZE_ENTER();
    return append(lock, list, done, wait_count, waits);
}

ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t list, ze_event_handle_t done) {
    ZE_ENTER();
    return append(lock, list, done, 0, nullptr);
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t wait_count,
                                            ze_event_handle_t* waits) {
    ZE_ENTER();
    return append(lock, list, nullptr, wait_count, waits);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void* to, const void* from,
                                          size_t size, ze_event_handle_t done, uint32_t wait_count,
                                          ze_event_handle_t* waits) {
    ZE_ENTER();
    if (!ze_driver::stays_in_bounds(to, size) || !ze_driver::stays_in_bounds(from, size)) {
        return reject("a copy beyond the end of an allocation");
    }
    return append(lock, list, done, wait_count, waits, [=] { test_driver::copy(to, from, size); });
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t list, void* to,
                                          const void* pattern, size_t pattern_size, size_t size,
                                          ze_event_handle_t done, uint32_t wait_count,
                                          ze_event_handle_t* waits) {
    ZE_ENTER();
    if (pattern_size == 0 || !ze_driver::stays_in_bounds(to, size)) {
        return reject("a fill without a pattern, or beyond the end of an allocation");
    }
    std::vector<std::byte> bytes(size);
    for (size_t index = 0; index < size; ++index) {
        bytes[index] = static_cast<const std::byte*>(pattern)[index % pattern_size];
    }
    return append(lock, list, done, wait_count, waits, [to, bytes = std::move(bytes)] {
        test_driver::copy(to, bytes.data(), bytes.size());
    });
}
