#include "support/recording_pool.hpp"

namespace umf::test {

struct RecordingPool::Members {
    static RecordingPool& self(const void* state) {
        return *static_cast<RecordingPool*>(const_cast<void*>(state));
    }

    static void* allocate(void* state, const Call& call, size_t size, size_t alignment) {
        RecordingPool& pool = self(state);
        void* ptr = nullptr;
        if (pool.record(call) != kOk ||
            umfMemoryProviderAlloc(pool.provider_, size, alignment, &ptr) != kOk) {
            return nullptr;
        }
        const std::lock_guard lock(pool.sizes_mutex_);
        pool.sizes_[ptr] = size;
        return ptr;
    }

    static umf_result_t free(void* state, void* ptr) {
        RecordingPool& pool = self(state);
        const umf_result_t planned = pool.record({Op::kFree, ptr});
        if (planned != kOk || ptr == nullptr) {
            return planned;
        }
        std::unique_lock lock(pool.sizes_mutex_);
        const auto block = pool.sizes_.extract(ptr);
        lock.unlock();
        return block ? umfMemoryProviderFree(pool.provider_, ptr, block.mapped()) : kArg;
    }
};

umf_memory_pool_ops_t RecordingPool::ops() {
    umf_memory_pool_ops_t table{};
    table.version = UMF_POOL_OPS_VERSION_CURRENT;
    table.initialize = [](umf_memory_provider_handle_t provider, const void* params, void** state) {
        *state = &Members::self(params);
        Members::self(params).provider_ = provider;
        return Members::self(params).record({Op::kInitialize});
    };
    table.finalize = [](void* state) { return Members::self(state).record({Op::kFinalize}); };
    table.malloc = [](void* state, size_t size) {
        return Members::allocate(state, {Op::kAlloc, nullptr, size}, size, 0);
    };
    table.calloc = [](void* state, size_t count, size_t size) {
        return Members::allocate(state, {Op::kCalloc, nullptr, size, count}, count * size, 0);
    };
    table.realloc = [](void* state, void* ptr, size_t size) -> void* {
        Members::self(state).record({Op::kRealloc, ptr, size});
        return nullptr;
    };
    table.aligned_malloc = [](void* state, size_t size, size_t alignment) {
        return Members::allocate(state, {Op::kAlignedAlloc, nullptr, size, alignment}, size,
                                 alignment);
    };
    table.malloc_usable_size = [](void* state, const void* ptr, size_t* out) {
        RecordingPool& pool = Members::self(state);
        const std::lock_guard lock(pool.sizes_mutex_);
        if (out != nullptr) {
            *out = pool.sizes_.count(ptr) != 0 ? pool.sizes_[ptr] : 0;
        }
        return pool.record({Op::kUsableSize, ptr});
    };
    table.free = Members::free;
    table.get_last_allocation_error = [](void* state) {
        return Members::self(state).record({Op::kLastError});
    };
    table.get_name = [](void* state, const char** name) {
        *name = "recording";
        return state != nullptr ? Members::self(state).record({Op::kName}) : kOk;
    };
    table.ext_ctl = [](void* state, umf_ctl_query_source_t, const char* path, void* argument,
                       size_t size, umf_ctl_query_type_t kind, va_list) {
        Members::self(state).ctl_path = path;
        return Members::self(state).record({Op::kCtl, argument, size, static_cast<size_t>(kind)});
    };
    table.ext_trim_memory = [](void* state, size_t keep) {
        return Members::self(state).record({Op::kTrim, nullptr, keep});
    };
    return table;
}

Pool RecordingPool::create(umf_memory_provider_handle_t provider, umf_pool_create_flags_t flags) {
    const umf_memory_pool_ops_t table = ops();
    Pool pool = make_pool(&table, provider, this, flags);
    take_calls();
    return pool;
}

} // namespace umf::test
