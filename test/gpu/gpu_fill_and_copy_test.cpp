// What a GPU provider offers to pools whose memory the host can't touch.
#include "gpu/bare_provider.hpp"

namespace umf::test {
namespace {

using GpuFillAndCopy = GpuTest;

TEST_F(GpuFillAndCopy, DeviceMemoryNeedsThemAndHostMemoryDoesNot) {
    for (const umf_usm_memory_type_t type : {UMF_MEMORY_TYPE_HOST, UMF_MEMORY_TYPE_DEVICE}) {
        const BareProvider provider(rig_.params(0, type, nullptr));
        EXPECT_EQ(provider->traits().host_accessible, type == UMF_MEMORY_TYPE_HOST);
    }
}

TEST_F(GpuFillAndCopy, EachTouchesItsRangeAloneAndIsCompleteOnReturn) {
    constexpr size_t kPart = kMiB + 1;
    for (const auto& params : rig_.params_of_each_mode()) {
        const BareProvider provider(params);
        void* first = nullptr;
        ASSERT_OK(provider->alloc(4 * kPart, 0).store(&first));
        const auto part = [&](size_t index) { return offset_by(first, index * kPart); };
        for (size_t index = 0; index < 4; ++index) {
            rig_.access().fill(part(index), kPart, index);
        }
        EXPECT_OK(provider->copy(part(2), part(1), kPart));
        EXPECT_OK(provider->fill_with_zeros({address_of(part(1)), kPart}));
        rig_.expect_thread_state_kept();
        std::vector<char> cleared(kPart, 1);
        rig_.copy(cleared.data(), part(1), kPart);
        EXPECT_TRUE(cleared == std::vector<char>(kPart));
        EXPECT_TRUE(rig_.access().holds(part(0), kPart, 0));
        EXPECT_TRUE(rig_.access().holds(part(2), kPart, 1));
        EXPECT_TRUE(rig_.access().holds(part(3), kPart, 3));
        EXPECT_OK(provider->free(first, 4 * kPart));
    }
}

} // namespace
} // namespace umf::test
