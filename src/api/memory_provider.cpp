#include "core/api_calls.hpp"
#include "core/builtin_provider.hpp"
#include "core/provider.hpp"
#include "core/reclaim.hpp"
#include "ipc/offer.hpp"
#include "utils/range.hpp"
#include "utils/thread_state.hpp"

#include <umf/memory_provider.h>

using namespace umf;

namespace {

umf_result_t check_range(const void* provider, const void* pointer, size_t size,
                         const char* function = UMF_CALLER_NAME) {
    if (provider == nullptr || pointer == nullptr) {
        return fail_null(function);
    }
    return size != 0 ? kOk : fail({kInvalidArgument, function}, "%s was given size 0", function);
}

} // namespace

umf_result_t umfMemoryProviderCreate(const umf_memory_provider_ops_t* ops, const void* params,
                                     umf_memory_provider_handle_t* provider) {
    if (ops == nullptr || provider == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    return Provider::create(*ops, params).store(provider);
}

umf_result_t umfMemoryProviderDestroy(umf_memory_provider_handle_t provider) {
    if (provider == nullptr) {
        return kOk;
    }
    UMF_TRY(api::check_initialized());
    Provider& self = *Provider::from(provider);
    if (&self.real() != &self) {
        return fail(kInvalidArgument,
                    "the provider handle that a pool was given goes with the pool");
    }
    return self.destroy();
}

umf_result_t umfMemoryProviderAlloc(umf_memory_provider_handle_t provider, size_t size,
                                    size_t alignment, void** ptr) {
    if (provider == nullptr || ptr == nullptr) {
        return fail_null();
    }
    Provider& self = *Provider::from(provider);
    umf_result_t result = self.alloc(size, alignment, ptr);
    // Through a stand-in it is a pool that asks, and the retry starts above that pool.
    if (result != kOk && &self.real() == &self) {
        reclaim_and_retry(nullptr,
                          [&] { return (result = self.alloc(size, alignment, ptr)) == kOk; });
    }
    return result;
}

umf_result_t umfMemoryProviderFree(umf_memory_provider_handle_t provider, void* ptr, size_t size) {
    return provider ? Provider::from(provider)->free(ptr, size) : fail_null();
}

umf_result_t umfMemoryProviderGetLastNativeError(umf_memory_provider_handle_t provider,
                                                 const char** message, int32_t* code) {
    return provider && message && code ? Provider::from(provider)->last_native_error(message, code)
                                       : fail_null();
}

umf_result_t umfMemoryProviderGetRecommendedPageSize(umf_memory_provider_handle_t provider,
                                                     size_t size, size_t* out) {
    return provider && out ? Provider::from(provider)->recommended_page_size(size, out)
                           : fail_null();
}

umf_result_t umfMemoryProviderGetMinPageSize(umf_memory_provider_handle_t provider, const void* ptr,
                                             size_t* out) {
    return provider && out ? Provider::from(provider)->min_page_size(ptr, out) : fail_null();
}

umf_result_t umfMemoryProviderGetCacheLineSize(umf_memory_provider_handle_t provider,
                                               size_t* size) {
    return provider && size ? Provider::from(provider)->cache_line_size(size) : fail_null();
}

umf_result_t umfMemoryProviderGetName(umf_memory_provider_handle_t provider, const char** name) {
    return provider && name ? Provider::from(provider)->name(name) : fail_null();
}

umf_result_t umfMemoryProviderPurgeLazy(umf_memory_provider_handle_t provider, void* ptr,
                                        size_t size) {
    return provider && ptr ? Provider::from(provider)->purge_lazy(ptr, size) : fail_null();
}

umf_result_t umfMemoryProviderPurgeForce(umf_memory_provider_handle_t provider, void* ptr,
                                         size_t size) {
    return provider && ptr ? Provider::from(provider)->purge_force(ptr, size) : fail_null();
}

umf_result_t umfMemoryProviderAllocationSplit(umf_memory_provider_handle_t provider, void* ptr,
                                              size_t total, size_t first) {
    UMF_TRY(check_range(provider, ptr, first));
    if (first >= total) {
        return fail(kInvalidArgument, "a first part of %zu leaves nothing of %zu", first, total);
    }
    return Provider::from(provider)->split(ptr, total, first);
}

umf_result_t umfMemoryProviderAllocationMerge(umf_memory_provider_handle_t provider, void* low,
                                              void* high, size_t total) {
    UMF_TRY(check_range(provider, low, total));
    if (address_of(low) >= address_of(high) || address_of(high) - address_of(low) >= total) {
        return fail(kInvalidArgument, "%p is not inside the %zu bytes after %p", high, total, low);
    }
    return Provider::from(provider)->merge(low, high, total);
}

umf_result_t umfMemoryProviderGetIPCHandleSize(umf_memory_provider_handle_t provider,
                                               size_t* size) {
    return provider && size ? Provider::from(provider)->ipc_blob_size(size) : fail_null();
}

umf_result_t umfMemoryProviderGetIPCHandle(umf_memory_provider_handle_t provider, const void* ptr,
                                           size_t size, void* blob) {
    UMF_TRY(check_range(provider, ptr, size));
    if (blob == nullptr) {
        return fail_null();
    }
    Provider& self = *Provider::from(provider);
    if (self.traits().export_granule != 0 && !self.builtin()->starts_allocation(ptr)) {
        return fail(kInvalidArgument, "%p starts no allocation of this provider", ptr);
    }
    UMF_TRY(self.get_ipc_blob(ptr, size, blob));
    const umf_result_t served = ipc::serve_bare_blob();
    if (served != kOk) {
        report_cleanup(self.put_ipc_blob(blob));
    }
    return served;
}

umf_result_t umfMemoryProviderPutIPCHandle(umf_memory_provider_handle_t provider, void* blob) {
    return provider && blob ? Provider::from(provider)->put_ipc_blob(blob) : fail_null();
}

umf_result_t umfMemoryProviderOpenIPCHandle(umf_memory_provider_handle_t provider, void* blob,
                                            void** ptr) {
    return provider && blob && ptr ? Provider::from(provider)->open_ipc_blob(blob, ptr)
                                   : fail_null();
}

umf_result_t umfMemoryProviderCloseIPCHandle(umf_memory_provider_handle_t provider, void* ptr,
                                             size_t size) {
    UMF_TRY(check_range(provider, ptr, size));
    return Provider::from(provider)->close_ipc_mapping(ptr, size);
}

umf_result_t umfGetLastFailedMemoryProvider(umf_memory_provider_handle_t* provider) {
    return provider ? Result(peek_thread().last_failed_provider).store(provider) : fail_null();
}
