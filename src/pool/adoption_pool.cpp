#include "pool/adoption_pool.hpp"

#include "core/builtin_provider.hpp"

namespace umf {
namespace {

// The pool's state is its stand-in provider.
Result<Range> block_at(void* state, const void* pointer) {
    const Region* region = find_region(pointer);
    if (region == nullptr || &Pool::of(*region).tracker().stand_in() != state) {
        return fail(kInvalidArgument, "%p is in no block of this adoption pool", pointer);
    }
    return region->range;
}

umf_result_t initialize(umf_memory_provider_handle_t handle, const void* /*params*/, void** state) {
    Provider* provider = Provider::from(handle);
    if (provider == nullptr || &provider->real() == provider) {
        return fail(kInvalidArgument, "an adoption pool needs tracking");
    }
    *state = provider;
    return kOk;
}

template <class... Ignored>
void* refuse_allocation(Ignored... /*arguments*/) {
    fail(kNotSupported, "an adoption pool allocates nothing; give it memory with umfxPoolAdopt");
    return nullptr;
}

umf_result_t usable_size(void* state, const void* pointer, size_t* out) {
    if (out == nullptr) {
        return fail_null();
    }
    auto block = pointer != nullptr ? block_at(state, pointer) : Range{};
    UMF_TRY(block);
    *out = block->end() - address_of(pointer);
    return kOk;
}

umf_result_t free_block(void* state, void* pointer) {
    if (pointer == nullptr) {
        return kOk;
    }
    auto block = block_at(state, pointer);
    UMF_TRY(block);
    if (block->pointer() != pointer) {
        return fail(kInvalidArgument, "%p is not the start of its block", pointer);
    }
    return static_cast<Provider*>(state)->free(pointer, block->size);
}

umf_result_t get_name(void* /*state*/, const char** out) {
    if (out == nullptr) {
        return fail_null();
    }
    *out = "adoption";
    return kOk;
}

} // namespace

// The tracker releases the blocks that are left at the end.
constinit const umf_memory_pool_ops_t kAdoptionPoolOps = {
    .version = UMF_POOL_OPS_VERSION_CURRENT,
    .initialize = initialize,
    .finalize = [](void* /*state*/) { return kOk; },
    .malloc = refuse_allocation,
    .calloc = refuse_allocation,
    .realloc = refuse_allocation,
    .aligned_malloc = refuse_allocation,
    .malloc_usable_size = usable_size,
    .free = free_block,
    .get_last_allocation_error = [](void* /*state*/) { return kNotSupported; },
    .get_name = get_name,
    .ext_ctl = nullptr,
    .ext_trim_memory = nullptr};

umf_result_t adopt(Pool& pool, Range range, bool transferred) {
    if (pool.ops().initialize != initialize) {
        return fail(kInvalidArgument, "only a pool made from umfxAdoptionPoolOps adopts memory");
    }
    if (range.base == 0 || range.size == 0 || range.last() < range.base) {
        return fail(kInvalidArgument, "%zu bytes at %p are no memory", range.size, range.pointer());
    }
    if (find_region(range.pointer()) != nullptr) {
        return fail(kInvalidArgument, "%p belongs to a pool already", range.pointer());
    }
    if (BuiltinProvider* builtin = pool.provider().builtin()) {
        UMF_TRY(builtin->check_adoptable(range, transferred));
    }
    return pool.adopt(range, !transferred);
}

} // namespace umf
