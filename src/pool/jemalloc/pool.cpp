// A full heap whose slabs and large blocks come from jemalloc arenas. The thread caches are ours:
// jemalloc's can't tell a bad free, and can't be emptied by another thread.
#include "core/api_calls.hpp"
#include "pool/full_heap.hpp"
#include "pool/jemalloc/blocks.hpp"

#include <umf/pools/pool_jemalloc.h>

namespace umf {

struct JemallocParams : Params<JemallocParams> {
    static constexpr const char* kDefaultName = "jemalloc";

    size_t arena_count = 0;
};

namespace {

umf_result_t check_provider(Provider& provider) {
    size_t page = 0;
    UMF_TRY(provider.min_page_size(nullptr, &page));
    if (!provider.can_split(std::max<size_t>(page, 1))) {
        return fail(kNotSupported, "the jemalloc pool needs a provider that can split its "
                                   "allocations; use the scalable pool");
    }
    return kOk;
}

class JemallocPool final : public full_heap::FullHeap<jemalloc::Blocks> {
public:
    using Parameters = JemallocParams;

    static Result<Owned<JemallocPool>> create(Provider& provider, const JemallocParams& params) {
        if (params.arena_count > jemalloc::kMostArenas) {
            return fail(kInvalidArgument, "jemalloc has at most %zu arenas, not %zu",
                        jemalloc::kMostArenas, params.arena_count);
        }
        UMF_TRY(check_provider(provider));
        auto pool = make<JemallocPool>(provider);
        UMF_TRY(pool);
        UMF_TRY((*pool)->arena_.start(params.arena_count));
        UMF_TRY((*pool)->start());
        return pool;
    }

    explicit JemallocPool(Provider& provider)
        : FullHeap(provider,
                   {.request_alignment = heap::alignment_of(provider.min_page_size_or_zero())}) {}

private:
    Result<void*> allocate_aligned(size_t size, size_t alignment) override {
        if (alignment == 0) {
            return fail(kOutOfMemory, "an aligned allocation needs an alignment above 0");
        }
        return Pool::allocate_aligned(size, alignment);
    }

    // Room is made at once: the next resort, a small block with no slab, costs five pages here.
    Result<uintptr_t> acquire_slab(size_t size) override {
        auto slab = FullHeap::acquire_slab(size);
        return !slab && reclaim({Reclaim::ToProvider, true}) ? FullHeap::acquire_slab(size) : slab;
    }

    // The store may have had the room all along, in extents that other arenas kept.
    bool give_back_unused(Reclaim step) override {
        if (step.level != Reclaim::WithinPool) {
            arena_.stop_caching();
        }
        return FullHeap::give_back_unused(step) || step.level != Reclaim::WithinPool;
    }
};

} // namespace
} // namespace umf

using namespace umf;

struct umf_jemalloc_pool_params_t : JemallocParams {};

UMF_PUBLIC const umf_memory_pool_ops_t* umfJemallocPoolOps(void) {
    return PoolTable::of<JemallocPool>();
}

UMF_PUBLIC umf_result_t umfJemallocPoolParamsCreate(umf_jemalloc_pool_params_handle_t* params) {
    return api::create_params(params);
}

UMF_PUBLIC umf_result_t umfJemallocPoolParamsDestroy(umf_jemalloc_pool_params_handle_t params) {
    return api::destroy_params(params);
}

UMF_PUBLIC umf_result_t umfJemallocPoolParamsSetNumArenas(umf_jemalloc_pool_params_handle_t params,
                                                          size_t arenas) {
    return api::set_param(params, &JemallocParams::arena_count, arenas);
}

UMF_PUBLIC umf_result_t umfJemallocPoolParamsSetName(umf_jemalloc_pool_params_handle_t params,
                                                     const char* name) {
    return api::set_name(params, name);
}
