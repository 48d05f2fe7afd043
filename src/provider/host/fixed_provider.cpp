#include "provider/host/fixed_provider.hpp"

#include "provider/host/range_provider.hpp"

#include <umf/providers/provider_fixed_memory.h>

namespace umf {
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

constinit const umf_memory_provider_ops_t kFixedProviderOps = BuiltinProvider::ops<FixedProvider>();

} // namespace umf
