// A Level Zero driver in software: two GPUs that allocate, share, copy and signal, but run no
// kernels. Its functions bear the API's names, so it also serves where there is no loader.
#pragma once

#include "core/object_ledger.hpp"
#include "inspect.h"
#include "provider/level_zero/api.hpp"

#include <algorithm>
#include <array>
#include <mutex>

// Starts an entry point: counts the call, fails it on demand, and takes the driver's one lock.
#define ZE_ENTER()                                                                                 \
    if (const int planned = test_driver::enter(__func__); planned != 0) {                          \
        return static_cast<ze_result_t>(planned);                                                  \
    }                                                                                              \
    const ze_driver::Interruption interruption{__func__};                                          \
    std::unique_lock lock(ze_driver::mutex())

namespace ze_driver {

std::mutex& mutex();

// Runs what testZeAfterNext asked for, once an entry point has given up the lock.
struct Interruption {
    ~Interruption();
    const char* entry_point;
};

// Newer loaders look for dispatch tables at the start of every handle. Zeros say there are none.
struct Handle {
    std::array<void*, 8> dispatch_tables{};
};

// Reports a call that the specification forbids.
inline ze_result_t reject(const char* what) {
    test_driver::misuse(what);
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

// The structure of one type in a pNext chain, or null.
template <typename Extension>
Extension* chained(const void* next, ze_structure_type_t type) {
    const auto* link = static_cast<const ze_base_desc_t*>(next);
    while (link != nullptr && link->stype != type) {
        link = static_cast<const ze_base_desc_t*>(link->pNext);
    }
    return static_cast<Extension*>(const_cast<void*>(static_cast<const void*>(link)));
}

// Zeroes an output structure but for its type and chain.
template <typename Properties>
Properties& cleared(Properties& properties) {
    Properties blank{};
    blank.stype = properties.stype;
    blank.pNext = properties.pNext;
    return properties = blank;
}

// The API's two-call enumeration: stores the count and, given room, describes the items.
template <typename Item, typename Describe>
ze_result_t enumerate(uint32_t total, uint32_t* count, Item* items, Describe describe) {
    const bool has_room = items != nullptr && *count != 0;
    *count = has_room ? std::min(*count, total) : total;
    for (uint32_t index = 0; has_room && index < *count; ++index) {
        describe(items[index], index);
    }
    return ZE_RESULT_SUCCESS;
}

// Frees what a context still owns, as a real driver does. Returns whether there was anything.
bool free_allocations_of(ze_context_handle_t context);

// Whether a range lies inside one allocation, or starts in none and so is plain host memory.
bool stays_in_bounds(const void* address, size_t size);

} // namespace ze_driver

struct _ze_driver_handle_t : ze_driver::Handle {};

struct _ze_device_handle_t : ze_driver::Handle {
    int index = 0;
};

struct _ze_context_handle_t : ze_driver::Handle {
    test_driver::Counted counted{"context"};
};

extern "C" {
// From API 1.6.
ZE_APIEXPORT ze_result_t ZE_APICALL
zeCommandListHostSynchronize(ze_command_list_handle_t hCommandList, uint64_t timeout);

// Intel's extension: an event that needs no pool and no reset.
ze_result_t zexCounterBasedEventCreate2(ze_context_handle_t context, ze_device_handle_t device,
                                        const void* description, ze_event_handle_t* event);
}
