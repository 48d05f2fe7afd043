#include "recorded_pool.hpp"
#include "support/minimal_provider.hpp"

namespace umf::test {
namespace {

class ProxyPool : public RecordedPoolTest {
protected:
    void SetUp() override { pool_ = make_pool(umfProxyPoolOps(), provider_.get(), pointer_to(1)); }
};

TEST_F(ProxyPool, EachCallIsOneProviderCallOfTheSameSize) {
    void* plain = allocate(100);
    void* aligned = umfPoolAlignedMalloc(pool_.get(), 5, kMiB);
    free({plain, aligned, nullptr});
    EXPECT_EQ(record_.calls(Op::kAlloc), (std::vector<Call>{request(100), request(5, kMiB)}));
    EXPECT_EQ(record_.calls(Op::kFree),
              (std::vector<Call>{{Op::kFree, plain, 100}, {Op::kFree, aligned, 5}, {Op::kFree}}));
}

TEST_F(ProxyPool, TheProvidersResultsComeThrough) {
    EXPECT_EQ(umfPoolMalloc(pool_.get(), 0), nullptr);
    EXPECT_EQ(record_.calls(Op::kAlloc), std::vector<Call>{request(0)});
    EXPECT_EQ(last_error(), kSpecific);
    void* block = allocate(100);
    record_.fail(Op::kFree, kUser, 1);
    EXPECT_EQ(umfPoolFree(pool_.get(), block), kUser);
    EXPECT_EQ(pool_of(block), pool_.get());
    free(block);
}

TEST_F(ProxyPool, SuccessWithNullIsTheLastErrorToo) {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void*, size_t, size_t, void** out) {
        *out = nullptr;
        return kOk;
    };
    const Provider provider = make_provider(&ops, nullptr);
    const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    EXPECT_EQ(umfPoolCalloc(pool.get(), 1, 1), nullptr);
    EXPECT_EQ(umfPoolMalloc(pool.get(), 100), nullptr);
    EXPECT_EQ(umfPoolGetLastAllocationError(pool.get()), kOk);
}

} // namespace
} // namespace umf::test
