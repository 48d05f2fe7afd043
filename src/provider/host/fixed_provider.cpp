// A provider that cuts up a buffer of the client's.
#include "core/api_calls.hpp"
#include "provider/host/range_provider.hpp"

#include <umf/providers/provider_fixed_memory.h>

namespace umf {

struct FixedParams : Params<FixedParams> {
    static constexpr const char* kDefaultName = "FIXED";

    Range buffer;
};

namespace {

constinit HostErrors errors({.success = UMF_FIXED_RESULT_SUCCESS,
                             .purge_force = UMF_FIXED_RESULT_ERROR_PURGE_FORCE_FAILED});

class FixedProvider final : public RangeProvider {
public:
    using Parameters = FixedParams;

    static Result<Owned<FixedProvider>> create(const FixedParams& params) {
        if (params.buffer.end() < params.buffer.base) {
            return fail(kInvalidArgument, "the buffer runs past the end of the address space");
        }
        auto provider = make<FixedProvider>();
        UMF_TRY(provider);
        UMF_TRY((*provider)->add_memory(params.buffer));
        return provider;
    }

    FixedProvider() : RangeProvider(errors, os::page_size()) {}
};

} // namespace
} // namespace umf

using namespace umf;
using ParamsHandle = umf_fixed_memory_provider_params_handle_t;

struct umf_fixed_memory_provider_params_t : FixedParams {};

UMF_PUBLIC const umf_memory_provider_ops_t* umfFixedMemoryProviderOps(void) {
    static constinit const auto kOps = BuiltinProvider::ops<FixedProvider>();
    return &kOps;
}

UMF_PUBLIC umf_result_t umfFixedMemoryProviderParamsCreate(void* ptr, size_t size,
                                                           ParamsHandle* params) {
    return api::create_params(
        params, [&](auto* made) { return umfFixedMemoryProviderParamsSetMemory(made, ptr, size); });
}

UMF_PUBLIC umf_result_t umfFixedMemoryProviderParamsDestroy(ParamsHandle params) {
    return api::destroy_params(params);
}

UMF_PUBLIC umf_result_t umfFixedMemoryProviderParamsSetName(ParamsHandle params, const char* name) {
    return api::set_name(params, name);
}

UMF_PUBLIC umf_result_t umfFixedMemoryProviderParamsSetMemory(ParamsHandle params, void* ptr,
                                                              size_t size) {
    if (ptr == nullptr || size == 0) {
        return fail(kInvalidArgument, "a fixed provider needs a buffer of at least one byte");
    }
    return api::set_param(params, &FixedParams::buffer, {address_of(ptr), size});
}
