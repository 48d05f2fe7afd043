// The rules that every GPU provider shares.
#include "gpu/gpu_rig.hpp"
#include "support/builtin.hpp"
#include "support/system.hpp"

#include <umf/experimental/ctl.h>
#include <umf/experimental/memory_properties.h>

namespace umf::test {
namespace {

using GpuProvider = GpuTest;
using GpuProviderFailure = TestDriverTest;

constexpr size_t kSize = 100'000;

void* allocate(const Provider& provider, size_t size = kSize, size_t alignment = 0) {
    void* ptr = nullptr;
    EXPECT_OK(umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr));
    return ptr;
}

std::string name_of(const Provider& provider) {
    const char* name = "";
    EXPECT_OK(umfMemoryProviderGetName(provider.get(), &name));
    return name;
}

uint64_t property_of(const void* ptr, umf_memory_property_id_t id, size_t expected_size) {
    umf_memory_properties_handle_t properties = nullptr;
    size_t size = 0;
    uint64_t value = 0;
    EXPECT_OK(umfGetMemoryPropertiesHandle(ptr, &properties));
    EXPECT_OK(umfGetMemoryPropertySize(properties, id, &size));
    EXPECT_EQ(size, expected_size) << id;
    EXPECT_OK(umfGetMemoryProperty(properties, id, &value, size));
    return value;
}

TEST_F(GpuProvider, ServesEachTypeOfMemory) {
    for (const umf_usm_memory_type_t type : kMemoryTypes) {
        const Provider provider = rig_.make_provider(0, type);
        void* ptr = allocate(provider, kSize, 256);
        ASSERT_NE(ptr, nullptr);
        EXPECT_EQ(address_of(ptr) % 256, 0U);
        EXPECT_EQ(rig_.type_of(ptr), type);
        rig_.access().fill(ptr, kSize, type);
        const bool on_device = type == UMF_MEMORY_TYPE_DEVICE;
        EXPECT_TRUE((on_device ? rig_.access() : MemoryAccess::host()).holds(ptr, kSize, type));
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kSize));
        EXPECT_OK(umfMemoryProviderFree(provider.get(), nullptr, 0));
        rig_.expect_thread_state_kept();
    }
}

TEST_F(GpuProvider, RefusesMissingParamsAndUnknownTypes) {
    umf_memory_provider_handle_t provider = nullptr;
    EXPECT_EQ(umfMemoryProviderCreate(rig_.ops(), nullptr, &provider), kArg);
    const auto params = rig_.params(0, UMF_MEMORY_TYPE_UNKNOWN, nullptr);
    EXPECT_EQ(umfMemoryProviderCreate(rig_.ops(), params.get(), &provider), kArg);
    EXPECT_EQ(provider, nullptr);
}

TEST_F(GpuProvider, EachInstanceHasItsOwnName) {
    const Provider plain = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const Provider named =
        rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE, std::string(100, 'n').c_str());
    EXPECT_EQ(name_of(plain), rig_.facts().provider_name);
    EXPECT_EQ(name_of(named), std::string(63, 'n'));
    const char* name = nullptr;
    ASSERT_OK(rig_.ops()->get_name(nullptr, &name));
    EXPECT_STREQ(name, rig_.facts().provider_name);
}

TEST_F(GpuProvider, NeitherPurgesNorSplitsNorMerges) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    void* ptr = allocate(provider);
    EXPECT_EQ(umfMemoryProviderPurgeLazy(provider.get(), ptr, kSize), kUnsupported);
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider.get(), ptr, kSize), kUnsupported);
    EXPECT_EQ(umfMemoryProviderAllocationSplit(provider.get(), ptr, kSize, 4096), kUnsupported);
    EXPECT_EQ(umfMemoryProviderAllocationMerge(provider.get(), ptr, offset_by(ptr, 4096), kSize),
              kUnsupported);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kSize));
}

TEST_F(GpuProvider, PropertiesTellTheTypeContextAndDevice) {
    for (int device = 0; device < rig_.device_count(); ++device) {
        const Provider provider = rig_.make_provider(device, UMF_MEMORY_TYPE_DEVICE);
        const Pool pool = make_disjoint_pool(provider.get());
        void* ptr = umfPoolMalloc(pool.get(), 64);
        EXPECT_EQ(property_of(ptr, UMF_MEMORY_PROPERTY_POINTER_TYPE, sizeof(umf_usm_memory_type_t)),
                  UMF_MEMORY_TYPE_DEVICE);
        EXPECT_EQ(property_of(ptr, UMF_MEMORY_PROPERTY_CONTEXT, sizeof(void*)),
                  address_of(rig_.context_property(device)));
        EXPECT_EQ(property_of(ptr, UMF_MEMORY_PROPERTY_DEVICE, rig_.device_property_size()),
                  rig_.device_property(device));

        umf_memory_properties_handle_t properties = nullptr;
        size_t size = 0;
        ASSERT_OK(umfGetMemoryPropertiesHandle(ptr, &properties));
        EXPECT_EQ(umfGetMemoryPropertySize(properties, UMF_MEMORY_PROPERTY_MAX_RESERVED, &size),
                  kArg);
    }
}

TEST_F(GpuProvider, InstancesKeepToTheirDeviceAndOutliveEachOther) {
    constexpr int kInstances = 12;
    std::vector<Provider> providers(kInstances);
    for (int index = 0; index < kInstances; ++index) {
        providers[index] = rig_.make_provider(index % rig_.device_count(), UMF_MEMORY_TYPE_DEVICE);
    }
    for (int first = 0; first < kInstances; providers[first++].reset()) {
        for (int index = first; index < kInstances; ++index) {
            void* ptr = allocate(providers[index]);
            EXPECT_EQ(rig_.device_of(ptr), index % rig_.device_count());
            EXPECT_OK(umfMemoryProviderFree(providers[index].get(), ptr, kSize));
        }
        rig_.expect_thread_state_kept();
    }
}

TEST_F(GpuProvider, StatisticsFollowRequestedSizesEvenIfAFreeOmitsItsOwn) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const auto statistic = [&](const char* leaf) {
        size_t value = SIZE_MAX;
        EXPECT_OK(umfCtlGet("umf.provider.by_handle.{}.stats.{}", &value, sizeof value,
                            provider.get(), leaf));
        return value;
    };
    EXPECT_EQ(statistic("peak_memory"), 0U);
    void* ptr = allocate(provider);
    EXPECT_EQ(statistic("allocated_memory"), kSize);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
    EXPECT_EQ(statistic("allocated_memory"), 0U);
    EXPECT_EQ(statistic("peak_memory"), kSize);
}

TEST_F(GpuProviderFailure, TheHostCannotTouchDeviceMemory) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    void* ptr = allocate(provider);
    EXPECT_EQ(access_at(ptr), Access::kNone);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kSize));
}

TEST_F(GpuProviderFailure, TheDriversResultIsKeptForTheFailingThread) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    const auto native_code = [&] {
        const char* text = nullptr;
        int32_t code = 0;
        umfMemoryProviderGetLastNativeError(provider.get(), &text, &code);
        return code;
    };
    void* ptr = nullptr;
    driver().fail(nullptr, 1, rig_.facts().device_fault);
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), kSize, 0, &ptr), kSpecific);
    EXPECT_EQ(native_code(), rig_.facts().device_fault);
    std::thread([&] { EXPECT_EQ(native_code(), 0); }).join();

    driver().fail(nullptr, 1, rig_.facts().out_of_memory);
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), kSize, 0, &ptr), kOom);
}

} // namespace
} // namespace umf::test
