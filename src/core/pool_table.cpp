#include "core/pool_table.hpp"

namespace umf {
namespace {

constinit Mutex tables_mutex;
// A client can have a table only by asking for it, which lists it here.
constinit PoolTable* tables UMF_GUARDED_BY(tables_mutex) = nullptr;

Pool& self(void* state) {
    return *static_cast<Pool*>(state);
}

} // namespace

const umf_memory_pool_ops_t* PoolTable::hand_out() {
    if (!listed.load()) {
        const Lock lock(tables_mutex);
        if (!listed.exchange(true)) {
            next = std::exchange(tables, this);
        }
    }
    return &ops;
}

bool PoolTable::is_builtin(const umf_memory_pool_ops_t& ops) {
    constexpr size_t kMembers = sizeof ops - offsetof(umf_memory_pool_ops_t, initialize);
    const Lock lock(tables_mutex);
    const PoolTable* table = tables;
    while (table && std::memcmp(&table->ops.initialize, &ops.initialize, kMembers) != 0) {
        table = table->next;
    }
    return table != nullptr;
}

bool PoolTable::has_builtin_state(const umf_memory_pool_ops_t& ops) {
    return ops.malloc == OpsMember<&Pool::malloc>::call ||
           ops.free == OpsMember<&Pool::free>::call ||
           ops.malloc_usable_size == OpsMember<&Pool::usable_size>::call;
}

umf_result_t PoolTable::finalize(void* state) {
    return state != nullptr ? self(state).end() : fail_null();
}

umf_result_t PoolTable::control(void* state, umf_ctl_query_source_t source, const char* path,
                                void* argument, size_t size, umf_ctl_query_type_t kind,
                                va_list rest) {
    if (state == nullptr || path == nullptr) {
        return fail_null();
    }
    const ctl::Query query(source, path, argument, size, kind, rest);
    if (!query.is("post_initialize")) {
        return self(state).control(query);
    }
    UMF_TRY(query.check_run());
    const umf_result_t result = self(state).post_initialize();
    // A pool that fails here gets no finalize.
    if (result != kOk) {
        report_cleanup(finalize(state));
    }
    return result;
}

} // namespace umf
