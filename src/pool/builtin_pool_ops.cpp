// The built-in pools as their ops tables show them.
#include "observe/monitor.hpp"
#include "pool/builtin_pool.hpp"
#include "pool/disjoint_pool.hpp"
#include "pool/jemalloc/pool.hpp"
#include "pool/proxy_pool.hpp"
#include "pool/scalable_pool.hpp"

namespace umf {
namespace {

BuiltinPool& self(void* state) {
    return *static_cast<BuiltinPool*>(state);
}

bool initializes_builtin(const umf_memory_pool_ops_t& ops) {
#ifdef UMF_WITH_JEMALLOC
    if (ops.initialize == kJemallocPoolOps.initialize) {
        return true;
    }
#endif
    return ops.initialize == kProxyPoolOps.initialize ||
           ops.initialize == kDisjointPoolOps.initialize ||
           ops.initialize == kScalablePoolOps.initialize;
}

} // namespace

UMF_INLINE void* BuiltinPool::finish_allocation(Result<void*> block) const {
    if (!block) [[unlikely]] {
        set_last_error(block.code());
    }
    return block.value_or(nullptr);
}

umf_result_t BuiltinPool::Members::finalize(void* state) {
    const Owned<BuiltinPool> pool(static_cast<BuiltinPool*>(state));
    return pool ? pool->finalize() : fail_null();
}

void* BuiltinPool::Members::malloc(void* state, size_t size) {
    return self(state).finish_allocation(self(state).allocate(size, 0));
}

void* BuiltinPool::Members::calloc(void* state, size_t count, size_t size) {
    const bool overflows = count != 0 && size > SIZE_MAX / count;
    return self(state).finish_allocation(
        self(state).allocate_zeroed(overflows ? SIZE_MAX : count * size));
}

void* BuiltinPool::Members::realloc(void* state, void* pointer, size_t size) {
    return self(state).finish_allocation(self(state).reallocate(pointer, size));
}

void* BuiltinPool::Members::aligned_malloc(void* state, size_t size, size_t alignment) {
    return self(state).finish_allocation(
        is_zero_or_power_of_two(alignment)
            ? self(state).allocate_aligned(size, alignment)
            : fail(kInvalidAlignment, "alignment %zu is not a power of two", alignment));
}

umf_result_t BuiltinPool::Members::usable_size(void* state, const void* pointer, size_t* out) {
    return out != nullptr ? self(state).usable_size(pointer, *out) : fail_null();
}

umf_result_t BuiltinPool::Members::free(void* state, void* pointer) {
    return self(state).free(pointer);
}

umf_result_t BuiltinPool::Members::last_allocation_error(void* state) {
    const ThreadState* thread = this_thread();
    return thread ? thread->allocation_errors[static_cast<size_t>(self(state).kind_)]
                  : kOutOfMemory;
}

umf_result_t BuiltinPool::Members::control(void* state, umf_ctl_query_source_t source,
                                           const char* path, void* argument, size_t size,
                                           umf_ctl_query_type_t kind, va_list rest) {
    if (state == nullptr || path == nullptr) {
        return fail_null();
    }
    BuiltinPool& pool = self(state);
    const ctl::Query query(source, path, argument, size, kind, rest);
    if (query.is("post_initialize")) {
        UMF_TRY(query.check_run());
        const umf_result_t result = pool.post_initialize();
        // A pool that fails here gets no finalize.
        if (result != kOk) {
            report_cleanup(finalize(state));
        }
        return result;
    }
    if (const umf_result_t result = pool.control(query); result != kInvalidPath) {
        return result;
    }
    if (query.is("stats.used_memory")) {
        return query.read_only(pool.usage().live_bytes);
    }
    return query.is("stats.reserved_memory") ? query.read_only(pool.usage().reserved_bytes)
                                             : kInvalidPath;
}

umf_result_t BuiltinPool::Members::trim(void* state, size_t keep) {
    self(state).collect_all();
    return self(state).trim(keep).code();
}

Result<Pool*> create_pool(const umf_memory_pool_ops_t& ops, Provider& provider, const void* params,
                          umf_pool_create_flags_t flags) {
    using Members = BuiltinPool::Members;
    auto pool = Pool::create(ops, provider, params, flags, initializes_builtin(ops));
    UMF_TRY(pool);
    // Any of our members in the table is given the state, so the state must be one of ours.
    const bool allocates = ops.malloc == Members::malloc && ops.calloc == Members::calloc &&
                           ops.realloc == Members::realloc &&
                           ops.aligned_malloc == Members::aligned_malloc;
    const bool frees = ops.free == Members::free;
    const bool sizes = ops.malloc_usable_size == Members::usable_size;
    if (allocates || frees || sizes) {
        (*pool)->attach(self((*pool)->state()), allocates && frees && sizes);
    }
    (*pool)->publish();
    monitor::start_if_wanted();
    return pool;
}

} // namespace umf
