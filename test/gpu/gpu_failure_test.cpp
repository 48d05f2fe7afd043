// Fails the first driver call of a provider's whole life, then the second, and so on.
#include "gpu/gpu_rig.hpp"
#include "support/system.hpp"

#include <umf/ext/ipc.h>

namespace umf::test {
namespace {

class GpuFailureSweep : public TestDriverTest, public testing::WithParamInterface<PoolKind> {
protected:
    // Goes as far as it can, cleans up, and gives the number of steps that reported a failure.
    int live_one_life() {
        int failures = 0;
        const auto worked = [&](umf_result_t result) {
            failures += result != kOk ? 1 : 0;
            const std::string text = umfxLastErrorText();
            EXPECT_TRUE(result == kOk || text.find(rig_.facts().fault_text) != std::string::npos)
                << text;
            rig_.expect_thread_state_kept();
            return result == kOk;
        };
        umf_memory_provider_handle_t provider = nullptr;
        if (!worked(umfMemoryProviderCreate(rig_.ops(), params_.get(), &provider))) {
            return failures;
        }
        umf_memory_pool_handle_t pool = GetParam().make(provider, 0).release();
        // Whole granules, or a pool would get over a refusal by asking for less.
        void* block = umfPoolMalloc(pool, 4 * kMiB);
        umf_ipc_handle_t handle = nullptr;
        size_t size = 0;
        if (worked(block != nullptr ? kOk : kOom) &&
            worked(umfGetIPCHandle(block, &handle, &size))) {
            umf_ipc_handler_handle_t handler = nullptr;
            void* opened = nullptr;
            EXPECT_OK(umfPoolGetIPCHandler(pool, &handler));
            if (worked(umfOpenIPCHandle(handler, handle, &opened))) {
                worked(umfCloseIPCHandle(opened));
            }
            EXPECT_OK(umfPutIPCHandle(handle));
        }
        worked(umfPoolFree(pool, block));
        worked(umfPoolDestroy(pool));
        worked(umfMemoryProviderDestroy(provider));
        return failures;
    }

    void sweep() {
        driver().fail(nullptr, 0, 0);
        ASSERT_EQ(live_one_life(), 0);
        const size_t objects = driver().live(nullptr);
        const Resources resources = resources_in_use();
        size_t nth = 1;
        for (;; ++nth) {
            driver().fail(nullptr, nth, rig_.facts().device_fault);
            const int failures = live_one_life();
            if (driver().failed_call() == nullptr) {
                break;
            }
            SCOPED_TRACE(driver().failed_call());
            if (failed_one_of({"Alloc", "GetIpc", "GetMemHandle", "Open", "Reserve", "Create",
                               "Map", "Access", "Shareable"})) {
                EXPECT_GT(failures, 0);
            }
            if (failed_one_of({"Free", "Close", "Release"})) {
                EXPECT_LE(driver().live(nullptr), objects + 1);
                rig_.free_what_a_failed_release_kept();
            }
            ASSERT_EQ(driver().live(nullptr), objects);
            ASSERT_EQ(live_one_life(), 0);
        }
        EXPECT_GT(nth, 4U);
        Resources after = resources_in_use();
        if (kThreadSanitized) {
            // It adds mappings of its own with each life; the other builds count ours.
            after.mappings = resources.mappings;
        }
        EXPECT_TRUE(stayed_flat(resources, after, {0, 16, 4 * kMiB}));
    }

    bool failed_one_of(std::initializer_list<const char*> parts_of_names) {
        const std::string call = driver().failed_call();
        return std::any_of(parts_of_names.begin(), parts_of_names.end(),
                           [&](const char* part) { return call.find(part) != std::string::npos; });
    }

    std::shared_ptr<void> params_;
};

TEST_P(GpuFailureSweep, EachFailureIsReportedAndLosesNothingElse) {
    for (const auto& params : rig_.params_of_each_mode()) {
        params_ = params;
        ASSERT_NO_FATAL_FAILURE(sweep());
    }
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuFailureSweep, testing::ValuesIn(core_pool_kinds()),
                         [](const auto& test) { return test.param.name; });

} // namespace
} // namespace umf::test
