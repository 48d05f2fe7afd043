#include "support/minimal_provider.hpp"

#include <cstdlib>
#include <cstring>

namespace umf::test {

umf_memory_provider_ops_t minimal_provider_ops() {
    umf_memory_provider_ops_t ops{};
    ops.version = UMF_PROVIDER_OPS_VERSION_CURRENT;
    ops.initialize = [](const void* params, void** state) {
        *state = const_cast<void*>(params);
        return kOk;
    };
    ops.finalize = [](void*) { return kOk; };
    ops.alloc = [](void*, size_t, size_t, void**) { return kOom; };
    ops.free = [](void*, void*, size_t) { return kArg; };
    ops.get_last_native_error = [](void*, const char**, int32_t*) { return kUnsupported; };
    ops.get_recommended_page_size = [](void*, size_t, size_t*) { return kOk; };
    ops.get_min_page_size = [](void*, const void*, size_t*) { return kOk; };
    ops.get_name = [](void*, const char** name) {
        *name = "minimal";
        return kOk;
    };
    ops.get_cache_line_size = [](void*, size_t* out) {
        *out = 64;
        return kOk;
    };
    return ops;
}

Provider make_malloc_provider() {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    // The word before each block keeps the address that malloc gave.
    ops.alloc = [](void*, size_t size, size_t alignment, void** out) {
        const size_t step = std::max<size_t>(alignment, 16);
        void* whole = size < kGiB && step < kGiB ? std::malloc(size + step + 16) : nullptr;
        if (whole == nullptr) {
            return kOom;
        }
        *out = pointer_to(round_up(address_of(whole) + 8, step) + (alignment == 0 ? 8 : 0));
        std::memcpy(static_cast<void**>(*out) - 1, &whole, sizeof whole);
        return kOk;
    };
    ops.free = [](void*, void* ptr, size_t) {
        std::free(ptr != nullptr ? static_cast<void**>(ptr)[-1] : nullptr);
        return kOk;
    };
    ops.get_recommended_page_size = [](void*, size_t, size_t*) { return kUnsupported; };
    ops.get_min_page_size = [](void*, const void*, size_t*) { return kUnsupported; };
    return make_provider(&ops, nullptr);
}

Provider make_provider_over_pool(umf_memory_pool_handle_t pool) {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void* state, size_t size, size_t alignment, void** out) {
        auto* outer = static_cast<umf_memory_pool_handle_t>(state);
        *out = alignment != 0 ? umfPoolAlignedMalloc(outer, size, alignment)
                              : umfPoolMalloc(outer, size);
        return *out != nullptr ? kOk : kOom;
    };
    ops.free = [](void* state, void* ptr, size_t) {
        return umfPoolFree(static_cast<umf_memory_pool_handle_t>(state), ptr);
    };
    return make_provider(&ops, pool);
}

} // namespace umf::test
