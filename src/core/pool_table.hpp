// Built-in pools as their ops tables show them. A table's state is the Pool itself.
#pragma once

#include "core/params.hpp"
#include "core/pool.hpp"

namespace umf {

struct PoolTable {
    // `Self` has `static Result<Owned<Self>> create(Provider&, const Self::Parameters&)`, and
    // Parameters derives from Params. NULL params stand for the defaults.
    template <class Self>
    static const umf_memory_pool_ops_t* of() {
        static constinit PoolTable table{{.version = UMF_POOL_OPS_VERSION_CURRENT,
                                          .initialize = initialize<Self>,
                                          .finalize = finalize,
                                          .malloc = malloc,
                                          .calloc = calloc,
                                          .realloc = realloc,
                                          .aligned_malloc = aligned_malloc,
                                          .malloc_usable_size = usable_size,
                                          .free = free,
                                          .get_last_allocation_error = last_allocation_error,
                                          .get_name = get_name<Self>,
                                          .ext_ctl = control,
                                          .ext_trim_memory = trim}};
        return table.hand_out();
    }

    // Whether a table is one of these, unchanged.
    static bool is_builtin(const umf_memory_pool_ops_t& ops);

    // Whether it passes its state to members of ours that work on blocks.
    static bool has_builtin_state(const umf_memory_pool_ops_t& ops);

    const umf_memory_pool_ops_t ops;
    std::atomic<bool> listed{false};
    PoolTable* next = nullptr;

private:
    template <class Self>
    static umf_result_t initialize(umf_memory_provider_handle_t provider, const void* params,
                                   void** state) {
        using Parameters = typename Self::Parameters;
        static constinit LastError last_error;
        if (provider == nullptr || state == nullptr) {
            return fail_null();
        }
        const Parameters defaults;
        auto typed = Parameters::from(params != nullptr ? params : &defaults);
        UMF_TRY(typed);
        auto made = Self::create(*Provider::from(provider), **typed);
        UMF_TRY(made);
        Pool* pool = made->release();
        pool->name_ = (*typed)->name;
        pool->last_error_ = &last_error;
        *state = pool;
        return kOk;
    }

    template <class Self>
    static umf_result_t get_name(void* state, const char** out) {
        if (out == nullptr) {
            return fail_null();
        }
        *out = Self::Parameters::kDefaultName;
        return state != nullptr ? static_cast<Pool*>(state)->name(out) : kOk;
    }

    const umf_memory_pool_ops_t* hand_out();

    // Clients may call these directly.
    static umf_result_t finalize(void* state);
    static void* malloc(void* state, size_t size);
    static void* calloc(void* state, size_t count, size_t size);
    static void* realloc(void* state, void* pointer, size_t size);
    static void* aligned_malloc(void* state, size_t size, size_t alignment);
    static umf_result_t usable_size(void* state, const void* pointer, size_t* out);
    static umf_result_t free(void* state, void* pointer);
    static umf_result_t last_allocation_error(void* state);
    static umf_result_t control(void* state, umf_ctl_query_source_t source, const char* path,
                                void* argument, size_t size, umf_ctl_query_type_t kind,
                                va_list rest);
    static umf_result_t trim(void* state, size_t keep);
};

} // namespace umf
