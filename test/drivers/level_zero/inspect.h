// What the Level Zero test driver tells about itself, beyond core/control.h.
#ifndef UMF_TEST_DRIVER_LEVEL_ZERO_INSPECT_H
#define UMF_TEST_DRIVER_LEVEL_ZERO_INSPECT_H

#include "../core/control.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TEST_ZE_DEVICES = 2,
    TEST_ZE_HOST_PAGE = 4096,
    TEST_ZE_DEVICE_PAGE = 65536,
    // Device 0 reports this cache line; device 1 reports none.
    TEST_ZE_CACHE_LINE = 256,
    // Larger allocations need the relaxed-limits descriptor.
    TEST_ZE_MAX_ALLOCATION = 256 << 20
};

// How an allocation was asked for, and what became of it.
struct TestZeAllocation {
    size_t size;
    size_t alignment;
    int device; // -1 for none
    uint32_t ordinal;
    bool relaxed_limits;
    uint32_t export_types;     // ze_external_memory_type_flags_t
    uint32_t import_type;      // likewise
    uint32_t resident_devices; // bit n for device n
};

// False if no allocation contains the address.
TEST_DRIVER_EXPORT bool testZeDescribe(const void* address, struct TestZeAllocation* allocation);

// Frees every allocation of a ze_context_handle_t.
TEST_DRIVER_EXPORT void testZeFreeAll(void* context);

// Calls `action(data)` when this thread's next call of an entry point has done its work, to play
// another thread that runs at just that moment.
TEST_DRIVER_EXPORT void testZeAfterNext(const char* name, void (*action)(void*), void* data);

// The policy flags of the latest free; 0 after a plain zeMemFree.
TEST_DRIVER_EXPORT uint32_t testZeLastFreePolicy(void);

#ifdef __cplusplus
}
#endif

#endif
