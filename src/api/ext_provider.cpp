#include "core/api_calls.hpp"
#include "core/provider.hpp"

#include <umf/ext/provider.h>

using namespace umf;

namespace {

umf_result_t take_answer(const umfx_trait_t& given, std::optional<bool>& trait) {
    const unsigned answer = number_of(given);
    if (answer > UMFX_TRAIT_NO) {
        return fail(kInvalidArgument, "a trait is UNKNOWN, YES or NO, not %u", answer);
    }
    trait = answer != UMFX_TRAIT_UNKNOWN ? answer == UMFX_TRAIT_YES : trait;
    return kOk;
}

umfx_trait_t answer_for(std::optional<bool> trait) {
    if (!trait) {
        return UMFX_TRAIT_UNKNOWN;
    }
    return *trait ? UMFX_TRAIT_YES : UMFX_TRAIT_NO;
}

} // namespace

umf_result_t umfxMemoryProviderWrap(umf_memory_provider_handle_t inner,
                                    const umf_memory_provider_ops_t* overrides, void* context,
                                    umf_memory_provider_handle_t* provider) {
    if (inner == nullptr || overrides == nullptr || provider == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    return Provider::wrap(*Provider::from(inner), *overrides, context).store(provider);
}

umf_result_t umfxMemoryProviderSetTraits(umf_memory_provider_handle_t provider,
                                         const umfx_provider_traits_t* traits) {
    if (provider == nullptr || traits == nullptr) {
        return fail_null();
    }
    MemoryTraits stated = Provider::from(provider)->traits();
    std::optional<bool> zeroed = stated.zeroed;
    UMF_TRY(take_answer(traits->shared, stated.shared));
    UMF_TRY(take_answer(traits->host_accessible, stated.host_accessible));
    UMF_TRY(take_answer(traits->zeroed, zeroed));
    stated.zeroed = zeroed == true;
    if (traits->fill != nullptr) {
        stated.fill = {traits->fill, traits->context};
    }
    if (traits->copy != nullptr) {
        stated.copy = {traits->copy, traits->context};
    }
    return Provider::from(provider)->set_traits(stated);
}

umf_result_t umfxMemoryProviderGetTraits(umf_memory_provider_handle_t provider,
                                         umfx_provider_traits_t* traits) {
    if (provider == nullptr || traits == nullptr) {
        return fail_null();
    }
    const MemoryTraits& stated = Provider::from(provider)->traits();
    *traits = {};
    traits->shared = answer_for(stated.shared);
    traits->host_accessible = answer_for(stated.host_accessible);
    traits->zeroed = stated.zeroed ? UMFX_TRAIT_YES : UMFX_TRAIT_UNKNOWN;
    traits->context = stated.copy.function != nullptr ? stated.copy.context : stated.fill.context;
    traits->copy = stated.copy.function;
    traits->fill = stated.fill.context == traits->context ? stated.fill.function : nullptr;
    return kOk;
}
