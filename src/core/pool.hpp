// The one interface of all pools. Built-in pools derive from it, and ClientPool adapts clients' ops
// tables to it.
#pragma once

#include "core/block_watcher.hpp"
#include "core/reclaim.hpp"
#include "core/refusals.hpp"
#include "core/regions.hpp"
#include "utils/thread_state.hpp"

#include <umf/memory_pool.h>

namespace umf {

namespace heap {
class SlabHeap;
}

// Bytes are counted at the blocks' usable sizes. Blocks that wait in the deferred queue are live.
struct PoolUsage {
    size_t live_blocks = 0;
    size_t live_bytes = 0;
    size_t cached_bytes = 0;
};

struct Reclaim {
    enum Level {
        // Poll fences and empty caches; the memory stays with the pool.
        WithinPool,
        // Return unused memory, for the pool's own allocation.
        ToProvider,
        // Do both, for any allocation under the same budget.
        ForBudget
    };
    Level level;
    // Otherwise other threads' caches and a backlog of fences are left alone.
    bool thorough;
};

class Pool : public umf_memory_pool_t, public metadata::Object, public Registered, Pinned {
public:
    // From a built-in table or a client's.
    static Result<Pool*> create(const umf_memory_pool_ops_t& ops, Provider& provider,
                                const void* params, umf_pool_create_flags_t flags);

    // Deletes the object, whatever the result. Its imports must be closed already.
    umf_result_t destroy();
    virtual ~Pool() = default;

    static Pool* from(umf_memory_pool_handle_t handle) { return static_cast<Pool*>(handle); }

    // The calls of the public API, beyond the thread caches.
    virtual void* malloc(size_t size);
    virtual void* calloc(size_t count, size_t size);
    virtual void* realloc(void* pointer, size_t size);
    virtual void* aligned_malloc(size_t size, size_t alignment);
    virtual umf_result_t free(void* pointer);
    umf_result_t trim(size_t keep);
    virtual umf_result_t usable_size(const void* pointer, size_t* out);
    virtual size_t good_size(size_t size) { return size; }
    virtual umf_result_t last_allocation_error();
    virtual umf_result_t name(const char** out);
    virtual umf_result_t control(const ctl::Query& /*query*/) { return kInvalidPath; }

    // In a client's own path, only the client knows what kind of argument a {} stands for.
    virtual bool knows_arguments_of(const ctl::Query& /*query*/) const { return true; }

    // After a failure the caller still owns the block and the fence.
    virtual umf_result_t free_when(void* pointer, Owned<Fence>& work);

    // Polls all fences, and gives the first failure among them since the previous call.
    umf_result_t collect();
    size_t pending_frees();

    // One step of the ladder in core/reclaim.hpp. True if anything came back.
    bool reclaim(Reclaim step);
    bool may_have_unused(bool thorough) const {
        return unused_.load(std::memory_order_relaxed) > (thorough ? Unused::None : Unused::Remote);
    }

    // The pool that knows the blocks: this one, or the built-in one behind a client's table.
    virtual Pool& block_keeper() { return *this; }

    // Unless a pool knows its blocks, the library takes each region for one.
    virtual bool knows_blocks() const { return false; }
    virtual PoolUsage usage() = 0;

    // The live block that contains the address. Once it is exported, its free takes the slow path.
    virtual Result<Range> find_block(const void* pointer, bool to_export);

    // The visitor runs under the pool's locks, and must not call into the library.
    virtual void for_each_live_block(FunctionRef<void(Range)> /*visit*/) {}

    // Allocations less frees.
    size_t allocation_count();

    // Takes in memory that other code allocated, as a live block.
    virtual umf_result_t adopt(Range range, bool transferred);

    // For a pool that knows its blocks, over a provider that has storage. The first makes offsets a
    // live block; the second follows Storage::release_old.
    virtual Result<void*> claim(Range /*offsets*/) { return kNotSupported; }
    virtual umf_result_t release_unclaimed() { return kOk; }

    // The pools that have the blocks: a tiered pool's tiers, or else this one.
    std::span<Pool* const> parts() const { return parts_; }
    bool has_parts() const { return parts_[0] != this; }
    bool contains(const void* pointer) const;

    // The pool that lookups give: the tiered pool that this is a tier of, or else this one.
    Pool& whole() const { return *whole_.load(std::memory_order_relaxed); }
    // It then reports new room to the record of its refusals. NULLs make it a pool of its own
    // again.
    void become_part_of(Pool* whole, Refusals* refusals);

    LiveBytes& live_bytes() { return block_keeper().regions_.live_blocks; }

