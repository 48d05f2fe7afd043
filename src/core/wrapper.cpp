// A client's provider that gives only some members, and leaves the rest to another provider.
#include "core/builtin_provider.hpp"
#include "core/provider.hpp"

namespace umf {
namespace {

using Ops = umf_memory_provider_ops_t;

struct Wrapper : metadata::Object, Pinned {
    Wrapper(Provider& wrapped, const Ops& given, void* context)
        : inner(wrapped), overrides(given), state(context) {}

    Provider& inner;
    const Ops overrides;
    void* state;
};

Wrapper& self(void* state) {
    return *static_cast<Wrapper*>(state);
}

template <auto kMember, auto kMethod, class... Parameters>
umf_result_t own_or_inner(void* state, Parameters... arguments) {
    const Wrapper& wrapper = self(state);
    const auto own = wrapper.overrides.*kMember;
    return own != nullptr ? own(wrapper.state, arguments...)
                          : (wrapper.inner.*kMethod)(arguments...);
}

// A member that neither has stays absent.
template <auto kMember, auto kMethod>
void provide(Ops& table, const Ops& overrides, const Ops& inner) {
    if (overrides.*kMember != nullptr || inner.*kMember != nullptr) {
        table.*kMember = own_or_inner<kMember, kMethod>;
    }
}

umf_result_t initialize(const void* params, void** state) {
    const Wrapper& plan = *static_cast<const Wrapper*>(params);
    auto made = make<Wrapper>(plan.inner, plan.overrides, plan.state);
    UMF_TRY(made);
    if (plan.overrides.initialize != nullptr) {
        UMF_TRY(plan.overrides.initialize(plan.state, &(*made)->state));
    }
    plan.inner.add_reference();
    *state = made->release();
    return kOk;
}

umf_result_t finalize(void* state) {
    const Owned<Wrapper> wrapper(&self(state));
    const auto own = wrapper->overrides.finalize;
    umf_result_t result = own != nullptr ? own(wrapper->state) : kOk;
    keep_first_failure(result, wrapper->inner.drop_reference());
    return result;
}

// The inner provider has been initialised already, and the wrapper has its own books.
umf_result_t control(void* state, umf_ctl_query_source_t source, const char* path, void* argument,
                     size_t size, umf_ctl_query_type_t kind, va_list rest) {
    const Wrapper& wrapper = self(state);
    ctl::Query query(source, path, argument, size, kind, rest);
    const umf_result_t result = query.forward(wrapper.overrides.ext_ctl, wrapper.state);
    if (result != kInvalidPath || query.is("post_initialize") || query.enter("budget")) {
        return result;
    }
    return BuiltinProvider::is_for_ledger(query) ? kNotSupported : wrapper.inner.control(query);
}

} // namespace

Result<Provider*> Provider::wrap(Provider& inner, const Ops& overrides, void* context) {
    if (overrides.version != 0 && overrides.version != UMF_PROVIDER_OPS_VERSION_CURRENT) {
        return fail(kNotSupported, "a wrapper's ops version is the present one or 0, not %#x",
                    overrides.version);
    }
    if (&inner.real() != &inner) {
        return fail(kInvalidArgument, "the provider handle that a pool was given can't be wrapped");
    }
    Ops table{};
    table.version = UMF_PROVIDER_OPS_VERSION_CURRENT;
    table.initialize = initialize;
    table.finalize = finalize;
    table.ext_ctl = umf::control;
    const Ops& has = inner.ops_;
    using P = Provider;
    provide<&Ops::alloc, &P::alloc>(table, overrides, has);
    provide<&Ops::free, &P::free>(table, overrides, has);
    provide<&Ops::get_last_native_error, &P::last_native_error>(table, overrides, has);
    provide<&Ops::get_recommended_page_size, &P::recommended_page_size>(table, overrides, has);
    provide<&Ops::get_min_page_size, &P::min_page_size>(table, overrides, has);
    provide<&Ops::get_name, &P::name>(table, overrides, has);
    provide<&Ops::ext_purge_lazy, &P::purge_lazy>(table, overrides, has);
    provide<&Ops::ext_purge_force, &P::purge_force>(table, overrides, has);
    provide<&Ops::ext_allocation_merge, &P::merge>(table, overrides, has);
    provide<&Ops::ext_allocation_split, &P::split>(table, overrides, has);
    provide<&Ops::ext_get_ipc_handle_size, &P::ipc_blob_size>(table, overrides, has);
    provide<&Ops::ext_get_ipc_handle, &P::get_ipc_blob>(table, overrides, has);
    provide<&Ops::ext_put_ipc_handle, &P::put_ipc_blob>(table, overrides, has);
    provide<&Ops::ext_open_ipc_handle, &P::open_ipc_blob>(table, overrides, has);
    provide<&Ops::ext_close_ipc_handle, &P::close_ipc_mapping>(table, overrides, has);
    provide<&Ops::ext_get_allocation_properties, &P::property>(table, overrides, has);
    provide<&Ops::ext_get_allocation_properties_size, &P::property_size>(table, overrides, has);
    provide<&Ops::get_cache_line_size, &P::cache_line_size>(table, overrides, has);
    const Wrapper plan(inner, overrides, context);
    const Wrapping wrapping{inner, overrides};
    return create(table, &plan, &wrapping);
}

} // namespace umf
