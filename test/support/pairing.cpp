#include "support/pairing.hpp"

#include "support/builtin.hpp"
#include "support/device_like_provider.hpp"
#include "support/minimal_provider.hpp"

namespace umf::test {
namespace {

PoolKind with_default_params(const char* name, const umf_memory_pool_ops_t* ops) {
    return {name, [ops](umf_memory_provider_handle_t provider, umf_pool_create_flags_t flags) {
                return make_pool(ops, provider, nullptr, flags);
            }};
}

} // namespace

std::string Pairing::skip_reason() const {
    const std::string reason = pool.skip_reason ? pool.skip_reason() : "";
    return reason.empty() && provider.skip_reason ? provider.skip_reason() : reason;
}

PoolKind proxy_pool_kind() {
    PoolKind kind = with_default_params("Proxy", umfProxyPoolOps());
    kind.pools_memory = false;
    return kind;
}

PoolKind disjoint_pool_kind() {
    return with_default_params("Disjoint", umfDisjointPoolOps());
}

PoolKind scalable_pool_kind() {
    PoolKind kind = with_default_params("Scalable", umfScalablePoolOps());
    kind.full_heap = true;
    return kind;
}

std::vector<PoolKind> core_pool_kinds() {
    return {proxy_pool_kind(), disjoint_pool_kind(), scalable_pool_kind()};
}

ProviderKind private_os_kind() {
    return {"Private", [] { return make_os_provider(); }};
}

ProviderKind inaccessible_os_kind() {
    return {"Inaccessible", [] { return make_os_provider({.protection = UMF_PROTECTION_NONE}); },
            MemoryAccess::none()};
}

ProviderKind anonymous_shared_os_kind() {
    return {"Shared", make_shared_os_provider};
}

ProviderKind named_shared_os_kind() {
    return {"Named", [] {
                return make_os_provider(
                    {.visibility = UMF_MEM_MAP_SHARED, .shm_name = unique_name()});
            }};
}

ProviderKind fixed_kind() {
    return {"Fixed", [] { return make_fixed_provider(256 * kMiB); }};
}

ProviderKind device_like_kind() {
    const auto make = [] {
        const auto device = std::make_shared<DeviceLikeProvider>();
        return device->create(device);
    };
    return {"DeviceLike", make, MemoryAccess::none()};
}

ProviderKind malloc_kind() {
    return {"Malloc", make_malloc_provider};
}

std::vector<Pairing> pairings(const std::vector<PoolKind>& pools,
                              const std::vector<ProviderKind>& providers) {
    std::vector<Pairing> all;
    for (const PoolKind& pool : pools) {
        for (const ProviderKind& provider : providers) {
            all.push_back({pool, provider});
        }
    }
    return all;
}

std::string pairing_name(const testing::TestParamInfo<Pairing>& info) {
    return info.param.name();
}

std::ostream& operator<<(std::ostream& out, const Pairing& pairing) {
    return out << pairing.name();
}

void PairingTest::SetUp() {
    if (const std::string reason = GetParam().skip_reason(); !reason.empty()) {
        GTEST_SKIP() << reason;
    }
    provider_ = provider_kind().make();
    ASSERT_TRUE(provider_);
    pool_ = pool_kind().make(provider_.get(), 0);
    ASSERT_TRUE(pool_);
}

void* PairingTest::allocate_filled(size_t size, uint64_t seed) {
    void* block = umfPoolMalloc(pool_.get(), size);
    if (block == nullptr) {
        ADD_FAILURE() << "no block of " << size << " bytes: " << umfxLastErrorText();
    } else {
        memory().fill(block, size, seed);
    }
    return block;
}

} // namespace umf::test
