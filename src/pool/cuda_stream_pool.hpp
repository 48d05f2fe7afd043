// Stream-ordered allocation from one heap. Every free range belongs to a tenant, usually a stream,
// whose earlier work may still be using it; see cuda_tenant.hpp. A tenant that runs short borrows
// from the others, then has free chunks mapped where it needs them, and only then grows the pool.
#pragma once

#include "core/pool_table.hpp"
#include "pool/cuda_lanes.hpp"
#include "provider/cuda/provider.hpp"

#include <umf/ext/cuda_stream_pool.h>

struct umfx_cuda_stream_pool_t {};

namespace umf::cuda {

class StreamPool final : public Pool, public umfx_cuda_stream_pool_t {
public:
    struct Parameters : NoParams<Parameters> {
        static constexpr const char* kDefaultName = "cuda_stream";
    };

    static Result<Owned<StreamPool>> create(Provider& provider, const Parameters& params);
    StreamPool(Provider& provider, CudaProvider& cuda);
    ~StreamPool() override;

    // `heap` is 0, or the id of a private heap.
    umf_result_t allocate_on(CUstream stream, uint64_t heap, size_t size, void** out);
    umf_result_t free_on(CUstream stream, void* block);
    umf_result_t free_after(std::span<const CUstream> streams, void* block);
    umf_result_t record_stream(const void* pointer, CUstream stream);
    umf_result_t wait_and_trim();
    Result<umfx_cuda_stream_pool_stats_t> statistics();
    void reset_peaks();
    // Gives the number of all.
    size_t list_ranges(std::span<umfx_cuda_range_t> first);

    umf_result_t retain_heap(uint64_t id);
    umf_result_t release_heap(uint64_t id);
    umf_result_t allocate_at(uint64_t id, const void* pointer, size_t size);
    umfx_cuda_private_heap_stats_t heap_statistics(uint64_t id);

    umf_result_t sleep(bool save);
    umf_result_t wake();

    bool knows_blocks() const override { return true; }
    PoolUsage usage() override;
    Result<Range> find_block(const void* pointer, bool to_export) override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;

private:
    class PendingFree;
    class StaleMappings;
    struct LastUsers;

    // The lock as all but the fast paths take it. No lane is open while one exists, even where its
    // owner steps out of the lock.
    class UMF_LOCK_RULE(scoped_lockable) WholeLock : umf::Pinned {
    public:
        [[nodiscard]] explicit WholeLock(StreamPool& pool)
            UMF_LOCK_RULE(acquire_capability(pool.mutex_));
        ~WholeLock() UMF_LOCK_RULE(release_capability());

    private:
        StreamPool& pool_;
    };

    // What a block carries beyond its piece. Such a block has the status Exported.
    struct Extras : metadata::Object {
        Vector<CUstream> streams;
        // Peers that opened it just as its handles were made stale.
        Owned<Fence> holders;
        uintptr_t key = 0;
        Extras* next_in_bucket = nullptr;
        Link<Extras> link;
    };

    struct Place {
        Tenant& tenant() const { return *space->tenant; }

        TenantSpace* space = nullptr;
        heap::Piece* piece = nullptr;
    };

    struct Request {
        // A free piece of this size is sure to do.
        size_t room() const { return size + alignment - heap::Space::kAlignment; }

        Caller& caller;
        uint64_t heap;
        size_t size;
        size_t alignment = heap::Space::kAlignment;
        // Growth has failed, so no means is too slow.
        bool pressed = false;
        // The device lacks the memory, whatever the pool gives back.
        bool hopeless = false;
    };

    // A freed block that waits for streams. It is empty once another stream has borrowed it.
    struct Lendable {
        Range block;
        StreamFence streams;
        Link<Lendable> link;
    };

    // Ranges that have left their spaces, and are still regions.
    struct Outgoing {
        Vector<Range> ranges;
        size_t bytes = 0;
        size_t chunks = 0;
    };

    // The memory that pays for new addresses.
    struct Leaving {
        Outgoing settled;
        // Work that is queued in the caller's stream may still use it.
        Outgoing in_use;
    };

    // Trimming comes first on the way to sleep. Sleeping is the rest of that way, and the way back.
    enum class Phase : uint8_t { Awake, Trimming, Sleeping, Asleep };

    static constexpr size_t kLargestRequest = size_t{1} << 47;
    // What a stream's cache may hold before the pool grows, or with no event behind it.
    static constexpr size_t kMostCached = 32 * kMiB;

