// The Level Zero loader's entry points, and their results as ours.
#pragma once

#include "provider/gpu_driver.hpp"
#include "provider/gpu_provider.hpp"
#include "provider/level_zero/api.hpp"

namespace umf::level_zero {

using Place = GpuPlace<ze_context_handle_t, ze_device_handle_t>;

// Each member is the function of that name, less the `ze`.
struct Loader {
    static Result<const Loader*> get();
    static const char* library_name();
    void bind(EntryPoints& entry_points);

    decltype(&zeDeviceGetProperties) device_get_properties;
    decltype(&zeMemAllocHost) mem_alloc_host;
    decltype(&zeMemAllocDevice) mem_alloc_device;
    decltype(&zeMemAllocShared) mem_alloc_shared;
    decltype(&zeMemFree) mem_free;
    decltype(&zeMemGetAllocProperties) mem_get_alloc_properties;
    decltype(&zeMemGetIpcHandle) mem_get_ipc_handle;
    decltype(&zeMemOpenIpcHandle) mem_open_ipc_handle;
    decltype(&zeMemCloseIpcHandle) mem_close_ipc_handle;
    decltype(&zeContextMakeMemoryResident) context_make_memory_resident;
    decltype(&zeContextEvictMemory) context_evict_memory;

    // These may be NULL.
    decltype(&zeMemFreeExt) mem_free_ext;
    decltype(&zeMemPutIpcHandle) mem_put_ipc_handle;
    decltype(&zeMemGetAddressRange) mem_get_address_range;
    decltype(&zeDriverGet) driver_get;
    decltype(&zeDriverGetExtensionProperties) driver_get_extension_properties;
    decltype(&zeDeviceGet) device_get;
    decltype(&zeDeviceGetCacheProperties) device_get_cache_properties;
    decltype(&zeDeviceGetExternalMemoryProperties) device_get_external_memory_properties;
    decltype(&zeCommandListCreateImmediate) command_list_create_immediate;
    decltype(&zeCommandListDestroy) command_list_destroy;
    decltype(&zeCommandListAppendMemoryFill) command_list_append_memory_fill;
    decltype(&zeCommandListAppendMemoryCopy) command_list_append_memory_copy;
    decltype(&zeEventQueryStatus) event_query_status;
    decltype(&zeEventHostSynchronize) event_host_synchronize;
};

// Makes a failure the thread's native error and last-error text. `action` is what was attempted.
umf_result_t check(ze_result_t result, const char* action);

// The calling thread's latest failure.
int32_t last_native_result();

} // namespace umf::level_zero
