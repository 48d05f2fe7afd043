// Built-in pools as their ops tables show them. A table's state is the Pool itself.
#pragma once

#include "core/ops_member.hpp"
#include "core/params.hpp"
#include "core/pool.hpp"

namespace umf {

struct PoolTable {
    // `Self` has `static Result<Owned<Self>> create(Provider&, const Self::Parameters&)`, and
    // Parameters derives from Params. NULL params stand for the defaults.
    template <class Self>
    static const umf_memory_pool_ops_t* of() {
        static constinit PoolTable table{{
            .version = UMF_POOL_OPS_VERSION_CURRENT,
            .initialize = initialize<Self>,
            .finalize = finalize,
            .malloc = OpsMember<&Pool::malloc>::call,
            .calloc = OpsMember<&Pool::calloc>::call,
            .realloc = OpsMember<&Pool::realloc>::call,
            .aligned_malloc = OpsMember<&Pool::aligned_malloc>::call,
            .malloc_usable_size = OpsMember<&Pool::usable_size>::call,
            .free = OpsMember<&Pool::free>::call,
            .get_last_allocation_error = OpsMember<&Pool::last_allocation_error>::call,
            .get_name = get_builtin_name<Pool, &Pool::name_, typename Self::Parameters>,
            .ext_ctl = control,
            .ext_trim_memory = OpsMember<&Pool::trim>::call,
        }};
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

    const umf_memory_pool_ops_t* hand_out();

    // Clients may call these directly.
    static umf_result_t finalize(void* state);
    static umf_result_t control(void* state, umf_ctl_query_source_t source, const char* path,
                                void* argument, size_t size, umf_ctl_query_type_t kind,
                                va_list rest);
};

} // namespace umf