    // cuda_stream_pool.cpp: blocks.
    Result<void*> allocate(size_t size, size_t alignment) override;
    umf_result_t finalize() override UMF_UNCHECKED_LOCKS;
    umf_result_t allocate_slowly(Request& request, void** out);
    Result<void*> attempt(Request& request);
    umf_result_t refuse_on_stream(size_t size, umf_result_t cause);
    umf_result_t explain_shortage(size_t size, umf_result_t cause);
    void* take_at_once(Tenant& tenant, size_t size, Tally& tally);
    bool give_back_at_once(Tenant& tenant, Caller& caller, void* block, Tally& tally);
    static void* hand_out(const heap::Piece& piece, Tally& tally) {
        tally.add(piece.range.size);
        return piece.range.pointer();
    }
    size_t live_bytes() const UMF_REQUIRES(mutex_) { return static_cast<size_t>(tally_.bytes); }
    Tenant* find_stream(uint64_t id) UMF_REQUIRES(mutex_);
    Result<Tenant*> add_tenant(Tenant::Kind kind, Heap& heap) UMF_REQUIRES(mutex_);
    Result<Tenant*> tenant_for(const Caller& caller, Heap& heap, const void* branch)
        UMF_REQUIRES(mutex_);
    bool needs_event(const Tenant& tenant, const TenantSpace& space, size_t size) const;
    Place place_of(uintptr_t address) UMF_REQUIRES(mutex_);
    Result<Place> find_live(const void* pointer, heap::Access access) UMF_REQUIRES(mutex_);
    void for_each_tenant(FunctionRef<void(Tenant&)> visit) UMF_REQUIRES(mutex_);

    // cuda_stream_frees.cpp: frees that have to wait.
    umf_result_t deallocate(void* pointer) override;
    Result<Owned<Deferred>> withdraw(void* pointer) override;
    Result<Extras*> provide_extras(heap::Piece& piece) UMF_REQUIRES(mutex_);
    umf_result_t withdraw_into(PendingFree& pending, void* pointer);
    umf_result_t return_unfenced(Range block, bool freed_at_home) UMF_REQUIRES(mutex_);
    umf_result_t find_last_users(void* block, LastUsers& users);
    Result<Tenant*> prepare_captured_free(void* block, const LastUsers& users,
                                          PendingFree& pending);

    // cuda_stream_borrowing.cpp: how memory passes between tenants.
    Result<heap::Piece*> obtain(Tenant& tenant, Request& request) UMF_REQUIRES(mutex_);
    Result<bool> borrow(Tenant& tenant, const Request& request, bool waiting) UMF_REQUIRES(mutex_);
    Result<bool> borrow_fit(Tenant& tenant, const Request& request, Heap& from, bool waiting)
        UMF_REQUIRES(mutex_);
    Result<bool> borrow_run(Tenant& tenant, const Request& request, bool waiting)
        UMF_REQUIRES(mutex_);
    Result<bool> borrow_all(Tenant& tenant, const Request& request, bool waiting)
        UMF_REQUIRES(mutex_);
    Result<bool> borrow_pending(Tenant& tenant, const Request& request) UMF_REQUIRES(mutex_);
    static bool should_empty_cache(const Tenant& tenant, const Request& request);
    bool sweep(Tenant& tenant) UMF_REQUIRES(mutex_);

    // cuda_stream_supply.cpp: how it comes from the provider, and goes back.
    umf_result_t trim_to(size_t keep) override;
    bool give_back_unused(Reclaim step) override;
    umf_result_t grow(Tenant& tenant, Request& request) UMF_REQUIRES(mutex_);
    bool may_replace_chunks(const Tenant& tenant, size_t size) const {
        return has_largest_chunks_ && !tenant.ranges_unfenced && size > Tenant::kLargestSmall &&
               size < VirtualMemory::kLargestChunk && tenant.heap == &common_;
    }
    Range chunk_to_replace(Tenant& tenant, const heap::Piece& piece);
    umf_result_t replace_chunk(TenantSpace& space, Request& request, Range chunk)
        UMF_REQUIRES(mutex_);
    umf_result_t supply(TenantSpace& space, Request& request,
                        const VirtualMemory::Placement& placement, Leaving& leaving)
        UMF_REQUIRES(mutex_);
    Range extensible_tail(TenantSpace& space, size_t room) UMF_REQUIRES(mutex_);
    void earn_moves(size_t count) UMF_REQUIRES(mutex_);
    bool should_move(const Request& request, size_t growth) UMF_REQUIRES(mutex_);
    umf_result_t gather_chunks(Tenant& tenant, const Request& request, Range tail, size_t wanted,
                               Leaving& leaving) UMF_REQUIRES(mutex_);
    Result<void*> map_region(Request& request, VirtualMemory::Placement placement,
                             Leaving& leaving);
    umf_result_t add_region(TenantSpace& space, Range region) UMF_REQUIRES(mutex_);
    umf_result_t take_out(TenantSpace& space, Range spared, size_t wanted, Outgoing& out)
        UMF_REQUIRES(mutex_);
    umf_result_t take_out_part(TenantSpace& space, VirtualMemory::Run run, Outgoing& out)
        UMF_REQUIRES(mutex_);
    umf_result_t free_regions(Outgoing& outgoing, bool keep_mapped);
    umf_result_t settle(bool wait);
    umf_result_t release_unused(size_t keep, bool wait);
    bool has_unsettled();
    size_t granule() const { return memory_ != nullptr ? memory_->page_size() : 2 * kMiB; }
    bool reshapes() { return memory_ != nullptr && !regions().observed(); }

