#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/recording_provider.hpp"

#include <umf/experimental/memory_properties.h>
#include <umf/memory_provider_gpu.h>

namespace umf::test {
namespace {

constexpr auto kCustomId =
    static_cast<umf_memory_property_id_t>(UMF_MEMORY_PROPERTY_MAX_RESERVED + 1);

class Properties : public testing::Test {
protected:
    RecordingProvider record_{make_shared_os_provider()};
    Provider provider_ = record_.create();
    Pool pool_ = make_disjoint_pool(provider_.get());
};

TEST_F(Properties, DescribeTheRegionAndNotTheBlock) {
    void* first = umfPoolMalloc(pool_.get(), 64);
    const void* inside = offset_by(umfPoolMalloc(pool_.get(), 64), 10);
    EXPECT_EQ(properties_of(inside), properties_of(first));
    EXPECT_EQ(property<void*>(inside, UMF_MEMORY_PROPERTY_PROVIDER_HANDLE), provider_.get());
    EXPECT_EQ(property<void*>(inside, UMF_MEMORY_PROPERTY_POOL_HANDLE), pool_.get());
    EXPECT_EQ(property<uintptr_t>(inside, UMF_MEMORY_PROPERTY_BASE_ADDRESS), address_of(first));
    EXPECT_EQ(property<size_t>(inside, UMF_MEMORY_PROPERTY_BASE_SIZE), 64 * kKiB);
    EXPECT_EQ(
        property<size_t>(umfPoolMalloc(pool_.get(), 3 * kMiB + 1), UMF_MEMORY_PROPERTY_BASE_SIZE),
        3 * kMiB + 1);
}

TEST_F(Properties, BufferIdsAreNeverReused) {
    std::set<uint64_t> ids = {0};
    for (int round = 0; round < 20; ++round) {
        void* block = umfPoolMalloc(pool_.get(), 3 * kMiB);
        EXPECT_TRUE(ids.insert(property<uint64_t>(block, UMF_MEMORY_PROPERTY_BUFFER_ID)).second);
        EXPECT_OK(umfFree(block));
    }
}

TEST_F(Properties, ThePointerTypeIsFixedWhenTheRegionIsMade) {
    record_.property_value = UMF_MEMORY_TYPE_DEVICE;
    record_.fail(Op::kProperty, kUser);
    void* block = umfPoolMalloc(pool_.get(), 64);
    record_.property_value = UMF_MEMORY_TYPE_HOST;
    EXPECT_EQ(property<umf_usm_memory_type_t>(block, UMF_MEMORY_PROPERTY_POINTER_TYPE),
              UMF_MEMORY_TYPE_DEVICE);
}

TEST_F(Properties, OtherIdsGoToTheProviderWithTheRegionsBase) {
    void* block = umfPoolMalloc(pool_.get(), 64);
    record_.property_value = 42;
    record_.take_calls();
    EXPECT_EQ(property<uint32_t>(offset_by(block, 9), kCustomId), 42U);
    EXPECT_EQ(record_.calls(Op::kProperty),
              (std::vector<Call>{{Op::kProperty, block, 0, kCustomId}}));
    uint32_t value = 0;
    record_.fail(Op::kPropertySize, kUser);
    EXPECT_EQ(umfGetMemoryProperty(properties_of(block), kCustomId, &value, sizeof value), kUser);
    EXPECT_EQ(value, 0U);
}

TEST_F(Properties, AProviderWithoutThemGivesUnknownOrUnsupported) {
    umf_memory_provider_ops_t ops = RecordingProvider::ops();
    ops.ext_get_allocation_properties = nullptr;
    ops.ext_get_allocation_properties_size = nullptr;
    const Provider plain = record_.create(ops);
    const Pool pool = make_disjoint_pool(plain.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    EXPECT_EQ(property<umf_usm_memory_type_t>(block, UMF_MEMORY_PROPERTY_POINTER_TYPE),
              UMF_MEMORY_TYPE_UNKNOWN);
    uint64_t value = 0;
    EXPECT_EQ(umfGetMemoryProperty(properties_of(block), kCustomId, &value, sizeof value),
              kUnsupported);
}

TEST_F(Properties, AMappingHasThemButNoPool) {
    record_.property_value = UMF_MEMORY_TYPE_SHARED;
    void* block = umfPoolMalloc(pool_.get(), 3 * kMiB);
    void* seen = must_open(pool_, export_handle(offset_by(block, 100)));
    EXPECT_EQ(property<void*>(seen, UMF_MEMORY_PROPERTY_POOL_HANDLE), nullptr);
    EXPECT_NE(property<void*>(seen, UMF_MEMORY_PROPERTY_PROVIDER_HANDLE), nullptr);
    EXPECT_EQ(property<uintptr_t>(seen, UMF_MEMORY_PROPERTY_BASE_ADDRESS), address_of(seen) - 100);
    EXPECT_EQ(property<size_t>(seen, UMF_MEMORY_PROPERTY_BASE_SIZE), 3 * kMiB);
    EXPECT_EQ(property<umf_usm_memory_type_t>(seen, UMF_MEMORY_PROPERTY_POINTER_TYPE),
              UMF_MEMORY_TYPE_SHARED);
    EXPECT_OK(umfCloseIPCHandle(seen));
}

TEST_F(Properties, BadArgumentsAreRefused) {
    void* block = umfPoolMalloc(pool_.get(), 64);
    umf_memory_properties_handle_t none = nullptr;
    auto* properties = properties_of(block);
    uint64_t value = 0;
    size_t size = 0;
    const std::vector<umf_result_t> results = {
        umfGetMemoryPropertiesHandle(nullptr, &none),
        umfGetMemoryPropertiesHandle(&value, &none),
        umfGetMemoryPropertiesHandle(block, nullptr),
        umfGetMemoryProperty(nullptr, UMF_MEMORY_PROPERTY_BASE_SIZE, &value, sizeof value),
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_BASE_SIZE, nullptr, sizeof value),
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_BASE_SIZE, &value, 0),
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_BASE_SIZE, &value, sizeof value - 1),
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_INVALID, &value, sizeof value),
        umfGetMemoryPropertySize(properties, UMF_MEMORY_PROPERTY_INVALID, &size),
        umfGetMemoryPropertySize(properties, UMF_MEMORY_PROPERTY_BASE_SIZE, nullptr),
        umfGetMemoryPropertySize(nullptr, kCustomId, &size)};
    EXPECT_EQ(results, std::vector<umf_result_t>(results.size(), kArg));
    EXPECT_EQ(value + size, 0U);
    EXPECT_OK(umfGetMemoryPropertySize(nullptr, UMF_MEMORY_PROPERTY_BUFFER_ID, &size));
}

} // namespace
} // namespace umf::test
