// What all built-in pools share: the ops table, checks of arguments, the free of a block that is
// exported or fenced, the retry when memory runs out, and fork.
#pragma once

#include "core/params.hpp"
#include "core/pool.hpp"
#include "heap/large_blocks.hpp"
#include "heap/slab_heap.hpp"

#include <optional>

namespace umf {

// Pool::create, and then the link to a built-in state if the table shows that there is one.
Result<Pool*> create_pool(const umf_memory_pool_ops_t& ops, Provider& provider, const void* params,
                          umf_pool_create_flags_t flags);

class BuiltinPool : public BlockOwner, public metadata::Object, Pinned {
public:
    virtual ~BuiltinPool() = default;

    // `Self` has `static Result<Owned<Self>> create(Provider&, const Self::Parameters&)`, and
    // Parameters derives from Params. NULL params stand for the defaults.
    template <class Self>
    static constexpr umf_memory_pool_ops_t ops();

    Result<Range> mark_exported(const void* pointer) final;
    umf_result_t free_when(void* pointer, Owned<Fence>& work) final;
    void give_back_unused() final;
    DeferredQueue& deferred() final { return deferred_; }
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) final;
    heap::SlabHeap* front() override { return slabs_; }

    const char* name() const { return name_.c_str(); }

protected:
    // The two keepers are members of the derived class, and need not be constructed yet.
    BuiltinPool(PoolKind kind, Provider& provider, heap::SlabHeap* slabs, heap::LargeBlocks* large)
        : slabs_(slabs), large_(large), provider_(provider), kind_(kind) {}

    // `alignment` is 0 or a power of two. A failure becomes the thread's last allocation error;
    // NULL with no failure leaves that as it was.
    virtual Result<void*> allocate(size_t size, size_t alignment) = 0;
    // For a pool whose aligned_malloc has rules of its own.
    virtual Result<void*> allocate_aligned(size_t size, size_t alignment) {
        return allocate(size, alignment);
    }
    virtual Result<void*> allocate_zeroed(size_t size);
    virtual Result<void*> reallocate(void* pointer, size_t size);
    virtual umf_result_t free(void* pointer);
    virtual umf_result_t usable_size(const void* pointer, size_t& size);

    // Deferred frees have been collected already. True if anything came back.
    virtual Result<bool> trim(size_t keep);

    // Gives back all that it can, because the provider has refused. True if anything came back.
    virtual bool make_room() { return false; }

    // The pool's own control leaves, which come before those that all built-in pools have.
    virtual umf_result_t control(const ctl::Query& /*query*/) { return kInvalidPath; }

    // After the defaults of the control interface have been delivered.
    virtual umf_result_t post_initialize() { return kOk; }

    // Runs first at the pool's end.
    virtual void before_finalize() {}

    // For the start of every slow allocation: polls fences, and refuses in a forked child whose
    // memory is its parent's.
    umf_result_t enter_slow_path();

    // Runs `attempt`, and again after each stage of making room that gave something back. What
    // caches and fences yield is tried first: once returned, a provider may refuse to serve it
    // again.
    template <class Attempt>
    UMF_INLINE auto with_retry(Attempt attempt) {
        auto result = attempt();
        if (!result) [[unlikely]] {
            for (const Reclaim stage : {Reclaim::WithinPool, Reclaim::ToProvider}) {
                if (!result && reclaim(stage)) {
                    result = attempt();
                }
            }
        }
        return result;
    }

    Result<heap::Block> access(const void* pointer, heap::Access access);
    void set_last_error(umf_result_t error) const;

    // Any refusal by the provider is OUT_OF_HOST_MEMORY, but that of a forked child.
    umf_result_t as_out_of_memory(umf_result_t error) const;

    Provider& provider() const { return provider_; }

private:
    friend Result<Pool*> create_pool(const umf_memory_pool_ops_t&, Provider&, const void*,
                                     umf_pool_create_flags_t);
    struct Members;
    struct Registry;
    class DeferredBlock;
    enum class Reclaim { WithinPool, ToProvider };

    template <class Self>
    static umf_result_t initialize(umf_memory_provider_handle_t provider, const void* params,
                                   void** state) {
        using Parameters = typename Self::Parameters;
        if (provider == nullptr || state == nullptr) {
            return fail_null();
        }
        const Parameters defaults;
        auto typed = Parameters::from(params != nullptr ? params : &defaults);
        UMF_TRY(typed);
        auto pool = Self::create(*Provider::from(provider), **typed);
        UMF_TRY(pool);
        BuiltinPool* base = pool->release();
        base->name_ = (*typed)->name;
        base->enlist();
        *state = base;
        return kOk;
    }

    heap::Slab* slab_at(const void* pointer) const;
    Result<heap::Block> access(heap::Slab* slab, const void* pointer, heap::Access access);
    void enlist();
    umf_result_t finalize();
    bool collect_all();
    UMF_COLD bool reclaim(Reclaim stage);
    umf_result_t defer(const heap::Block& block, Owned<Fence>& work);
    umf_result_t release(const heap::Block& block);
    void restore(const heap::Block& block);
    void* finish_allocation(Result<void*> block) const;

    heap::SlabHeap* const slabs_;
    heap::LargeBlocks* const large_;
    Provider& provider_;
    const PoolKind kind_;
    bool memory_is_parents_ = false;
    const uint32_t epoch_ = fork_epoch();
    DeferredQueue deferred_;
    std::atomic<size_t> deferred_blocks_{0};
    std::atomic<size_t> deferred_bytes_{0};
    Link<BuiltinPool> link_;
    Name name_;
};

// The members that every built-in table has in common. Clients may call them directly.
struct BuiltinPool::Members {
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

template <class Self>
constexpr umf_memory_pool_ops_t BuiltinPool::ops() {
    return {.version = UMF_POOL_OPS_VERSION_CURRENT,
            .initialize = initialize<Self>,
            .finalize = Members::finalize,
            .malloc = Members::malloc,
            .calloc = Members::calloc,
            .realloc = Members::realloc,
            .aligned_malloc = Members::aligned_malloc,
            .malloc_usable_size = Members::usable_size,
            .free = Members::free,
            .get_last_allocation_error = Members::last_allocation_error,
            .get_name = get_builtin_name<BuiltinPool, typename Self::Parameters>,
            .ext_ctl = Members::control,
            .ext_trim_memory = Members::trim};
}

} // namespace umf
