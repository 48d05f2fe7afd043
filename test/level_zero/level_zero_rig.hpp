// The first Level Zero driver of this process, which under CTest is the test driver.
#pragma once

#include "drivers/level_zero/inspect.h"
#include "drivers/level_zero/release.hpp"
#include "gpu/gpu_rig.hpp"

#include <level_zero/ze_api.h>
#include <umf/providers/provider_level_zero.h>

#define EXPECT_ZE(call) EXPECT_EQ(call, ZE_RESULT_SUCCESS)

namespace umf::test {

using ZeParams = std::shared_ptr<umf_level_zero_memory_provider_params_t>;

class LevelZeroRig final : public GpuRig {
public:
    ~LevelZeroRig() override;

    std::string skip_reason() override;
    Facts facts() override;
    const TestDriver* test_driver() override { return driver_ ? &*driver_ : nullptr; }
    // The context and a command list. An export goes with its allocation at the latest.
    size_t own_objects() override { return 2 + driver_->live("export"); }
    int device_count() override { return static_cast<int>(devices_.size()); }
    const umf_memory_provider_ops_t* ops() override { return umfLevelZeroMemoryProviderOps(); }
    std::shared_ptr<void> params(int device, umf_usm_memory_type_t type, const char* name) override;
    void* context_property(int /*device*/) override { return context_; }
    uint64_t device_property(int device) override { return address_of(devices_.at(device)); }
    size_t device_property_size() override { return sizeof(ze_device_handle_t); }
    umf_usm_memory_type_t type_of(const void* ptr) override;
    int device_of(const void* ptr) override;
    void copy(void* to, const void* from, size_t size) override;
    std::unique_ptr<StalledCopy> stall_copy(void* to, const void* from, size_t size) override;
    void free_abandoned_memory() override;

    ze_context_handle_t context() const { return context_; }
    ze_device_handle_t device(int index) const { return devices_.at(index); }
    ZeParams ze_params(umf_usm_memory_type_t type, int device = 0);

private:
    std::string start();

    std::once_flag started_;
    std::string skip_reason_;
    std::optional<TestDriver> driver_;
    std::vector<ze_device_handle_t> devices_;
    ze_context_handle_t context_ = nullptr;
    std::mutex copy_mutex_;
    ze_command_list_handle_t copy_list_ = nullptr;
};

LevelZeroRig& ze_rig();

/// An unsignalled host-visible event, with a pool of its own.
class ZeEvent {
public:
    ZeEvent();
    ~ZeEvent();
    ZeEvent(const ZeEvent&) = delete;
    ZeEvent& operator=(const ZeEvent&) = delete;

    ze_event_handle_t get() const { return event_; }

private:
    ze_event_pool_handle_t pool_ = nullptr;
    ze_event_handle_t event_ = nullptr;
};

inline constexpr const char* kImportExportLeaf =
    "umf.provider.by_handle.{}.params.use_import_export_for_IPC";
inline constexpr const char* kWin32HandlesLeaf =
    "umf.provider.by_handle.{}.params.use_win32_handles";

void set_leaf(const Provider& provider, const char* path, int value);

/// These two need the test driver. An address in no allocation fails the test.
TestZeAllocation describe(const void* ptr);
uint32_t last_free_policy();

/// As testZeAfterNext. The action must live until it has run.
void after_next(const char* entry_point, std::function<void()>& action);

} // namespace umf::test
