#include "gpu/gpu_rig.hpp"

#include "support/system.hpp"

#include <future>

namespace umf::test {
namespace {

// Fails any test of the program that leaves a driver object behind or misuses the driver.
class DriverAudit : public testing::EmptyTestEventListener {
    void OnTestEnd(const testing::TestInfo& test) override {
        GpuRig& rig = gpu_rig();
        const TestDriver* driver = rig.skip_reason().empty() ? rig.test_driver() : nullptr;
        if (driver == nullptr) {
            return;
        }
        driver->fail(nullptr, 0, 0);
        if (std::string_view(test.name()).starts_with("DestroyUnderAHolder")) {
            rig.free_abandoned_memory();
        }
        const size_t leaked = driver->live(nullptr) - rig.own_objects();
        EXPECT_EQ(leaked, std::exchange(leaked_, leaked)) << "live driver objects";
        EXPECT_EQ(driver->misuses(), std::exchange(misuses_, driver->misuses()));
    }

    // Of earlier tests, which have failed for them already.
    size_t leaked_ = 0;
    size_t misuses_ = 0;
};

[[maybe_unused]] const bool kAuditing =
    (testing::UnitTest::GetInstance()->listeners().Append(new DriverAudit), true);

} // namespace

std::optional<TestDriver> TestDriver::find(const char* library) {
    const auto find_in = [library]<class Function>(const char* name, Function*& function) {
        function = reinterpret_cast<Function*>(find_symbol(library, name));
        return function != nullptr;
    };
    TestDriver driver{};
    if (find_in("testDriverLiveObjects", driver.live) && find_in("testDriverCalls", driver.calls) &&
        find_in("testDriverMisuses", driver.misuses) && find_in("testDriverFail", driver.fail) &&
        find_in("testDriverFailedCall", driver.failed_call) &&
        find_in("testDriverDuringNext", driver.during_next)) {
        return driver;
    }
    return std::nullopt;
}

testing::AssertionResult TestDriver::overlaps(const char* entry_point,
                                              const std::function<void()>& call,
                                              const std::function<void()>& work,
                                              std::chrono::milliseconds patience) const {
    std::future<void> done;
    bool in_time = false;
    std::function<void()> interlude = [&] {
        done = std::async(std::launch::async, work);
        in_time = done.wait_for(patience) == std::future_status::ready;
    };
    during_next(
        entry_point, [](void* run) { (*static_cast<decltype(interlude)*>(run))(); }, &interlude);
    call();
    during_next(nullptr, nullptr, nullptr);
    return testing::AssertionResult(in_time)
           << entry_point << (done.valid() ? " held the other thread up" : " was not called");
}

Provider GpuRig::make_provider(int device, umf_usm_memory_type_t type, const char* name) {
    return test::make_provider(ops(), params(device, type, name).get());
}

MemoryAccess GpuRig::access() {
    const auto by_device = [this](void* to, const void* from, size_t size) {
        copy(to, from, size);
    };
    return MemoryAccess::by_copy(by_device, by_device);
}

ProviderKind GpuRig::provider_kind(const std::string& name, umf_usm_memory_type_t type) {
    return {.name = name,
            // A peer process makes its provider without asking whether to skip.
            .make = [this,
                     type] { return skip_reason().empty() ? make_provider(0, type) : Provider(); },
            .access = type == UMF_MEMORY_TYPE_DEVICE ? access() : MemoryAccess::host(),
            .skip_reason = [this] { return skip_reason(); },
            // Managed memory is costly on real hardware, so tests keep it small.
            .capacity = type == UMF_MEMORY_TYPE_SHARED ? 4 * kMiB : 64 * kMiB,
            .opens_without_pool = false};
}

void GpuTest::SetUp() {
    if (const std::string reason = rig_.skip_reason(); !reason.empty()) {
        GTEST_SKIP() << reason;
    }
}

void TestDriverTest::SetUp() {
    GpuTest::SetUp();
    if (!IsSkipped() && rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
}

} // namespace umf::test
