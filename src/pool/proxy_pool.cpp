// A pool whose every block is one allocation from the provider.
#include "heap/direct_blocks.hpp"
#include "pool/block_pool.hpp"

#include <umf/pools/pool_proxy.h>

namespace umf {
namespace {

class ProxyPool final : public BlockPool {
public:
    struct Parameters : NoParams<Parameters> {
        static constexpr const char* kDefaultName = "proxy";
    };

    static Result<Owned<ProxyPool>> create(Provider& provider, const Parameters& /*params*/) {
        return make<ProxyPool>(provider);
    }

    explicit ProxyPool(Provider& provider)
        : BlockPool(provider, nullptr, &blocks_), blocks_(regions()) {}

private:
    Result<void*> allocate(size_t size, size_t alignment) override {
        UMF_TRY(enter_slow_path());
        auto block = blocks_.allocate(size, alignment);
        set_last_error(block.code());
        return block;
    }

    umf_result_t deallocate(void* pointer) override {
        return pointer != nullptr ? BlockPool::deallocate(pointer) : provider().free(nullptr, 0);
    }

    umf_result_t usable_size(const void* /*pointer*/, size_t* out) override {
        if (out == nullptr) {
            return fail_null();
        }
        *out = 0;
        return fail(kNotSupported, "a proxy pool does not report usable sizes");
    }

    heap::DirectBlocks blocks_;
};

} // namespace
} // namespace umf

UMF_PUBLIC const umf_memory_pool_ops_t* umfProxyPoolOps(void) {
    return umf::PoolTable::of<umf::ProxyPool>();
}
