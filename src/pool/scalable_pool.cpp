#include "pool/scalable_pool.hpp"

#include "heap/arenas.hpp"
#include "pool/full_heap.hpp"

namespace umf {
namespace {

class ScalablePool final : public full_heap::FullHeap<heap::Arenas> {
public:
    using Parameters = ScalableParams;

    static Result<Owned<ScalablePool>> create(Provider& provider, const ScalableParams& params) {
        auto pool = make<ScalablePool>(provider, params);
        UMF_TRY(pool);
        UMF_TRY((*pool)->start());
        return pool;
    }

    ScalablePool(Provider& provider, const heap::ArenaSpec& spec) : FullHeap(provider, spec) {}
};

} // namespace

const umf_memory_pool_ops_t* scalable_pool_ops() {
    return PoolTable::of<ScalablePool>();
}

} // namespace umf
