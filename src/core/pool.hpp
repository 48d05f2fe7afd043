#pragma once

#include "core/block_owner.hpp"
#include "core/tracker.hpp"

#include <umf/memory_pool.h>

namespace umf {

// An ops table of any version with its state, its provider and its regions.
class Pool : public umf_memory_pool_t, public metadata::Object, public Listed, Pinned {
public:
    // A `builtin` pool gets the stand-in even without tracking, which then only counts its bytes.
    static Result<Pool*> create(const umf_memory_pool_ops_t& ops, Provider& provider,
                                const void* params, umf_pool_create_flags_t flags, bool builtin);

    // Lets others find the pool, which must be whole by now.
    void publish();

    // Deletes the object, whatever the result. Its imports must be closed already.
    umf_result_t destroy();

    static Pool* from(umf_memory_pool_handle_t handle) { return static_cast<Pool*>(handle); }
    static Pool& of(const Region& region) {
        return static_cast<Pool&>(static_cast<Tracker*>(region.owner)->pool());
    }

    // Tells the pool that its state is a built-in one. `unmodified` means that the table's
    // allocation members are all the built-in's own, so that they may be bypassed.
    void attach(BlockOwner& blocks, bool unmodified);

    // Each makes one call to the member of the same meaning.
    void* malloc(size_t size);
    void* calloc(size_t count, size_t size);
    void* realloc(void* pointer, size_t size);
    void* aligned_malloc(size_t size, size_t alignment);
    umf_result_t free(void* pointer);
    umf_result_t usable_size(const void* pointer, size_t* out);
    umf_result_t last_allocation_error();
    umf_result_t name(const char** out);
    umf_result_t trim(size_t keep);
    umf_result_t control(const ctl::Query& query);

    // In a client's own path, only the client knows what kind of argument a {} stands for.
    bool knows_arguments_of(const ctl::Query& query) const;

    // For a budget that is full.
    void give_back_unused();

    // Takes in memory that no call of ours allocated, as a region and a live block.
    umf_result_t adopt(Range range, bool borrowed);

    // After a failure the caller still owns the block and the fence.
    umf_result_t free_when(void* pointer, Owned<Fence>& work);

    // Polls all fences, and gives the first failure among them since the previous call.
    umf_result_t collect();
    size_t pending_frees();

    // Allocations less frees.
    size_t allocation_count();

    heap::SlabHeap* front() const { return front_; }
    BlockOwner* blocks() const { return blocks_; }
    const umf_memory_pool_ops_t& ops() const { return ops_; }
    void* state() const { return state_; }
    Provider& provider() { return tracker_.upstream(); }
    Tracker& tracker() { return tracker_; }

    std::atomic<void*> tag{nullptr};
    // What the provider gave as the size of its IPC data at the first open; SIZE_MAX before.
    std::atomic<size_t> known_blob_size{SIZE_MAX};

private:
    class DeferredFree;

    Pool(const umf_memory_pool_ops_t& ops, Provider& provider, bool owns_provider)
        : ops_(ops), owns_provider_(owns_provider), tracker_(*this, provider) {}

    umf_result_t start(const void* params, bool with_stand_in);
    template <class Call>
    void* allocate_by_member(Call call);
    template <class Call>
    UMF_COLD void* retry_under_budget(Call call);
    umf_result_t free_by_member(void* pointer);

    heap::SlabHeap* front_ = nullptr;
    void* state_ = nullptr;
    // An unmodified built-in keeps its own count and polls its own fences.
    bool unmodified_ = false;
    umf_memory_pool_ops_t ops_;
    BlockOwner* blocks_ = nullptr;
    bool owns_provider_;
    Tracker tracker_;
    DeferredQueue deferred_;
    std::atomic<size_t> allocation_count_{0};
};

} // namespace umf