    // The heap whose thread caches serve malloc and free with no further ado, if any.
    heap::SlabHeap* cached_heap() const { return cached_heap_; }

    // Before any use. Every call then comes to the pool, as if it had no such heap.
    void watch(BlockWatcher& watcher) {
        watcher_ = &watcher;
        watched_heap_ = std::exchange(cached_heap_, nullptr);
    }
    heap::SlabHeap* watched_heap() const { return watched_heap_; }

    // Any way to allocate or free but the calls above must go through these.
    void* tell_allocated(void* block, size_t size) {
        if (watcher_ != nullptr && block != nullptr) [[unlikely]] {
            watcher_->allocated(*this, block, size);
        }
        return block;
    }
    template <class Free>
    UMF_INLINE umf_result_t tell_freed(void* block, Free free) {
        void* record = watcher_ != nullptr ? watcher_->start_free(*this, block) : nullptr;
        const umf_result_t result = free();
        if (record != nullptr) [[unlikely]] {
            watcher_->finish_free(record, result == kOk);
        }
        return result;
    }

    Provider& provider() const { return regions_.provider(); }
    Regions& regions() { return regions_; }
    virtual bool uses_regions() const { return true; }
    DeferredQueue& deferred() { return deferred_; }

    std::atomic<void*> tag{nullptr};
    // What the provider gave as the size of its IPC data at the first open; SIZE_MAX before.
    std::atomic<size_t> known_blob_size{SIZE_MAX};

protected:
    explicit Pool(Provider& provider) : regions_(*this, provider) {}

    // `alignment` is 0 unless the caller asked for one. A failure becomes the thread's last
    // allocation error; NULL with no failure leaves that as it was.
    virtual Result<void*> allocate(size_t size, size_t alignment) = 0;
    virtual Result<void*> allocate_aligned(size_t size, size_t alignment);
    virtual Result<void*> allocate_zeroed(size_t count, size_t size);
    virtual Result<void*> reallocate(void* pointer, size_t size);
    virtual umf_result_t deallocate(void* pointer) = 0;

    // Takes a live block from its owner, and gives its release. `pointer` may be NULL.
    virtual Result<Owned<Deferred>> withdraw(void* pointer);

    // Deferred frees have been polled already.
    virtual umf_result_t trim_to(size_t keep);
    virtual bool give_back_unused(Reclaim /*step*/) { return false; }
    // Returns the free pages between claimed blocks. True if there were any.
    virtual bool trim_claims() { return false; }

    // After the defaults of the control interface have been delivered.
    virtual umf_result_t post_initialize() { return kOk; }

    // The pool's end. The regions that it leaves are then freed.
    virtual umf_result_t finalize() { return kOk; }

    // Polls a few fences, and refuses in a forked child whose memory is its parent's.
    umf_result_t enter_slow_path();

    // For whatever may have left memory unused.
    void note_use() {
        if (unused_.load(std::memory_order_relaxed) != Unused::Maybe) [[unlikely]] {
            unused_ = Unused::Maybe;
            note_reclaimable();
        }
    }

    // For whatever may let a request pass that was refused; `surely` if it is more than a small
    // block.
    void note_room(bool surely) {
        if (Refusals* refusals = refusals_.load(std::memory_order_relaxed)) [[unlikely]] {
            refusals->note_room(surely);
        }
    }

    // Whether no room would make the request pass.
    static bool is_bad_request(umf_result_t cause) {
        return cause == kInvalidArgument || cause == kInvalidAlignment || cause == kNotSupported;
    }

    void set_last_error(umf_result_t error) const;

    heap::SlabHeap* cached_heap_ = nullptr;
    std::span<Pool* const> parts_{&self_, 1};

private:
    friend struct PoolTable;
    friend class ClientPool;

    // What a reclaim may find. Only a thorough one gets at what is remote.
    enum class Unused : uint8_t { None, Remote, BeingReclaimed, Maybe };

    template <class Attempt>
    void* serve(Attempt attempt);
    umf_result_t end();

    std::atomic<Pool*> whole_{this};
    std::atomic<Refusals*> refusals_{nullptr};
    Pool* const self_ = this;
    Regions regions_;
    DeferredQueue deferred_;
    std::atomic<Unused> unused_{Unused::Maybe};
    BlockWatcher* watcher_ = nullptr;
    heap::SlabHeap* watched_heap_ = nullptr;
    bool owns_provider_ = false;
    // These are a built-in pool's.
    LastError* last_error_ = nullptr;
    Name name_;
};

} // namespace umf
