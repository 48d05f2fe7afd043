#include "core/client_pool.hpp"

#include "core/call_context.hpp"
#include "core/pool_table.hpp"

namespace umf {
namespace {

// A member of the stand-in's table, whose state is the pool's Regions.
template <auto kMethod>
struct Member;

template <class Owner, class... Arguments, umf_result_t (Owner::*kMethod)(Arguments...)>
struct Member<kMethod> {
    static umf_result_t call(void* state, Arguments... arguments) {
        Regions& regions = *static_cast<Regions*>(state);
        if constexpr (std::is_same_v<Owner, Regions>) {
            return (regions.*kMethod)(arguments...);
        } else {
            return (regions.provider().*kMethod)(arguments...);
        }
    }
};

constexpr umf_memory_provider_ops_t kStandInOps = {
    .version = UMF_PROVIDER_OPS_VERSION_CURRENT,
    .initialize = nullptr,
    .finalize = nullptr,
    .alloc = Member<&Regions::alloc>::call,
    .free = Member<&Regions::free>::call,
    .get_last_native_error = Member<&Provider::last_native_error>::call,
    .get_recommended_page_size = Member<&Provider::recommended_page_size>::call,
    .get_min_page_size = Member<&Provider::min_page_size>::call,
    .get_name = Member<&Provider::name>::call,
    .ext_purge_lazy = Member<&Provider::purge_lazy>::call,
    .ext_purge_force = Member<&Provider::purge_force>::call,
    .ext_allocation_merge = Member<&Regions::merge>::call,
    .ext_allocation_split = Member<&Regions::split>::call,
    .ext_get_ipc_handle_size = Member<&Provider::ipc_blob_size>::call,
    .ext_get_ipc_handle = Member<&Provider::get_ipc_blob>::call,
    .ext_put_ipc_handle = Member<&Provider::put_ipc_blob>::call,
    .ext_open_ipc_handle = Member<&Provider::open_ipc_blob>::call,
    .ext_close_ipc_handle = Member<&Provider::close_ipc_mapping>::call,
    .ext_ctl = nullptr,
    .ext_get_allocation_properties = Member<&Provider::property>::call,
    .ext_get_allocation_properties_size = Member<&Provider::property_size>::call,
    .get_cache_line_size = Member<&Provider::cache_line_size>::call};

template <class Call>
umf_result_t explained(Call call, const char* function = UMF_CALLER_NAME) {
    const unsigned failures = failure_count();
    const umf_result_t result = call();
    return result == kOk ? kOk : explain({result, function}, failures, "the pool");
}

} // namespace

ClientPool::ClientPool(const umf_memory_pool_ops_t& ops, Provider& provider)
    : Pool(provider), ops_(ops), stand_in_(kStandInOps, &regions(), &provider) {}

Result<void*> ClientPool::initialize(const void* params) {
    UMF_TRY(ops_.initialize(regions().tracked() ? &stand_in_ : &provider(), params, &state_));
    initialized_ = true;
    inner_ = PoolTable::has_builtin_state(ops_) ? static_cast<Pool*>(state_) : nullptr;
    return state_;
}

umf_result_t ClientPool::finalize() {
    return initialized_ ? explained([&] { return ops_.finalize(state_); }) : kOk;
}

template <class Call>
Result<void*> ClientPool::ask(Call call, int change_in_count) {
    UMF_TRY(enter_slow_path());
    const InClientCode scope;
    void* block = call();
    if (block == nullptr && change_in_count >= 0) {
        return kOutOfMemory;
    }
    allocation_count_ += static_cast<size_t>(block != nullptr ? std::max(change_in_count, 0) : -1);
    return block;
}

Result<void*> ClientPool::allocate(size_t size, size_t /*alignment*/) {
    return ask([&] { return ops_.malloc(state_, size); }, 1);
}

Result<void*> ClientPool::allocate_aligned(size_t size, size_t alignment) {
    return ask([&] { return ops_.aligned_malloc(state_, size, alignment); }, 1);
}

Result<void*> ClientPool::allocate_zeroed(size_t count, size_t size) {
    return ask([&] { return ops_.calloc(state_, count, size); }, 1);
}

// With size 0, NULL is no failure: the block is gone, so there must be no retry.
Result<void*> ClientPool::reallocate(void* pointer, size_t size) {
    const int change_in_count = size == 0 ? -1 : 0;
    return ask([&] { return ops_.realloc(state_, pointer, size); }, pointer ? change_in_count : 1);
}

umf_result_t ClientPool::deallocate(void* pointer) {
    UMF_TRY(explained([&] { return ops_.free(state_, pointer); }, "free"));
    allocation_count_ -= pointer != nullptr ? 1 : 0;
    return kOk;
}

umf_result_t ClientPool::usable_size(const void* pointer, size_t* out) {
    return explained([&] { return ops_.malloc_usable_size(state_, pointer, out); });
}

umf_result_t ClientPool::last_allocation_error() {
    UMF_TRY(provider().check_not_parents());
    return ops_.get_last_allocation_error(state_);
}

umf_result_t ClientPool::name(const char** out) {
    return explained([&] { return ops_.get_name(state_, out); });
}

umf_result_t ClientPool::trim_to(size_t keep) {
    return explained(
        [&] { return ops_.ext_trim_memory ? ops_.ext_trim_memory(state_, keep) : kNotSupported; },
        "trim");
}

bool ClientPool::give_back_unused(Reclaim step) {
    if (step.level != Reclaim::ForBudget) {
        return false;
    }
    if (inner_ != nullptr) {
        return inner_->reclaim(step);
    }
    const umf_result_t result = ops_.ext_trim_memory ? ops_.ext_trim_memory(state_, 0) : kOk;
    report_cleanup(result == kNotSupported ? kOk : result);
    return true;
}

bool ClientPool::knows_arguments_of(const ctl::Query& query) const {
    return ops_.ext_ctl == nullptr || !query.has_placeholder();
}

umf_result_t ClientPool::control(const ctl::Query& query) {
    return query.forward(ops_.ext_ctl, state_);
}

} // namespace umf
