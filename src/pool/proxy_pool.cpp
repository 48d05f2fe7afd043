#include "pool/proxy_pool.hpp"

#include "heap/direct_blocks.hpp"
#include "pool/builtin_pool.hpp"

namespace umf {
namespace {

struct ProxyParams : Params<ProxyParams> {
    static constexpr const char* kDefaultName = "proxy";

    // This pool ignores what it is given.
    static Result<const ProxyParams*> from(const void* /*untyped*/) {
        static constinit const ProxyParams defaults;
        return &defaults;
    }
};

class ProxyPool final : public BuiltinPool {
public:
    using Parameters = ProxyParams;

    static Result<Owned<ProxyPool>> create(Provider& provider, const ProxyParams& /*params*/) {
        return make<ProxyPool>(provider);
    }

    explicit ProxyPool(Provider& provider)
        : BuiltinPool(PoolKind::Proxy, provider, nullptr, &blocks_), blocks_(provider) {}

private:
    Result<void*> allocate(size_t size, size_t alignment) override {
        UMF_TRY(enter_slow_path());
        auto block = with_retry([&] { return blocks_.allocate(size, alignment); });
        set_last_error(block.code());
        return block;
    }

    umf_result_t free(void* pointer) override {
        return pointer != nullptr ? BuiltinPool::free(pointer) : provider().free(nullptr, 0);
    }

    umf_result_t usable_size(const void* /*pointer*/, size_t& size) override {
        size = 0;
        return fail(kNotSupported, "a proxy pool does not report usable sizes");
    }

    heap::DirectBlocks blocks_;
};

} // namespace

constinit const umf_memory_pool_ops_t kProxyPoolOps = BuiltinPool::ops<ProxyPool>();

} // namespace umf
