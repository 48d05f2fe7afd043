#include "provider/level_zero/discovery.hpp"

#include "utils/os/platform.hpp"
#include "utils/vector.hpp"

namespace umf::level_zero {
namespace {

// The API's two-call enumeration. Empty if the function is absent or anything fails.
template <class Item, class Function, class... Owner>
Vector<Item> list(Function* function, Owner... owner) {
    uint32_t count = 0;
    Vector<Item> items;
    if (function == nullptr || function(owner..., &count, nullptr) != ZE_RESULT_SUCCESS ||
        count == 0 || items.resize(count) != kOk ||
        function(owner..., &count, items.data()) != ZE_RESULT_SUCCESS ||
        items.resize(count) != kOk) {
        items.clear();
    }
    return items;
}

ze_driver_handle_t driver_of(const Loader& ze, ze_device_handle_t device) {
    for (ze_driver_handle_t driver : list<ze_driver_handle_t>(ze.zeDriverGet)) {
        const auto devices = list<ze_device_handle_t>(ze.zeDeviceGet, driver);
        if (std::find(devices.begin(), devices.end(), device) != devices.end()) {
            return driver;
        }
    }
    return nullptr;
}

bool tells_cache_lines(const Loader& ze, ze_driver_handle_t driver) {
    const auto extensions =
        list<ze_driver_extension_properties_t>(ze.zeDriverGetExtensionProperties, driver);
    return std::any_of(extensions.begin(), extensions.end(), [](const auto& extension) {
        return std::strcmp(extension.name, ZE_CACHELINE_SIZE_EXT_NAME) == 0;
    });
}

} // namespace

size_t cache_line_of(const Loader& ze, ze_device_handle_t device) {
    ze_driver_handle_t driver = driver_of(ze, device);
    if (driver == nullptr || ze.zeDeviceGetCacheProperties == nullptr ||
        !tells_cache_lines(ze, driver)) {
        return 0;
    }
    ze_device_cache_line_size_ext_t line{.stype = ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT};
    ze_device_cache_properties_t cache{.stype = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES,
                                       .pNext = &line};
    uint32_t count = 1;
    const ze_result_t result = ze.zeDeviceGetCacheProperties(device, &count, &cache);
    return result == ZE_RESULT_SUCCESS ? line.cacheLineSize : 0;
}

bool has_nt_handles(const Loader& ze, ze_device_handle_t device) {
    if (os::kIsWindows || ze.zeDeviceGetExternalMemoryProperties == nullptr) {
        return os::kIsWindows;
    }
    // The answer is the system's, so any device will do.
    if (device == nullptr) {
        for (ze_driver_handle_t driver : list<ze_driver_handle_t>(ze.zeDriverGet)) {
            const auto devices = list<ze_device_handle_t>(ze.zeDeviceGet, driver);
            device = device == nullptr && !devices.empty() ? *devices.begin() : device;
        }
    }
    ze_device_external_memory_properties_t external{
        .stype = ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES};
    return device != nullptr &&
           ze.zeDeviceGetExternalMemoryProperties(device, &external) == ZE_RESULT_SUCCESS &&
           (external.memoryAllocationExportTypes & ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32) !=
               0 &&
           (external.memoryAllocationExportTypes & ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF) == 0;
}

Result<ze_device_handle_t> first_device_of_only_driver(const Loader& ze) {
    ze_device_handle_t device = nullptr;
    if (ze.zeDriverGet == nullptr || ze.zeDeviceGet == nullptr) {
        return device;
    }
    ze_driver_handle_t drivers[2] = {};
    uint32_t count = 2;
    UMF_TRY(check(ze.zeDriverGet(&count, drivers), "list its drivers"));
    if (count != 1) {
        return fail(kInvalidArgument, "opening host memory takes a device, and there is no single "
                                      "driver to ask; give the provider a resident device");
    }
    UMF_TRY(check(ze.zeDeviceGet(drivers[0], &count, &device), "list its devices"));
    return device;
}

} // namespace umf::level_zero
