// What the Level Zero provider asks of the driver.
#include "level_zero/level_zero_rig.hpp"
#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

#include <umf/ext/level_zero.h>

namespace umf::test {
namespace {

constexpr umf_usm_memory_type_t kHost = UMF_MEMORY_TYPE_HOST;
constexpr umf_usm_memory_type_t kDevice = UMF_MEMORY_TYPE_DEVICE;
constexpr umf_usm_memory_type_t kShared = UMF_MEMORY_TYPE_SHARED;
constexpr const char* kMakeResident = "zeContextMakeMemoryResident";

class LevelZero : public TestDriverTest {
protected:
    Provider create(const ZeParams& params) { return make_provider(ze_.ops(), params.get()); }

    umf_result_t try_create(const ZeParams& params) {
        umf_memory_provider_handle_t provider = nullptr;
        const umf_result_t result = umfMemoryProviderCreate(ze_.ops(), params.get(), &provider);
        EXPECT_OK(umfMemoryProviderDestroy(provider));
        return result;
    }

    Provider create_resident_on(std::vector<ze_device_handle_t> devices) {
        const ZeParams params = ze_.ze_params(kDevice);
        EXPECT_OK(umfLevelZeroMemoryProviderParamsSetResidentDevices(
            params.get(), devices.data(), static_cast<uint32_t>(devices.size())));
        return create(params);
    }

    umf_result_t change(const Provider& provider, int device, bool add) {
        return umfLevelZeroMemoryProviderResidentDeviceChange(provider.get(), ze_.device(device),
                                                              add);
    }

    // What the driver saw of one allocation, which is freed again.
    static TestZeAllocation probe(const Provider& provider, size_t size, size_t alignment = 0) {
        void* ptr = allocate(provider, size, alignment);
        const TestZeAllocation allocation = describe(ptr);
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
        return allocation;
    }

    static size_t cache_line(const Provider& provider) {
        size_t size = 0;
        EXPECT_OK(umfMemoryProviderGetCacheLineSize(provider.get(), &size));
        return size;
    }

    LevelZeroRig& ze_ = ze_rig();
};

TEST_F(LevelZero, SettersRefuseBadInput) {
    const ZeParams params = ze_.ze_params(kDevice);
    std::array twice{ze_.device(1), ze_.device(0), ze_.device(1)};
    std::array<ze_device_handle_t, 1> null{};
    const auto set_resident = umfLevelZeroMemoryProviderParamsSetResidentDevices;
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsCreate(nullptr), kArg);
    EXPECT_OK(umfLevelZeroMemoryProviderParamsDestroy(nullptr));
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetContext(params.get(), nullptr), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetName(params.get(), nullptr), kArg);
    EXPECT_EQ(set_resident(params.get(), nullptr, 1), kArg);
    EXPECT_EQ(set_resident(params.get(), twice.data(), 3), kArg);

    EXPECT_EQ(probe(create(params), 1).resident_devices, 0U);
    EXPECT_OK(set_resident(params.get(), null.data(), 1));
    EXPECT_EQ(try_create(params), kArg);
    EXPECT_OK(set_resident(params.get(), nullptr, 0));
    EXPECT_OK(try_create(params));

    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetContext(nullptr, ze_.context()), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetDevice(nullptr, ze_.device(0)), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetDeviceOrdinal(nullptr, 0), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetMemoryType(nullptr, kHost), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetFreePolicy(nullptr, {}), kArg);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsSetName(nullptr, "name"), kArg);
    EXPECT_EQ(set_resident(nullptr, twice.data(), 2), kArg);
}

TEST_F(LevelZero, CreationNeedsAContextAndADeviceThatFitsTheType) {
    umf_level_zero_memory_provider_params_handle_t created = nullptr;
    ASSERT_OK(umfLevelZeroMemoryProviderParamsCreate(&created));
    const ZeParams params(created, umfLevelZeroMemoryProviderParamsDestroy);
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetMemoryType(created, kHost));
    EXPECT_EQ(try_create(params), kArg);
    ASSERT_OK(umfLevelZeroMemoryProviderParamsSetContext(created, ze_.context()));
    for (const umf_usm_memory_type_t type : kMemoryTypes) {
        ASSERT_OK(umfLevelZeroMemoryProviderParamsSetMemoryType(created, type));
        ASSERT_OK(umfLevelZeroMemoryProviderParamsSetDevice(created, ze_.device(0)));
        EXPECT_EQ(try_create(params), type == kHost ? kArg : kOk);
        ASSERT_OK(umfLevelZeroMemoryProviderParamsSetDevice(created, nullptr));
        EXPECT_EQ(try_create(params), type == kHost ? kOk : kArg);
    }
}

TEST_F(LevelZero, AMissingOrUnfitLoaderIsNamedAndStaysMissing) {
    if (ran_in_new_process({.environment = {{"UMF_ZE_LOADER_LIB_NAME", "libno-such-loader"}}})) {
        return;
    }
    EXPECT_EQ(try_create(ze_.ze_params(kDevice)), kDependency);
    set_environment("UMF_ZE_LOADER_LIB_NAME", nullptr);
    EXPECT_EQ(try_create(ze_.ze_params(kDevice)), kDependency);
    EXPECT_NE(std::string(umfxLastErrorText()).find("libno-such-loader"), std::string::npos);
}

