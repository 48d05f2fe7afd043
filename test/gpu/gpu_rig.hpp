// One GPU API as the common tests see it: on a test driver, or on real hardware.
#pragma once

#include "drivers/core/control.h"
#include "support/pairing.hpp"

#include <umf/memory_provider_gpu.h>

#include <chrono>
#include <optional>

namespace umf::test {

/// The controls of a test driver; drivers/core/control.h describes them.
struct TestDriver {
    /// Nothing if the library is not a test driver.
    static std::optional<TestDriver> find(const char* library);

    decltype(&testDriverLiveObjects) live;
    decltype(&testDriverCalls) calls;
    decltype(&testDriverMisuses) misuses;
    decltype(&testDriverFail) fail;
    decltype(&testDriverFailedCall) failed_call;
    decltype(&testDriverDuringNext) during_next;

    /// Passes if another thread can do `work` while `call` is inside that entry point.
    testing::AssertionResult
    overlaps(const char* entry_point, const std::function<void()>& call,
             const std::function<void()>& work,
             std::chrono::milliseconds patience = std::chrono::seconds(20)) const;
};

/// A copy that the device has been given but can't start yet, with an event behind it.
class StalledCopy {
public:
    virtual ~StalledCopy() = default;
    /// Frees a block after the event, through the library's call for this API.
    virtual umf_result_t free_after(umf_memory_pool_handle_t pool, void* ptr) = 0;
    /// Lets the copy run and waits for the event. Any thread may call it.
    virtual void finish() = 0;
};

/// Lives as long as the process. Its members are thread-safe.
class GpuRig {
public:
    /// Names and codes of the driver's own.
    struct Facts {
        const char* provider_name;
        const char* event_query;
        /// A result that providers report as MEMORY_PROVIDER_SPECIFIC, and that means from an
        /// event query that the work has failed.
        int device_fault;
        /// How the library's error text names that result.
        const char* fault_text;
        /// A result that from an event query says nothing about the work.
        int out_of_memory;
    };

    virtual ~GpuRig() = default;

    /// Starts the driver. If this gives a reason, no other member is called.
    virtual std::string skip_reason() = 0;
    virtual Facts facts() = 0;
    /// Null on real hardware.
    virtual const TestDriver* test_driver() = 0;
    /// How many of the test driver's live objects the rig itself keeps between tests.
    virtual size_t own_objects() = 0;
    virtual int device_count() = 0;

    virtual const umf_memory_provider_ops_t* ops() = 0;
    /// Params for any type, even an invalid one. A null name keeps the default.
    virtual std::shared_ptr<void> params(int device, umf_usm_memory_type_t type,
                                         const char* name) = 0;
    /// Params for device 0's memory in each mode that the provider has.
    virtual std::vector<std::shared_ptr<void>> params_of_each_mode() {
        return {params(0, UMF_MEMORY_TYPE_DEVICE, nullptr)};
    }
    /// What the CONTEXT and DEVICE properties must hold, and the size of the latter.
    virtual void* context_property(int device) = 0;
    virtual uint64_t device_property(int device) = 0;
    virtual size_t device_property_size() = 0;

    /// The driver's own word on an address.
    virtual umf_usm_memory_type_t type_of(const void* ptr) = 0;
    virtual int device_of(const void* ptr) = 0;

    /// Between any two kinds of memory; complete on return.
    virtual void copy(void* to, const void* from, size_t size) = 0;
    /// Between two blocks of device 0.
    virtual std::unique_ptr<StalledCopy> stall_copy(void* to, const void* from, size_t size) = 0;

    /// Frees, in the test driver, what a provider has rightly left under a holder.
    virtual void free_abandoned_memory() {}
    virtual void free_what_a_failed_release_kept() { free_abandoned_memory(); }

    /// Checks that the library left the calling thread's driver state, if the API has any, alone.
    virtual void expect_thread_state_kept() {}

    Provider make_provider(int device, umf_usm_memory_type_t type, const char* name = nullptr);
    MemoryAccess access();
    /// For PoolSuite and IpcSuite. It starts no driver, so static initialisers may call it.
    ProviderKind provider_kind(const std::string& name, umf_usm_memory_type_t type);
};

/// Each test program defines this.
GpuRig& gpu_rig();

/// Skips where the rig says so.
class GpuTest : public testing::Test {
protected:
    void SetUp() override;

    GpuRig& rig_ = gpu_rig();
};

/// Skips on real hardware too.
class TestDriverTest : public GpuTest {
protected:
    void SetUp() override;

    const TestDriver& driver() { return *rig_.test_driver(); }
};

/// Else GoogleTest prints the parameter's bytes, padding included, which valgrind reports.
inline void PrintTo(const PoolKind& kind, std::ostream* out) {
    *out << kind.name;
}

inline constexpr std::array kMemoryTypes{UMF_MEMORY_TYPE_HOST, UMF_MEMORY_TYPE_DEVICE,
                                         UMF_MEMORY_TYPE_SHARED};

} // namespace umf::test
