#include "level_zero/level_zero_rig.hpp"

#include "support/system.hpp"

#include <umf/experimental/ctl.h>
#include <umf/ext/level_zero.h>

namespace umf::test {
namespace {

const char* test_driver_path() {
    return std::getenv("ZE_ENABLE_ALT_DRIVERS");
}

template <class Function>
Function* inspector(const char* name) {
    return reinterpret_cast<Function*>(find_symbol(test_driver_path(), name));
}

ze_command_list_handle_t create_list(ze_command_queue_mode_t mode) {
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .mode = mode};
    ze_command_list_handle_t list = nullptr;
    EXPECT_ZE(zeCommandListCreateImmediate(ze_rig().context(), ze_rig().device(0), &queue, &list));
    return list;
}

class GatedCopy final : public StalledCopy {
public:
    GatedCopy(void* to, const void* from, size_t size) {
        ze_event_handle_t gate = gate_.get();
        EXPECT_ZE(zeCommandListAppendMemoryCopy(list_, to, from, size, copied_.get(), 1, &gate));
    }
    ~GatedCopy() override { EXPECT_ZE(zeCommandListDestroy(list_)); }

    umf_result_t free_after(umf_memory_pool_handle_t pool, void* ptr) override {
        return umfxLevelZeroFreeAfterEvent(pool, ptr, copied_.get(), nullptr, nullptr);
    }

    void finish() override {
        constexpr uint64_t kMinute = 60'000'000'000;
        EXPECT_ZE(zeEventHostSignal(gate_.get()));
        EXPECT_ZE(zeEventHostSynchronize(copied_.get(), kMinute));
    }

private:
    ZeEvent gate_;
    ZeEvent copied_;
    ze_command_list_handle_t list_ = create_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
};

} // namespace

LevelZeroRig& ze_rig() {
    static LevelZeroRig rig;
    return rig;
}

GpuRig& gpu_rig() {
    return ze_rig();
}

LevelZeroRig::~LevelZeroRig() {
    if (context_ != nullptr) {
        zeCommandListDestroy(copy_list_);
        zeContextDestroy(context_);
    }
}

std::string LevelZeroRig::start() {
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    if (zeInit(ZE_INIT_FLAG_GPU_ONLY) != ZE_RESULT_SUCCESS ||
        zeDriverGet(&count, &driver) != ZE_RESULT_SUCCESS || count == 0) {
        EXPECT_EQ(test_driver_path(), nullptr) << "the test driver did not start";
        return "no Level Zero GPU";
    }
    devices_.resize(TEST_ZE_DEVICES);
    count = TEST_ZE_DEVICES;
    EXPECT_ZE(zeDeviceGet(driver, &count, devices_.data()));
    devices_.resize(count);
    const ze_context_desc_t context{.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    EXPECT_ZE(zeContextCreate(driver, &context, &context_));
    copy_list_ = create_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    if (test_driver_path() != nullptr) {
        driver_ = TestDriver::find(test_driver_path());
        EXPECT_TRUE(driver_.has_value());
    }
    return {};
}

std::string LevelZeroRig::skip_reason() {
    std::call_once(started_, [this] { skip_reason_ = start(); });
    return skip_reason_;
}

GpuRig::Facts LevelZeroRig::facts() {
    return {.provider_name = "LEVEL_ZERO",
            .event_query = "zeEventQueryStatus",
            .device_fault = ZE_RESULT_ERROR_DEVICE_LOST,
            .fault_text = "the device is lost",
            .out_of_memory = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY};
}

ZeParams LevelZeroRig::ze_params(umf_usm_memory_type_t type, int device) {
    umf_level_zero_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfLevelZeroMemoryProviderParamsCreate(&params));
    EXPECT_OK(umfLevelZeroMemoryProviderParamsSetContext(params, context_));
    EXPECT_OK(umfLevelZeroMemoryProviderParamsSetMemoryType(params, type));
    if (type != UMF_MEMORY_TYPE_HOST) {
        EXPECT_OK(umfLevelZeroMemoryProviderParamsSetDevice(params, devices_.at(device)));
    }
    return {params, DestroyWith<umfLevelZeroMemoryProviderParamsDestroy>()};
}

std::shared_ptr<void> LevelZeroRig::params(int device, umf_usm_memory_type_t type,
                                           const char* name) {
    ZeParams params = ze_params(type, device);
    if (name != nullptr) {
        EXPECT_OK(umfLevelZeroMemoryProviderParamsSetName(params.get(), name));
    }
    return params;
}

umf_usm_memory_type_t LevelZeroRig::type_of(const void* ptr) {
    ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    EXPECT_ZE(zeMemGetAllocProperties(context_, ptr, &properties, nullptr));
    // The two enumerations have the same values.
    return static_cast<umf_usm_memory_type_t>(properties.type);
}

int LevelZeroRig::device_of(const void* ptr) {
    ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_device_handle_t device = nullptr;
    EXPECT_ZE(zeMemGetAllocProperties(context_, ptr, &properties, &device));
    return static_cast<int>(std::find(devices_.begin(), devices_.end(), device) - devices_.begin());
}

void LevelZeroRig::copy(void* to, const void* from, size_t size) {
    const std::lock_guard lock(copy_mutex_);
    EXPECT_ZE(zeCommandListAppendMemoryCopy(copy_list_, to, from, size, nullptr, 0, nullptr));
}

std::unique_ptr<StalledCopy> LevelZeroRig::stall_copy(void* to, const void* from, size_t size) {
    return std::make_unique<GatedCopy>(to, from, size);
}

void LevelZeroRig::free_abandoned_memory() {
    inspector<decltype(testZeFreeAll)>("testZeFreeAll")(context_);
}

ZeEvent::ZeEvent() {
    const ze_event_pool_desc_t pool{.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                    .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                    .count = 1};
    const ze_event_desc_t event{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    EXPECT_ZE(zeEventPoolCreate(ze_rig().context(), &pool, 0, nullptr, &pool_));
    EXPECT_ZE(zeEventCreate(pool_, &event, &event_));
}

ZeEvent::~ZeEvent() {
    EXPECT_ZE(zeEventDestroy(event_));
    EXPECT_ZE(zeEventPoolDestroy(pool_));
}

void set_leaf(const Provider& provider, const char* path, int value) {
    EXPECT_OK(umfCtlSet(path, &value, sizeof value, provider.get()));
}

TestZeAllocation describe(const void* ptr) {
    TestZeAllocation allocation{};
    EXPECT_TRUE(inspector<decltype(testZeDescribe)>("testZeDescribe")(ptr, &allocation));
    return allocation;
}

void after_next(const char* entry_point, std::function<void()>& action) {
    const auto run = [](void* function) { (*static_cast<std::function<void()>*>(function))(); };
    inspector<decltype(testZeAfterNext)>("testZeAfterNext")(entry_point, run, &action);
}

uint32_t last_free_policy() {
    return inspector<decltype(testZeLastFreePolicy)>("testZeLastFreePolicy")();
}

} // namespace umf::test
