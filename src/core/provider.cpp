#include "core/provider.hpp"

#include "core/budget_control.hpp"
#include "core/builtin_provider.hpp"
#include "core/call_context.hpp"
#include "core/held_ranges.hpp"
#include "core/pool.hpp"
#include "core/storage.hpp"
#include "ctl/defaults.hpp"
#include "utils/log.hpp"
#include "utils/os/mapping_probe.hpp"

#include <cstddef>
#include <cstring>
#include <initializer_list>

namespace umf {
namespace {

using Ops = umf_memory_provider_ops_t;

umf_result_t default_cache_line_size(void* /*state*/, size_t* out) {
    *out = kCacheLine;
    return kOk;
}

bool all_or_none(std::initializer_list<bool> present) {
    return std::equal(present.begin() + 1, present.end(), present.begin());
}

umf_result_t fail_to_write(const char* missing) {
    return fail(kNotSupported,
                "the host can't write this memory, so there is no calloc or realloc until "
                "umfxMemoryProviderSetTraits gives the provider a %s",
                missing);
}

// An older table is shorter, and nothing past its end may be read.
Result<Ops> upgrade(const Ops& given) {
    Ops ops{};
    ops.get_cache_line_size = default_cache_line_size;
    if (given.version == UMF_PROVIDER_OPS_VERSION_CURRENT) {
        ops = given;
    } else if (UMF_MINOR_VERSION(given.version) == 1) {
        std::memcpy(&ops, &given, offsetof(Ops, get_cache_line_size));
    } else if (UMF_MINOR_VERSION(given.version) == 0) {
        std::memcpy(&ops, &given, offsetof(Ops, ext_get_allocation_properties));
    } else {
        return fail(kNotSupported, "provider ops version %#x is newer than this library",
                    given.version);
    }
    if (!ops.initialize || !ops.finalize || !ops.alloc || !ops.free || !ops.get_last_native_error ||
        !ops.get_recommended_page_size || !ops.get_min_page_size || !ops.get_name ||
        !ops.get_cache_line_size) {
        return fail(kInvalidArgument, "the provider's ops table lacks a required member");
    }
    if (!all_or_none({!ops.ext_allocation_merge, !ops.ext_allocation_split}) ||
        !all_or_none({!ops.ext_get_ipc_handle_size, !ops.ext_get_ipc_handle,
                      !ops.ext_put_ipc_handle, !ops.ext_open_ipc_handle,
                      !ops.ext_close_ipc_handle}) ||
        !all_or_none(
            {!ops.ext_get_allocation_properties, !ops.ext_get_allocation_properties_size})) {
        return fail(kInvalidArgument, "the provider's ops table must have all or none of each "
                                      "group: split and merge, the IPC members, the properties");
    }
    return ops;
}

} // namespace

umf_result_t send_post_initialize(ctl::Query::Member control, void* state) {
    const umf_result_t result =
        ctl::Query::ask(CTL_QUERY_PROGRAMMATIC, "post_initialize", nullptr, 0, CTL_QUERY_RUNNABLE,
                        [&](auto& query) { return query.forward(control, state); });
    return result == kInvalidPath ? kOk : result;
}

Provider::Provider(const Ops& ops, void* state, Provider* real)
    : ops_(ops), state_(state), real_(real != nullptr ? real->real_ : this) {}

Result<Provider*> Provider::create(const Ops& ops, const void* params, const Wrapping* wrapping) {
    auto current = upgrade(ops);
    UMF_TRY(current);
    auto provider = make<Provider>(*current, nullptr);
    UMF_TRY(provider);
    const unsigned failures = failure_count();
    umf_result_t result = current->initialize(params, &(*provider)->state_);
    if (result == kOk) {
        result = (*provider)->start(UMF_MINOR_VERSION(ops.version) != 0, wrapping);
        if (result == kOk) {
            return provider->release();
        }
        report_cleanup(current->finalize((*provider)->state_));
    }
    return explain(result, failures, "the provider");
}

umf_result_t Provider::start(bool with_post_initialize, const Wrapping* wrapping) {
    const char* own_name = nullptr;
    UMF_TRY(ops_.get_name(state_, &own_name));
    register_name(own_name);
    builtin_ = BuiltinProvider::behind(ops_, state_);
    innermost_ = builtin_;
    traits_ = builtin_ != nullptr ? builtin_->traits() : MemoryTraits{};
    // The client may have replaced some members.
    bool exports_parts = BuiltinProvider::exports_parts(ops_);
    if (wrapping != nullptr) {
        inner_ = &wrapping->inner;
        innermost_ = inner_->innermost_;
        traits_ = inner_->traits_;
        exports_parts = wrapping->overrides.ext_get_ipc_handle == nullptr;
    }
    traits_.export_granule = exports_parts ? traits_.export_granule : 0;
    storage_ = innermost_ != nullptr ? innermost_->storage() : nullptr;
    // The inner provider has had the defaults of its name, and a budget must not count it twice.
    if (wrapping == nullptr || wrapping->overrides.get_name != nullptr) {
        UMF_TRY(ctl::provider_defaults().deliver(own_name,
                                                 [&](auto& query) { return control(query); }));
    }
    if (with_post_initialize) {
        UMF_TRY(send_post_initialize(ops_.ext_ctl, state_));
    }
    live_providers.add(*this);
    log::write(log::Level::Info, "created provider %p, named %s", static_cast<void*>(this),
               own_name != nullptr ? own_name : "");
    return kOk;
}

umf_result_t Provider::destroy() {
    live_providers.remove(*this);
    // A client may abandon a pool, which the monitor, budgets and the leak report would visit.
    if (listed_pools.load() != 0) {
        live_pools.hide_if(
            [&](Registered& pool) { return &static_cast<Pool&>(pool).provider().real() == this; });
    }
    if (references_.load() != 1) {
        traits_.persistent ? static_cast<void>(held_ranges::poll_all())
                           : held_ranges::finish(*this);
    }
    return drop_reference();
}

umf_result_t Provider::drop_reference() {
    if (references_.fetch_sub(1) != 1) {
        return kOk;
    }
    const Owned<Provider> self(this);
    return explained("the provider", [&] { return ops_.finalize(state_); });
}

template <class... Parameters, class... Arguments>
umf_result_t Provider::call(const char* what, umf_result_t (*member)(void*, Parameters...),
                            Arguments... arguments) {
    const unsigned failures = failure_count();
    const ContextField<&CallContext::in_client_code> scope(call_context().in_client_code ||
                                                           (real_ == this && builtin_ == nullptr));
    const umf_result_t result = member != nullptr ? member(state_, arguments...) : kNotSupported;
    if (result == kOk) [[likely]] {
        return kOk;
    }
    if (ThreadState* thread = this_thread()) {
        thread->last_failed_provider = real_;
    }
    return explain({result, what}, failures, "the provider");
}

// A provider that does not say whether its memory is shared is judged by one address of it: by what
// another provider states that has given out that address, or else by the system.
umf_result_t Provider::check_after_fork(uintptr_t address) {
    std::optional<bool> shared = found_shared_ ? true : traits_.shared;
    if (!shared) {
        address = address != 0 ? address : ledger_.first_address();
        if (address == 0) {
            return kOk;
        }
        for_each_provider([&](Provider& other) {
            if (!shared && other.traits_.shared && other.ledger_.contains(address)) {
                shared = other.traits_.shared;
            }
        });
    }
    if (shared ? *shared : os::is_shared_mapping(pointer_to(address))) {
        found_shared_ = true;
        return refuse_parents_memory();
    }
    owned_in_ = ProcessStamp();
    return kOk;
}

bool Provider::draws_on(const Budget& budget) {
    return ledger().budget().get() == &budget ||
           (real_->inner_ != nullptr && real_->inner_->draws_on(budget)) ||
           (builtin() == nullptr && ((real_->budgets_charged_ & budget.mark()) != 0 ||
                                     budget.may_have_unmarked_wrappers()));
}

umf_result_t Provider::alloc(size_t size, size_t alignment, void** out) {
    if (real_ != this) {
        return call("alloc", ops_.alloc, size, alignment, out);
    }
    const auto ask = [&] {
        const uint64_t outer = call_context().budgets_charged;
        umf_result_t result = kOk;
        uint64_t inner = 0;
        {
            const ContextField<&CallContext::budgets_charged> collecting(0);
            result = call("alloc", ops_.alloc, size, alignment, out);
            inner = call_context().budgets_charged;
        }
        if (inner != 0) {
            budgets_charged_ |= inner;
            peek_thread().context.budgets_charged = outer | inner;
        }
        // The first memory that a child sees may turn out to be what its parent is given too.
        return result == kOk && *out != nullptr && owned_in_.load().inherited()
                   ? check_after_fork(address_of(*out))
                   : result;
    };
    umf_result_t result = check_not_parents();
    result = result == kOk ? ledger_.alloc(size, out, ask) : result;
    if (ThreadState* thread = result != kOk ? this_thread() : nullptr) {
        thread->last_failed_provider = this;
    }
    return result;
}

umf_result_t Provider::free(void* pointer, size_t size) {
    const auto ask = [&] { return call("free", ops_.free, pointer, size); };
    if (real_ != this || pointer == nullptr) {
        return ask();
    }
    return builtin_ != nullptr || check_not_parents() == kOk ? ledger_.free(pointer, size, ask)
                                                             : abandon({address_of(pointer), size});
}

umf_result_t Provider::abandon(Range range) {
    return ledger_.free(range.pointer(), range.size,
                        [&] { return builtin_ != nullptr ? builtin_->keep(range) : kOk; });
}

Result<bool> Provider::claim(Range addresses) {
    void* const pointer = addresses.pointer();
    bool old = false;
    UMF_TRY(ledger_.alloc(addresses.size, &pointer, [&] {
        return (inner_ != nullptr ? inner_->claim(addresses) : storage_->claim(addresses))
            .store(&old);
    }));
    return old;
}

umf_result_t Provider::set_traits(const MemoryTraits& traits) {
    if (builtin() != nullptr || real_ != this || listed_pools.load() != 0) {
        return fail(kInvalidArgument, "only a client's provider with no pool yet takes traits; "
                                      "wrap a built-in one to state others");
    }
    traits_ = traits;
    return kOk;
}

umf_result_t Provider::fill_with_zeros(Range range) {
    if (const auto& fill = traits().fill; fill.function != nullptr) {
        const InClientCode scope;
        return explained("the provider", [&] {
            return fill.function(fill.context, range.pointer(), 0, range.size);
        });
    }
    return real_->innermost_ != nullptr ? real_->innermost_->fill_with_zeros(range)
                                        : fail_to_write("fill");
}

umf_result_t Provider::copy(void* to, const void* from, size_t size) {
    if (const auto& own = traits().copy; own.function != nullptr) {
        const InClientCode scope;
        return explained("the provider", [&] { return own.function(own.context, to, from, size); });
    }
    return real_->innermost_ != nullptr ? real_->innermost_->copy(to, from, size)
                                        : fail_to_write("copy");
}

umf_result_t Provider::last_native_error(const char** message, int32_t* code) {
    return ops_.get_last_native_error(state_, message, code);
}

umf_result_t Provider::recommended_page_size(size_t size, size_t* out) {
    return call("get_recommended_page_size", ops_.get_recommended_page_size, size, out);
}

umf_result_t Provider::min_page_size(const void* pointer, size_t* out) {
    return call("get_min_page_size", ops_.get_min_page_size, pointer, out);
}

umf_result_t Provider::cache_line_size(size_t* out) {
    return call("get_cache_line_size", ops_.get_cache_line_size, out);
}

umf_result_t Provider::name(const char** out) {
    return call("get_name", ops_.get_name, out);
}

umf_result_t Provider::purge_lazy(void* pointer, size_t size) {
    UMF_TRY(builtin() == nullptr ? check_not_parents() : kOk);
    return call("purge_lazy", ops_.ext_purge_lazy, pointer, size);
}

umf_result_t Provider::purge_force(void* pointer, size_t size) {
    UMF_TRY(builtin() == nullptr ? check_not_parents() : kOk);
    return call("purge_force", ops_.ext_purge_force, pointer, size);
}

umf_result_t Provider::merge(void* lower, void* upper, size_t total) {
    UMF_TRY(call("allocation_merge", ops_.ext_allocation_merge, lower, upper, total));
    ledger_.note_merge(address_of(upper));
    return kOk;
}

umf_result_t Provider::split(void* pointer, size_t total, size_t first) {
    UMF_TRY(call("allocation_split", ops_.ext_allocation_split, pointer, total, first));
    ledger_.note_split(address_of(pointer) + first);
    return kOk;
}

umf_result_t Provider::ipc_blob_size(size_t* out) {
    return call("get_ipc_handle_size", ops_.ext_get_ipc_handle_size, out);
}

umf_result_t Provider::get_ipc_blob(const void* pointer, size_t size, void* blob) {
    return call("get_ipc_handle", ops_.ext_get_ipc_handle, pointer, size, blob);
}

umf_result_t Provider::put_ipc_blob(void* blob) {
    return call("put_ipc_handle", ops_.ext_put_ipc_handle, blob);
}

umf_result_t Provider::open_ipc_blob(void* blob, void** out) {
    return call("open_ipc_handle", ops_.ext_open_ipc_handle, blob, out);
}

umf_result_t Provider::close_ipc_mapping(void* pointer, size_t size) {
    return call("close_ipc_handle", ops_.ext_close_ipc_handle, pointer, size);
}

umf_result_t Provider::property(const void* pointer, umf_memory_property_id_t id, void* out) {
    return call("get_allocation_properties", ops_.ext_get_allocation_properties, pointer, id, out);
}

umf_result_t Provider::property_size(umf_memory_property_id_t id, size_t* out) {
    return call("get_allocation_properties_size", ops_.ext_get_allocation_properties_size, id, out);
}

umf_result_t Provider::answer_from_ledger(const ctl::Query& query) {
    if (!query.is("stats.peak_memory.reset")) {
        return query.read_only(query.is("stats.peak_memory") ? ledger_.peak()
                                                             : ledger_.given_out());
    }
    UMF_TRY(query.check_run());
    ledger_.reset_peak();
    return kOk;
}

bool Provider::answers_every_path() {
    size_t value = 0;
    return ctl::Query::ask(CTL_QUERY_PROGRAMMATIC, "no_such_path", &value, sizeof value,
                           CTL_QUERY_WRITE,
                           [&](auto& query) { return query.forward(ops_.ext_ctl, state_); }) == kOk;
}

umf_result_t Provider::control(const ctl::Query& query) {
    const umf_result_t result = query.forward(ops_.ext_ctl, state_);
    if (result == kNotSupported && BuiltinProvider::is_for_ledger(query)) {
        return answer_from_ledger(query);
    }
    // In a client's own path, only the client knows what kind of argument a {} stands for.
    const bool readable =
        !ops_.ext_ctl || !query.has_placeholder() || BuiltinProvider::answers_control(ops_);
    ctl::Query inner(query);
    // The OK of a client that says so to anything must not pass for a cap.
    return real_ == this && readable && inner.enter("budget") &&
                   (result == kInvalidPath || (result == kOk && answers_every_path()))
               ? answer_for_provider_budget(ledger_, inner)
               : result;
}

umf_usm_memory_type_t Provider::pointer_type(const void* pointer) {
    umf_usm_memory_type_t type = UMF_MEMORY_TYPE_UNKNOWN;
    if (const auto member = real_->ops_.ext_get_allocation_properties) {
        member(real_->state_, pointer, UMF_MEMORY_PROPERTY_POINTER_TYPE, &type);
    }
    return type;
}

size_t Provider::min_page_size_or_zero() {
    size_t page = 0;
    return real_->ops_.get_min_page_size(real_->state_, nullptr, &page) == kOk ? page : 0;
}

bool Provider::can_split(size_t page) {
    return has_split_and_merge() &&
           real_->ops_.ext_allocation_split(real_->state_, pointer_to(page), 2 * page, page) !=
               kNotSupported;
}

} // namespace umf
