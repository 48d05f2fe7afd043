// A pool over a provider, described so that the common suites can run on it.
#pragma once

#include "support/owners.hpp"
#include "support/pattern.hpp"

#include <functional>
#include <string>
#include <vector>

namespace umf::test {

/// Gives the reason to skip on this machine, or nothing.
using SkipReason = std::function<std::string()>;

struct ProviderKind {
    /// Letters and digits: it becomes part of test names.
    std::string name;
    /// May be called several times in a process, and in its peers.
    std::function<Provider()> make;
    MemoryAccess access = MemoryAccess::host();
    SkipReason skip_reason = {};
    /// The tests keep the bytes that they ask for well below this; at least 4 MiB.
    size_t capacity = 256 * kMiB;
    size_t max_alignment = 8 * kMiB;
    /// Whether umfxIPCOpen() takes its handles.
    bool opens_without_pool = true;
};

struct PoolKind {
    std::string name;
    std::function<Pool(umf_memory_provider_handle_t, umf_pool_create_flags_t)> make;
    /// Has calloc and realloc.
    bool full_heap = false;
    /// Keeps memory for reuse, and has a usable size and trim. Only the proxy pool does not.
    bool pools_memory = true;
    /// With no live block, a trim to 0 frees every provider allocation.
    bool trim_frees_all = true;
    SkipReason skip_reason = {};
};

struct Pairing {
    PoolKind pool;
    ProviderKind provider;

    std::string name() const { return pool.name + "_" + provider.name; }
    std::string skip_reason() const;
};

PoolKind proxy_pool_kind();
PoolKind disjoint_pool_kind();
PoolKind scalable_pool_kind();
/// The three above.
std::vector<PoolKind> core_pool_kinds();

ProviderKind private_os_kind();
ProviderKind inaccessible_os_kind();
ProviderKind anonymous_shared_os_kind();
ProviderKind named_shared_os_kind();
ProviderKind fixed_kind();
ProviderKind device_like_kind();
ProviderKind malloc_kind();

/// Each pool over each provider.
std::vector<Pairing> pairings(const std::vector<PoolKind>& pools,
                              const std::vector<ProviderKind>& providers);

std::string pairing_name(const testing::TestParamInfo<Pairing>& info);
std::ostream& operator<<(std::ostream& out, const Pairing& pairing);

/// A fixture with a provider and a pool of the pairing.
class PairingTest : public testing::TestWithParam<Pairing> {
protected:
    void SetUp() override;

    static const PoolKind& pool_kind() { return GetParam().pool; }
    static const ProviderKind& provider_kind() { return GetParam().provider; }
    static const MemoryAccess& memory() { return GetParam().provider.access; }

    /// A block with the seed's pattern. Null fails the test.
    void* allocate_filled(size_t size, uint64_t seed);

    Provider provider_;
    Pool pool_;
};

} // namespace umf::test
