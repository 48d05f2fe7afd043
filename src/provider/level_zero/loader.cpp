#include "provider/level_zero/loader.hpp"

#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"
#include "utils/thread_state.hpp"

namespace umf::level_zero {
namespace {

constinit LastError last_error;
constinit GpuDriver<Loader> the_loader;

const char* meaning_of(ze_result_t result) {
    switch (result) {
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
        return "out of host memory";
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
        return "out of device memory; free blocks or trim the pools";
    case ZE_RESULT_ERROR_DEVICE_LOST:
        return "the device is lost; make a new context";
    case ZE_RESULT_ERROR_UNINITIALIZED:
        return "the driver is not running; call zeInit first";
    case ZE_RESULT_ERROR_UNSUPPORTED_SIZE:
        return "unsupported size";
    case ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT:
        return "unsupported alignment";
    case ZE_RESULT_ERROR_INVALID_ARGUMENT:
        return "invalid argument";
    default:
        return "see ze_result_t in ze_api.h";
    }
}

umf_result_t code_for(ze_result_t result) {
    if (result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY) {
        return kOutOfMemory;
    }
    return result == ZE_RESULT_ERROR_INVALID_ARGUMENT ? kInvalidArgument : kProviderSpecific;
}

} // namespace

Result<const Loader*> Loader::get() {
    return the_loader.get();
}

const char* Loader::library_name() {
    const char* chosen = os::environment("UMF_ZE_LOADER_LIB_NAME");
    if (chosen != nullptr && *chosen != '\0') {
        return chosen;
    }
    return os::kIsWindows ? "ze_loader.dll" : "libze_loader.so.1";
}

void Loader::bind(EntryPoints& entry_points) {
    entry_points.require("zeDeviceGetProperties", device_get_properties);
    entry_points.require("zeMemAllocHost", mem_alloc_host);
    entry_points.require("zeMemAllocDevice", mem_alloc_device);
    entry_points.require("zeMemAllocShared", mem_alloc_shared);
    entry_points.require("zeMemFree", mem_free);
    entry_points.require("zeMemGetAllocProperties", mem_get_alloc_properties);
    entry_points.require("zeMemGetIpcHandle", mem_get_ipc_handle);
    entry_points.require("zeMemOpenIpcHandle", mem_open_ipc_handle);
    entry_points.require("zeMemCloseIpcHandle", mem_close_ipc_handle);
    entry_points.require("zeContextMakeMemoryResident", context_make_memory_resident);
    entry_points.require("zeContextEvictMemory", context_evict_memory);
    entry_points.optional("zeMemFreeExt", mem_free_ext);
    entry_points.optional("zeMemPutIpcHandle", mem_put_ipc_handle);
    entry_points.optional("zeMemGetAddressRange", mem_get_address_range);
    entry_points.optional("zeDriverGet", driver_get);
    entry_points.optional("zeDriverGetExtensionProperties", driver_get_extension_properties);
    entry_points.optional("zeDeviceGet", device_get);
    entry_points.optional("zeDeviceGetCacheProperties", device_get_cache_properties);
    entry_points.optional("zeDeviceGetExternalMemoryProperties",
                          device_get_external_memory_properties);
    entry_points.optional("zeCommandListCreateImmediate", command_list_create_immediate);
    entry_points.optional("zeCommandListDestroy", command_list_destroy);
    entry_points.optional("zeCommandListAppendMemoryFill", command_list_append_memory_fill);
    entry_points.optional("zeCommandListAppendMemoryCopy", command_list_append_memory_copy);
    entry_points.optional("zeEventQueryStatus", event_query_status);
    entry_points.optional("zeEventHostSynchronize", event_host_synchronize);
}

umf_result_t check(ze_result_t result, const char* action) {
    if (result == ZE_RESULT_SUCCESS) {
        return kOk;
    }
    last_error.set({.code = static_cast<int32_t>(result)});
    return fail(code_for(result), "Level Zero failed to %s with 0x%x: %s", action,
                static_cast<unsigned>(result), meaning_of(result));
}

int32_t last_native_result() {
    return last_error.get().code;
}

} // namespace umf::level_zero
