// The dispatch tables through which the loader reaches the driver.
#include "driver.hpp"

#include <level_zero/ze_ddi.h>

#include <cstring>

namespace {

// Fills a slot that API 1.6 added. Older headers don't name it, and older loaders have no room.
template <typename Function>
void set_since_1_6(ze_api_version_t version, void* table, size_t slot, Function* function) {
    if (version >= ZE_MAKE_VERSION(1, 6)) {
        std::memcpy(static_cast<void**>(table) + slot, &function, sizeof function);
    }
}

} // namespace

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t, ze_global_dditable_t* table) {
    table->pfnInit = zeInit;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t* table) {
    table->pfnGet = zeDriverGet;
    table->pfnGetApiVersion = zeDriverGetApiVersion;
    table->pfnGetProperties = zeDriverGetProperties;
    table->pfnGetExtensionProperties = zeDriverGetExtensionProperties;
    table->pfnGetExtensionFunctionAddress = zeDriverGetExtensionFunctionAddress;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t, ze_device_dditable_t* table) {
    table->pfnGet = zeDeviceGet;
    table->pfnGetSubDevices = zeDeviceGetSubDevices;
    table->pfnGetProperties = zeDeviceGetProperties;
    table->pfnGetCommandQueueGroupProperties = zeDeviceGetCommandQueueGroupProperties;
    table->pfnGetMemoryProperties = zeDeviceGetMemoryProperties;
    table->pfnGetMemoryAccessProperties = zeDeviceGetMemoryAccessProperties;
    table->pfnGetCacheProperties = zeDeviceGetCacheProperties;
    table->pfnGetExternalMemoryProperties = zeDeviceGetExternalMemoryProperties;
    table->pfnGetP2PProperties = zeDeviceGetP2PProperties;
    table->pfnCanAccessPeer = zeDeviceCanAccessPeer;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t, ze_context_dditable_t* table) {
    table->pfnCreate = zeContextCreate;
    table->pfnDestroy = zeContextDestroy;
    table->pfnMakeMemoryResident = zeContextMakeMemoryResident;
    table->pfnEvictMemory = zeContextEvictMemory;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t* table) {
    table->pfnAllocHost = zeMemAllocHost;
    table->pfnAllocDevice = zeMemAllocDevice;
    table->pfnAllocShared = zeMemAllocShared;
    table->pfnFree = zeMemFree;
    table->pfnFreeExt = zeMemFreeExt;
    table->pfnGetAllocProperties = zeMemGetAllocProperties;
    table->pfnGetAddressRange = zeMemGetAddressRange;
    table->pfnGetIpcHandle = zeMemGetIpcHandle;
    table->pfnOpenIpcHandle = zeMemOpenIpcHandle;
    table->pfnCloseIpcHandle = zeMemCloseIpcHandle;
    set_since_1_6(version, table, 10, zeMemPutIpcHandle);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t, ze_event_pool_dditable_t* table) {
    table->pfnCreate = zeEventPoolCreate;
    table->pfnDestroy = zeEventPoolDestroy;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t, ze_event_dditable_t* table) {
    table->pfnCreate = zeEventCreate;
    table->pfnDestroy = zeEventDestroy;
    table->pfnHostSignal = zeEventHostSignal;
    table->pfnHostReset = zeEventHostReset;
    table->pfnQueryStatus = zeEventQueryStatus;
    table->pfnHostSynchronize = zeEventHostSynchronize;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version,
                                          ze_command_list_dditable_t* table) {
    table->pfnCreateImmediate = zeCommandListCreateImmediate;
    table->pfnDestroy = zeCommandListDestroy;
    table->pfnAppendBarrier = zeCommandListAppendBarrier;
    table->pfnAppendSignalEvent = zeCommandListAppendSignalEvent;
    table->pfnAppendWaitOnEvents = zeCommandListAppendWaitOnEvents;
    table->pfnAppendMemoryCopy = zeCommandListAppendMemoryCopy;
    table->pfnAppendMemoryFill = zeCommandListAppendMemoryFill;
    set_since_1_6(version, table, 28, zeCommandListHostSynchronize);
    return ZE_RESULT_SUCCESS;
}
