// The driver, its devices and contexts, and what they say about themselves.
#include "driver.hpp"
#include "release.hpp"

#include <cstdio>
#include <string_view>
#include <utility>

using ze_driver::cleared;
using ze_driver::enumerate;

namespace {

constexpr uint32_t kIntel = 0x8086;
// A data-centre GPU, on which runtimes use immediate command lists, the only kind here.
constexpr uint32_t kDeviceId = 0x0bd5;
constexpr uint64_t kDeviceMemory = uint64_t{16} << 30;
constexpr std::array kExtensions{ZE_CACHELINE_SIZE_EXT_NAME, ZE_MEMORY_FREE_POLICIES_EXT_NAME,
                                 ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
                                 "ZE_experimental_event_pool_counter_based"};

_ze_driver_handle_t the_driver;
std::array<_ze_device_handle_t, TEST_ZE_DEVICES> the_devices{{{{}, 0}, {{}, 1}}};

struct Interrupt {
    std::string_view entry_point;
    void (*action)(void*) = nullptr;
    void* data = nullptr;
};

thread_local Interrupt planned_interrupt;

} // namespace

void testZeAfterNext(const char* name, void (*action)(void*), void* data) {
    planned_interrupt = {name, action, data};
}

ze_driver::Interruption::~Interruption() {
    if (planned_interrupt.entry_point == entry_point) {
        const Interrupt due = std::exchange(planned_interrupt, {});
        due.action(due.data);
    }
}

std::mutex& ze_driver::mutex() {
    // Never destroyed: exit handlers still call the driver.
    static auto* const instance = new std::mutex;
    return *instance;
}

ze_result_t zeInit(ze_init_flags_t flags) {
    ZE_ENTER();
    const bool wants_gpus = flags == 0 || (flags & ZE_INIT_FLAG_GPU_ONLY) != 0;
    return wants_gpus ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t* drivers) {
    ZE_ENTER();
    return enumerate(1, count, drivers, [](auto& driver, uint32_t) { driver = &the_driver; });
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t, ze_api_version_t* version) {
    ZE_ENTER();
    *version = static_cast<ze_api_version_t>(ZE_MAKE_VERSION(1, 6));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t, ze_driver_properties_t* properties) {
    ZE_ENTER();
    cleared(*properties).driverVersion = 0x0106ffff;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t, uint32_t* count,
                                           ze_driver_extension_properties_t* extensions) {
    ZE_ENTER();
    return enumerate(kExtensions.size(), count, extensions, [](auto& extension, uint32_t index) {
        std::snprintf(extension.name, sizeof extension.name, "%s", kExtensions[index]);
        extension.version = ZE_MAKE_VERSION(1, 0);
    });
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t, const char* name,
                                                void** function) {
    ZE_ENTER();
    if (std::string_view(name) != "zexCounterBasedEventCreate2") {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    *function = reinterpret_cast<void*>(&zexCounterBasedEventCreate2);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t, uint32_t* count, ze_device_handle_t* devices) {
    ZE_ENTER();
    return enumerate(TEST_ZE_DEVICES, count, devices,
                     [](auto& device, uint32_t index) { device = &the_devices[index]; });
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t, uint32_t* count, ze_device_handle_t*) {
    ZE_ENTER();
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
    ZE_ENTER();
    ze_device_properties_t& out = cleared(*properties);
    out.type = ZE_DEVICE_TYPE_GPU;
    out.vendorId = kIntel;
    out.deviceId = kDeviceId;
    out.maxMemAllocSize = TEST_ZE_MAX_ALLOCATION;
    out.numThreadsPerEU = out.numEUsPerSubslice = out.numSubslicesPerSlice = out.numSlices = 1;
    out.timerResolution = 1;
    out.uuid.id[0] = static_cast<uint8_t>(device->index + 1);
    std::snprintf(out.name, sizeof out.name, "UMF software GPU %d", device->index);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t, uint32_t* count,
                                                   ze_command_queue_group_properties_t* groups) {
    ZE_ENTER();
    return enumerate(1, count, groups, [](auto& group, uint32_t) {
        cleared(group).flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                               ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        group.maxMemoryFillPatternSize = 128;
        group.numQueues = 1;
    });
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t, uint32_t* count,
                                        ze_device_memory_properties_t* memories) {
    ZE_ENTER();
    return enumerate(1, count, memories,
                     [](auto& memory, uint32_t) { cleared(memory).totalSize = kDeviceMemory; });
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t,
                                              ze_device_memory_access_properties_t* properties) {
    ZE_ENTER();
    ze_device_memory_access_properties_t& out = cleared(*properties);
    out.hostAllocCapabilities = out.deviceAllocCapabilities =
        out.sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    return ZE_RESULT_SUCCESS;
}

ze_result_t
zeDeviceGetExternalMemoryProperties(ze_device_handle_t,
                                    ze_device_external_memory_properties_t* properties) {
    ZE_ENTER();
    ze_device_external_memory_properties_t& out = cleared(*properties);
    out.memoryAllocationExportTypes = out.memoryAllocationImportTypes =
        ze_driver::has_nt_handles() ? ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32
                                    : ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t device, uint32_t* count,
                                       ze_device_cache_properties_t* caches) {
    ZE_ENTER();
    return enumerate(1, count, caches, [device](auto& cache, uint32_t) {
        cleared(cache).cacheSize = 1 << 20;
        if (auto* line = ze_driver::chained<ze_device_cache_line_size_ext_t>(
                cache.pNext, ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT)) {
            line->cacheLineSize = device->index == 0 ? TEST_ZE_CACHE_LINE : 0;
        }
    });
}

ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t, ze_device_handle_t,
                                     ze_device_p2p_properties_t* properties) {
    ZE_ENTER();
    cleared(*properties).flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t, ze_device_handle_t, ze_bool_t* can_access) {
    ZE_ENTER();
    *can_access = 1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextCreate(ze_driver_handle_t, const ze_context_desc_t*,
                            ze_context_handle_t* context) {
    ZE_ENTER();
    *context = new _ze_context_handle_t;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextDestroy(ze_context_handle_t context) {
    ZE_ENTER();
    if (ze_driver::free_allocations_of(context)) {
        test_driver::misuse("a context was destroyed with live memory");
    }
    delete context;
    return ZE_RESULT_SUCCESS;
}