TEST_F(LevelZero, PageSizesComeFromTheDriver) {
    const Provider host = create(ze_.ze_params(kHost));
    const Provider device = create(ze_.ze_params(kDevice));
    size_t page = 0;
    EXPECT_OK(umfMemoryProviderGetRecommendedPageSize(host.get(), kGiB, &page));
    EXPECT_EQ(page, TEST_ZE_HOST_PAGE);
    EXPECT_OK(umfMemoryProviderGetMinPageSize(device.get(), nullptr, &page));
    EXPECT_EQ(page, TEST_ZE_DEVICE_PAGE);

    void* ptr = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(host.get(), 1, 0, &ptr));
    EXPECT_OK(umfMemoryProviderGetMinPageSize(device.get(), ptr, &page));
    EXPECT_EQ(page, TEST_ZE_HOST_PAGE);
    EXPECT_OK(umfMemoryProviderFree(host.get(), ptr, 1));
}

TEST_F(LevelZero, TheCacheLineIsTheDevicesOr128) {
    EXPECT_EQ(cache_line(create(ze_.ze_params(kDevice, 0))), TEST_ZE_CACHE_LINE);
    EXPECT_EQ(cache_line(create(ze_.ze_params(kDevice, 1))), 128U);
    EXPECT_EQ(cache_line(create(ze_.ze_params(kHost))), 128U);
    driver().fail("zeDriverGetExtensionProperties", 1, ZE_RESULT_ERROR_UNKNOWN);
    EXPECT_EQ(cache_line(create(ze_.ze_params(kDevice, 0))), 128U);
}

TEST_F(LevelZero, RequestsReachTheDriverUnchangedInOneCall) {
    for (const umf_usm_memory_type_t type : kMemoryTypes) {
        const ZeParams params = ze_.ze_params(type, 1);
        ASSERT_OK(umfLevelZeroMemoryProviderParamsSetDeviceOrdinal(params.get(), 3));
        const Provider provider = create(params);
        const size_t calls = driver().calls(nullptr);
        const TestZeAllocation seen = probe(provider, 12'345, 2 * kMiB);
        EXPECT_EQ(driver().calls(nullptr) - calls, 2U);
        EXPECT_EQ(seen.size, 12'345U);
        EXPECT_EQ(seen.alignment, 2 * kMiB);
        EXPECT_EQ(seen.device, type == kHost ? -1 : 1);
        EXPECT_EQ(seen.ordinal, type == kHost ? 0U : 3U);
    }
}

TEST_F(LevelZero, LimitsAreRelaxedForHostMemoryAndAboveTheDevicesLargestSize) {
    for (const umf_usm_memory_type_t type : kMemoryTypes) {
        const Provider provider = create(ze_.ze_params(type));
        EXPECT_EQ(probe(provider, TEST_ZE_MAX_ALLOCATION).relaxed_limits, type == kHost);
        EXPECT_TRUE(probe(provider, TEST_ZE_MAX_ALLOCATION + 1).relaxed_limits);
    }
}

TEST_F(LevelZero, TheFreePolicyReachesTheDriver) {
    const std::array<uint32_t, 3> flags{0, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
                                        ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE};
    for (size_t policy = 0; policy <= flags.size(); ++policy) {
        const ZeParams params = ze_.ze_params(kShared);
        ASSERT_OK(umfLevelZeroMemoryProviderParamsSetFreePolicy(
            params.get(), static_cast<umf_level_zero_memory_provider_free_policy_t>(policy)));
        if (policy == flags.size()) {
            EXPECT_EQ(try_create(params), kArg);
            continue;
        }
        probe(create(params), 64);
        EXPECT_EQ(last_free_policy(), flags.at(policy));
    }
}

TEST_F(LevelZero, DriverResultsMapToCodesAndTheNativeQueryGivesOnlyTheNumber) {
    const Provider provider = create(ze_.ze_params(kDevice));
    void* ptr = nullptr;
    driver().fail(nullptr, 1, ZE_RESULT_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), 1, 0, &ptr), kArg);
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), 1024 * kGiB, 0, &ptr), kSpecific);
    EXPECT_NE(std::string(umfxLastErrorText()).find("out of device memory"), std::string::npos);

    const char* text = "untouched";
    int32_t code = 0;
    EXPECT_EQ(umfMemoryProviderGetLastNativeError(provider.get(), &text, &code), kUnsupported);
    EXPECT_EQ(code, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    EXPECT_STREQ(text, "untouched");
}

TEST_F(LevelZero, AllocationsAreMadeResidentOrNotMadeAtAll) {
    const Provider provider = create_resident_on({ze_.device(1), ze_.device(0)});
    EXPECT_EQ(probe(provider, 64).resident_devices, 0b11U);

    void* ptr = nullptr;
    driver().fail(kMakeResident, 2, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), 64, 0, &ptr), kOom);
    EXPECT_EQ(ptr, nullptr);
    EXPECT_EQ(driver().live("memory"), 0U);
}

