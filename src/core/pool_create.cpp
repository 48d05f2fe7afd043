#include "core/client_pool.hpp"
#include "core/pool_table.hpp"
#include "ctl/defaults.hpp"
#include "utils/log.hpp"

#include <cstddef>

namespace umf {
namespace {

using Ops = umf_memory_pool_ops_t;

// An older table is shorter, and nothing past its end may be read.
Result<Ops> upgrade(const Ops& given) {
    if (given.version > UMF_POOL_OPS_VERSION_CURRENT) {
        return fail(kNotSupported, "pool ops version %#x is newer than this library",
                    given.version);
    }
    Ops ops{};
    const bool current = given.version == UMF_POOL_OPS_VERSION_CURRENT;
    std::memcpy(&ops, &given, current ? sizeof ops : offsetof(Ops, ext_trim_memory));
    if (!ops.initialize || !ops.finalize || !ops.get_name) {
        return fail(kInvalidArgument,
                    "the pool's ops table lacks initialize, finalize or get_name");
    }
    return ops;
}

// After a failure the state is gone.
umf_result_t configure(const Ops& ops, void* state, const char** name) {
    umf_result_t result = ops.get_name(state, name);
    if (result == kOk) {
        result = ctl::pool_defaults().deliver(
            *name, [&](auto& query) { return query.forward(ops.ext_ctl, state); });
    }
    if (result != kOk) {
        report_cleanup(ops.finalize(state));
        return result;
    }
    // Pools clean up after their own failed post_initialize, and expect no finalize.
    return send_post_initialize(ops.ext_ctl, state);
}

} // namespace

Result<Pool*> Pool::create(const Ops& given, Provider& provider, const void* params,
                           umf_pool_create_flags_t flags) {
    constexpr umf_pool_create_flags_t kOwnProvider = UMF_POOL_CREATE_FLAG_OWN_PROVIDER;
    constexpr umf_pool_create_flags_t kUntracked = UMF_POOL_CREATE_FLAG_DISABLE_TRACKING;
    if ((flags & ~(kOwnProvider | kUntracked)) != 0) {
        return fail(kInvalidArgument, "unknown pool creation flags in %#x", flags);
    }
    auto ops = upgrade(given);
    UMF_TRY(ops);
    const unsigned failures = failure_count();
    ClientPool* client = nullptr;
    void* state = nullptr;
    if (PoolTable::is_builtin(*ops)) {
        UMF_TRY(ops->initialize(&provider, params, &state));
    } else if ((client = new ClientPool(*ops, provider)) == nullptr) {
        return kOutOfMemory;
    }
    Pool* pool = client != nullptr ? client : static_cast<Pool*>(state);
    if ((flags & kUntracked) == 0) {
        pool->regions_.start_tracking();
    }
    if (!pool->knows_blocks()) {
        pool->regions_.count_as_live();
    }
    const char* name = nullptr;
    umf_result_t result = client != nullptr ? client->initialize(params).store(&state) : kOk;
    if (result != kOk || (result = configure(*ops, state, &name)) != kOk) {
        if (client != nullptr) {
            client->abandon_state();
            report_cleanup(pool->end());
        }
        return explain(result, failures, "the pool");
    }
    pool->register_name(name);
    pool->owns_provider_ = (flags & kOwnProvider) != 0;
    provider.real().listed_pools.fetch_add(1);
    live_pools.add(*pool);
    note_reclaimable();
    log::write(log::Level::Info, "created pool %p, named %s", static_cast<void*>(pool),
               name != nullptr ? name : "");
    return pool;
}

} // namespace umf
