// The sweep over the Level Zero provider's own system calls and bookkeeping, on the test driver.
// test/gpu fails the driver's calls.
#include "drivers/core/control.h"
#include "support/system.hpp"
#include "sweep.hpp"

#include <level_zero/ze_api.h>
#include <umf/providers/provider_level_zero.h>

namespace umf::test {
namespace {

void live_on_device(const char* driver_path) {
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    ze_device_handle_t device = nullptr;
    ze_context_handle_t context = nullptr;
    const ze_context_desc_t description{.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ASSERT_EQ(zeInit(ZE_INIT_FLAG_GPU_ONLY), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeDriverGet(&count, &driver), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeDeviceGet(driver, &count, &device), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeContextCreate(driver, &description, &context), ZE_RESULT_SUCCESS);
    const auto live_objects = reinterpret_cast<decltype(&testDriverLiveObjects)>(
        find_symbol(driver_path, "testDriverLiveObjects"));
    const size_t before = live_objects(nullptr);

    umf_level_zero_memory_provider_params_handle_t params = nullptr;
    ASSERT_OK(umfLevelZeroMemoryProviderParamsCreate(&params));
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetContext(params, context));
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetDevice(params, device));
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetMemoryType(params, UMF_MEMORY_TYPE_DEVICE));
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetResidentDevices(params, &device, 1));
    live_one_life({.ops = umfLevelZeroMemoryProviderOps(),
                   .params = {params, umfLevelZeroMemoryProviderParamsDestroy},
                   .shares = true,
                   .access = MemoryAccess::none()},
                  umfScalablePoolOps());
    EXPECT_EQ(live_objects(nullptr), before);
}

TEST(FailureSweepOfLevelZero, OverAWholeLife) {
    const char* driver_path = std::getenv("ZE_ENABLE_ALT_DRIVERS");
    if (driver_path == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    sweep([&] { live_on_device(driver_path); });
}

} // namespace
} // namespace umf::test
