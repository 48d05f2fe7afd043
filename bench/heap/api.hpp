// The four calls that the patterns make, on the interface that the build chose: the C library's, a
// scalable pool's, or mimalloc's own. Each costs one indirect call.
#pragma once

#include <cstdio>
#include <cstdlib>

#if defined(HEAP_API_POOL)
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>
#elif defined(HEAP_API_MIMALLOC)
#include <dlfcn.h>
#endif

namespace umf::bench {

inline void require(bool holds, const char* what) {
    if (!holds) [[unlikely]] {
        std::fprintf(stderr, "failed: %s\n", what);
        std::_Exit(1);
    }
}

namespace api {

#if defined(HEAP_API_POOL)

inline umf_memory_pool_handle_t create_pool() {
    umf_os_memory_provider_params_handle_t params = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t made = nullptr;
    require(umfOsMemoryProviderParamsCreate(&params) == UMF_RESULT_SUCCESS &&
                umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider) ==
                    UMF_RESULT_SUCCESS &&
                umfOsMemoryProviderParamsDestroy(params) == UMF_RESULT_SUCCESS &&
                umfPoolCreate(umfScalablePoolOps(), provider, nullptr, 0, &made) ==
                    UMF_RESULT_SUCCESS,
            "create the pool");
    return made;
}

// It is never destroyed, so that the final resident memory shows what a live pool keeps.
inline auto* const pool = create_pool();

inline void* malloc(size_t size) {
    return umfPoolMalloc(pool, size);
}
inline void* calloc(size_t count, size_t size) {
    return umfPoolCalloc(pool, count, size);
}
inline void* realloc(void* block, size_t size) {
    return umfPoolRealloc(pool, block, size);
}
inline void free(void* block) {
    require(umfPoolFree(pool, block) == UMF_RESULT_SUCCESS, "free");
}

#elif defined(HEAP_API_MIMALLOC)

// The runner preloads the library.
template <class Function>
Function* find(const char* name) {
    void* function = dlsym(RTLD_DEFAULT, name);
    require(function != nullptr, name);
    return reinterpret_cast<Function*>(function);
}

inline auto* const malloc = find<void*(size_t)>("mi_malloc");
inline auto* const calloc = find<void*(size_t, size_t)>("mi_calloc");
inline auto* const realloc = find<void*(void*, size_t)>("mi_realloc");
inline auto* const free = find<void(void*)>("mi_free");

#else

using std::calloc;
using std::free;
using std::malloc;
using std::realloc;

#endif

} // namespace api
} // namespace umf::bench
