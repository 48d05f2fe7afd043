#include "core/client_pool.hpp"

#include "core/call_context.hpp"
#include "core/pool_table.hpp"

namespace umf {
namespace {

// The stand-in's state is the pool's Regions. These members go past them.
template <auto kMethod, class... Parameters>
umf_result_t to_provider(void* state, Parameters... arguments) {
    return (static_cast<Regions*>(state)->provider().*kMethod)(arguments...);
}

constexpr umf_memory_provider_ops_t kStandInOps = {
    .version = UMF_PROVIDER_OPS_VERSION_CURRENT,
    .initialize = nullptr,
    .finalize = nullptr,
    .alloc = OpsMember<&Regions::alloc>::call,
    .free = OpsMember<&Regions::free>::call,
    .get_last_native_error = to_provider<&Provider::last_native_error>,
    .get_recommended_page_size = to_provider<&Provider::recommended_page_size>,
    .get_min_page_size = to_provider<&Provider::min_page_size>,
    .get_name = to_provider<&Provider::name>,
    .ext_purge_lazy = to_provider<&Provider::purge_lazy>,
    .ext_purge_force = to_provider<&Provider::purge_force>,
    .ext_allocation_merge = OpsMember<&Regions::merge>::call,
    .ext_allocation_split = OpsMember<&Regions::split>::call,
    .ext_get_ipc_handle_size = to_provider<&Provider::ipc_blob_size>,
    .ext_get_ipc_handle = to_provider<&Provider::get_ipc_blob>,
    .ext_put_ipc_handle = to_provider<&Provider::put_ipc_blob>,
    .ext_open_ipc_handle = to_provider<&Provider::open_ipc_blob>,
    .ext_close_ipc_handle = to_provider<&Provider::close_ipc_mapping>,
    .ext_ctl = nullptr,
    .ext_get_allocation_properties = to_provider<&Provider::property>,
    .ext_get_allocation_properties_size = to_provider<&Provider::property_size>,
    .get_cache_line_size = to_provider<&Provider::cache_line_size>};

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
    return initialized_ ? explained("the pool", [&] { return ops_.finalize(state_); }) : kOk;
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
    UMF_TRY(explained(
        "the pool", [&] { return ops_.free(state_, pointer); }, "free"));
    allocation_count_ -= pointer != nullptr ? 1 : 0;
    return kOk;
}

umf_result_t ClientPool::usable_size(const void* pointer, size_t* out) {
    return explained("the pool", [&] { return ops_.malloc_usable_size(state_, pointer, out); });
}

umf_result_t ClientPool::last_allocation_error() {
    UMF_TRY(provider().check_not_parents());
    return ops_.get_last_allocation_error(state_);
}

umf_result_t ClientPool::name(const char** out) {
    return explained("the pool", [&] { return ops_.get_name(state_, out); });
}

umf_result_t ClientPool::trim_to(size_t keep) {
    return explained(
        "the pool",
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