    // cuda_stream_graphs.cpp: captures and private heaps.
    Result<Heap*> heap_for(const Request& request) UMF_REQUIRES(mutex_);
    Result<Tenant*> keeper_of_restored(Heap& heap) UMF_REQUIRES(mutex_);
    Result<Heap*> add_heap(uint64_t id) UMF_REQUIRES(mutex_);
    void end_if_unused(Heap& heap) UMF_REQUIRES(mutex_);
    Result<Capture*> capture_of(const Caller& caller) UMF_REQUIRES(mutex_);
    static umf_result_t use_heap(Capture& capture, Heap& heap);
    void forget_ended_graphs() UMF_REQUIRES(mutex_);

    // cuda_stream_sleep.cpp.
    umf_result_t check_awake() const UMF_REQUIRES(mutex_);
    Phase begin_change(Phase change);
    void set_phase_and_wait(Phase phase) UMF_REQUIRES(mutex_);
    void set_phase(Phase phase);
    umf_result_t end_exports();
    umf_result_t prepare_to_sleep(bool save);
    umf_result_t copy_contents(bool to_host);
    umf_result_t set_asleep(bool asleep);
    umf_result_t free_pinned(Range memory);
    umf_result_t drop_backup();

    CudaProvider& cuda_;
    VirtualMemory* const memory_;
    CUcontext const context_;

    // These two change only under a WholeLock, so a lane may read them.
    // There has been a second tenant.
    bool shared_ = false;
    bool has_largest_chunks_ = false;
    Lanes lanes_;

    Mutex mutex_;
    // The stream that was looked up last.
    Tenant* recent_ UMF_GUARDED_BY(mutex_) = nullptr;
    Phase phase_ UMF_GUARDED_BY(mutex_) = Phase::Awake;
    unsigned whole_locks_ UMF_GUARDED_BY(mutex_) = 0;
    // Blocks count as live until they are freed, and as withdrawn until their fences end. The
    // tally's peak is that since the last WholeLock began.
    Tally tally_ UMF_GUARDED_BY(mutex_);
    std::optional<uint64_t> first_stream_ UMF_GUARDED_BY(mutex_);
    PoolUsage withdrawn_ UMF_GUARDED_BY(mutex_);
    size_t peak_live_ UMF_GUARDED_BY(mutex_) = 0;
    size_t peak_reserved_ UMF_GUARDED_BY(mutex_) = 0;
    uint64_t refusals_ UMF_GUARDED_BY(mutex_) = 0;
    // Set if the latest attempt was hopeless, so that its retries wait for nothing.
    const void* hopeless_thread_ UMF_GUARDED_BY(mutex_) = nullptr;

    heap::SharedRanges ranges_ UMF_GUARDED_BY(mutex_);
    Heap common_ UMF_GUARDED_BY(mutex_);
    // The common heap's.
    HashTable<Tenant, uint64_t> streams_ UMF_GUARDED_BY(mutex_);
    List<Lendable, &Lendable::link> lendable_ UMF_GUARDED_BY(mutex_);
    HashTable<Extras, uintptr_t> extras_ UMF_GUARDED_BY(mutex_);
    List<Extras, &Extras::link> all_extras_ UMF_GUARDED_BY(mutex_);
    List<Heap, &Heap::link> private_heaps_ UMF_GUARDED_BY(mutex_);
    HashTable<Heap, uint64_t> heaps_by_id_ UMF_GUARDED_BY(mutex_);
    List<Capture, &Capture::link> captures_ UMF_GUARDED_BY(mutex_);

    // The most that the pool has had since its last trim.
    size_t high_water_ UMF_GUARDED_BY(mutex_) = 0;
    size_t moves_left_ UMF_GUARDED_BY(mutex_) = 64;
    uint64_t moves_earned_ms_ UMF_GUARDED_BY(mutex_) = 0;
    std::atomic<size_t> stale_bytes_{0};
    // Threads that have memory in hand with the lock released.
    unsigned suppliers_ UMF_GUARDED_BY(mutex_) = 0;
    Busy settling_ UMF_GUARDED_BY(mutex_);
    Condition supply_changed_;

    // These belong to the thread that is changing the phase.
    Vector<Range> sleeping_;
    Range backup_;
    bool saved_ = false;
};

} // namespace umf::cuda