TEST_F(LevelZero, AResidencyChangeVisitsEachRegionOfThisProviderOnce) {
    const Provider provider = create_resident_on({});
    const Provider bystander = create_resident_on({});
    const Pool slabs = make_disjoint_pool(provider.get());
    const Pool direct = make_pool(umfProxyPoolOps(), provider.get());
    const Pool other = make_pool(umfProxyPoolOps(), bystander.get());
    const std::array blocks{umfPoolMalloc(slabs.get(), 64), umfPoolMalloc(slabs.get(), 64),
                            umfPoolMalloc(direct.get(), 64)};
    void* foreign = umfPoolMalloc(other.get(), 64);
    EXPECT_OK(umfPoolFree(direct.get(), umfPoolMalloc(direct.get(), 64)));

    for (const bool add : {true, false}) {
        const size_t calls = driver().calls(nullptr);
        ASSERT_OK(change(provider, 1, add));
        EXPECT_EQ(change(provider, 1, add), kArg);
        EXPECT_EQ(driver().calls(nullptr) - calls, 2U);
        for (void* block : blocks) {
            EXPECT_EQ(describe(block).resident_devices, add ? 0b10U : 0U);
        }
        EXPECT_EQ(probe(provider, 64).resident_devices, add ? 0b10U : 0U);
        EXPECT_EQ(describe(foreign).resident_devices, 0U);
    }
}

TEST_F(LevelZero, AFailedResidencyChangeStopsButKeepsTheNewSet) {
    const Provider provider = create_resident_on({});
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    for (int block = 0; block < 3; ++block) {
        ASSERT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
    }
    const size_t calls = driver().calls(kMakeResident);
    driver().fail(kMakeResident, 2, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    EXPECT_EQ(change(provider, 0, true), kSpecific);
    EXPECT_EQ(driver().calls(kMakeResident) - calls, 2U);
    EXPECT_EQ(probe(provider, 64).resident_devices, 0b01U);
}

TEST_F(LevelZero, AResidencyChangeRefusesOtherProviders) {
    EXPECT_EQ(change(nullptr, 0, true), kArg);
    EXPECT_EQ(change(make_os_provider(), 0, true), kArg);
    const Provider provider = create_resident_on({});
    EXPECT_EQ(umfLevelZeroMemoryProviderResidentDeviceChange(provider.get(), nullptr, true), kArg);
}

TEST_F(LevelZero, NoBlockMissesAResidencyChangeThatRacesWithIt) {
    const Provider provider = create_resident_on({});
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    for (size_t round = 0; round < rounds(60); ++round) {
        const bool add = round % 2 == 0;
        std::vector<void*> blocks;
        std::atomic<int> progress = 0;
        std::thread allocator([&] {
            for (; progress < 16; ++progress) {
                blocks.push_back(umfPoolMalloc(pool.get(), 64));
                EXPECT_OK(umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 64)));
            }
        });
        while (progress < 2) {
            std::this_thread::yield();
        }
        EXPECT_OK(change(provider, 0, add));
        allocator.join();
        for (void* block : blocks) {
            EXPECT_EQ(describe(block).resident_devices, add ? 1U : 0U);
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
    }
}

TEST_F(LevelZero, AResidencyChangeHoldsNoAllocationUp) {
    const Provider provider = create_resident_on({});
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    ASSERT_NE(umfPoolMalloc(pool.get(), 64), nullptr);
    void* meanwhile = nullptr;
    EXPECT_TRUE(driver().overlaps(
        kMakeResident, [&] { EXPECT_OK(change(provider, 0, true)); },
        [&] { meanwhile = umfPoolMalloc(pool.get(), 64); }));
    EXPECT_EQ(describe(meanwhile).resident_devices, 1U);
}

TEST_F(LevelZero, TheCallerLearnsOnceThatItsEventIsFree) {
    const Provider provider = create(ze_.ze_params(kDevice));
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    const ZeEvent event;
    int notices = 0;
    const auto free_after = [&](void* ptr, ze_event_handle_t fence) {
        const auto notice = [](void* count) { ++*static_cast<int*>(count); };
        return umfxLevelZeroFreeAfterEvent(pool.get(), ptr, fence, notice, &notices);
    };
    EXPECT_EQ(free_after(block, nullptr), kArg);
    EXPECT_EQ(free_after(offset_by(block, 1), event.get()), kArg);
    driver().fail("zeEventQueryStatus", 1, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT);
    EXPECT_EQ(free_after(block, event.get()), kSpecific);

    ASSERT_OK(free_after(block, event.get()));
    EXPECT_EQ(pending_blocks(pool), 1U);
    EXPECT_EQ(notices, 0);
    EXPECT_ZE(zeEventHostSignal(event.get()));
    EXPECT_EQ(pending_blocks(pool), 0U);
    EXPECT_EQ(notices, 1);
}

} // namespace
} // namespace umf::test
