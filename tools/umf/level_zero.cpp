#include "gpus.hpp"

#include <level_zero/ze_api.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_level_zero.h>

#define LEVEL_ZERO(function, ...) UMF_TOOL_CALL(level_zero_library(), function, __VA_ARGS__)

namespace umf::tool {
namespace {

std::vector<std::pair<ze_driver_handle_t, ze_device_handle_t>> find_devices() {
    LEVEL_ZERO(zeInit, ZE_INIT_FLAG_GPU_ONLY);
    uint32_t count = 0;
    LEVEL_ZERO(zeDriverGet, &count, nullptr);
    std::vector<ze_driver_handle_t> drivers(count);
    LEVEL_ZERO(zeDriverGet, &count, drivers.data());
    std::vector<std::pair<ze_driver_handle_t, ze_device_handle_t>> found;
    for (ze_driver_handle_t driver : drivers) {
        count = 0;
        LEVEL_ZERO(zeDeviceGet, driver, &count, nullptr);
        std::vector<ze_device_handle_t> devices(count);
        LEVEL_ZERO(zeDeviceGet, driver, &count, devices.data());
        for (ze_device_handle_t device : devices) {
            found.emplace_back(driver, device);
        }
    }
    return found;
}

std::vector<Gpu> list() {
    std::vector<Gpu> gpus;
    for (const auto& [driver, device] : find_devices()) {
        ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        LEVEL_ZERO(zeDeviceGetProperties, device, &properties);
        uint32_t count = 0;
        LEVEL_ZERO(zeDeviceGetMemoryProperties, device, &count, nullptr);
        std::vector<ze_device_memory_properties_t> memories(
            count, {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES});
        LEVEL_ZERO(zeDeviceGetMemoryProperties, device, &count, memories.data());
        gpus.push_back({properties.name});
        for (const auto& memory : memories) {
            gpus.back().bytes += memory.totalSize;
        }
    }
    return gpus;
}

Memory make_memory() {
    const auto [driver, device] = find_devices().at(0);
    const ze_context_desc_t description{.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context = nullptr;
    LEVEL_ZERO(zeContextCreate, driver, &description, &context);
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    ze_command_list_handle_t copies = nullptr;
    LEVEL_ZERO(zeCommandListCreateImmediate, context, device, &queue, &copies);

    umf_level_zero_memory_provider_params_handle_t params = nullptr;
    check(umfLevelZeroMemoryProviderParamsCreate(&params));
    const Owned<umf_level_zero_memory_provider_params_t> owner(
        params, umfLevelZeroMemoryProviderParamsDestroy);
    check(umfLevelZeroMemoryProviderParamsSetContext(params, context));
    check(umfLevelZeroMemoryProviderParamsSetDevice(params, device));
    check(umfLevelZeroMemoryProviderParamsSetMemoryType(params, UMF_MEMORY_TYPE_DEVICE));
    Memory memory(umfLevelZeroMemoryProviderOps(), params, umfScalablePoolOps());
    memory.read = memory.write = [copies](void* to, const void* from, size_t size) {
        LEVEL_ZERO(zeCommandListAppendMemoryCopy, copies, to, from, size, nullptr, 0U, nullptr);
    };
    return memory;
}

} // namespace

GpuApi level_zero_api() {
    return {"Level Zero",
            level_zero_library(),
            list,
            {{"level-zero", "device memory, by the driver's IPC handles", make_memory}}};
}

} // namespace umf::tool
