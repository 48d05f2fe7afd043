// Who has the free memory of a stream-ordered pool, and what another must do before using it.
#pragma once

#include "heap/shared_ranges.hpp"
#include "provider/cuda/fence.hpp"

namespace umf::cuda {

// A stream as one call finds it.
class Caller : Pinned {
public:
    enum class State : uint8_t { NoStream, Ready, Capturing, Unusable };

    // It also stands for an id that has not been asked for.
    static constexpr unsigned long long kLegacyId = ~0ULL;

    explicit Caller(CUcontext context) : context_(context) {}

    // The legacy stream can't be captured and has one id, so the driver is not asked about it.
    UMF_INLINE umf_result_t look_at(CUstream stream) {
        handle = stream != nullptr ? stream : CU_STREAM_LEGACY;
        state = State::Ready;
        if (handle == CU_STREAM_LEGACY) {
            return kOk;
        }
        UMF_TRY(handle == CU_STREAM_PER_THREAD ? scope_.enter(context_) : kOk);
        CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
        UMF_TRY(UMF_CUDA_CALL(cuStreamIsCapturing, handle, &status));
        return status == CU_STREAM_CAPTURE_STATUS_NONE ? kOk : look_at_capture();
    }

    // Only for a stream that is Ready: the question would ruin a capture.
    UMF_INLINE umf_result_t identify() {
        const bool known = handle == CU_STREAM_LEGACY || id != kLegacyId;
        return known ? kOk : UMF_CUDA_CALL(cuStreamGetId, handle, &id);
    }

    // For a stream that is Ready.
    bool can_record();

    // Tells the streams of one capture apart. NULL outside a capture.
    const void* branch() const;

    State state = State::NoStream;
    CUstream handle = nullptr;
    // Of the stream, or of its capture. A destroyed stream's handle is reused while its work still
    // runs; ids never are.
    unsigned long long id = kLegacyId;
    CUgraph graph = nullptr;

private:
    umf_result_t look_at_capture();

    CUcontext context_;
    ContextScope scope_;
};

// Whether an event or a wait may be put into a stream that is Ready. The legacy stream takes none
// while a blocking stream is being captured. Needs the context.
bool takes_work(CUstream stream);

struct Heap;
struct Tenant;

struct TenantSpace : heap::Space {
    Tenant* tenant = nullptr;
};

// Work of the tenant's own may still use its free memory, which it can therefore reuse at once.
struct Tenant : metadata::Object, Pinned {
    enum class Kind : uint8_t {
        Stream,
        // One stream of one capture.
        Captured,
        // For callers without a stream.
        Host,
        // It allocates no more, and only waits to be relieved of its memory.
        Retired
    };

    // Small blocks have pages of their own, so that they pin no large chunks.
    static constexpr size_t kLargestSmall = kMiB;

    Tenant(Kind what, Heap& home) : kind(what), heap(&home) { small.tenant = large.tenant = this; }

    TenantSpace& space_for(size_t size) { return size <= kLargestSmall ? small : large; }
    TenantSpace& space_like(const TenantSpace& other) {
        return &other == &other.tenant->small ? small : large;
    }
    size_t total_bytes() const { return small.ranges.total_bytes() + large.ranges.total_bytes(); }
    bool is_legacy() const { return handle == CU_STREAM_LEGACY; }

    // For a block that the tenant's queued work may use, with no event behind that work yet.
    void give_back_unfenced(TenantSpace& space, heap::Piece& piece) {
        (space.give_back(piece) ? cache_unfenced : ranges_unfenced) = true;
        awaited = false;
    }
    void empty_cache();

    // Records the event. Only the stream's own calls may, since no other knows that it still
    // exists and is not being captured; but the legacy stream always is so.
    umf_result_t fence();

    // The rest is about the free memory outside the cache. These two need the context.
    bool is_settled();
    // Makes the stream's later work wait for the tenant's. False if that can't be done.
    bool hold_up(CUstream stream);

    Kind kind;
    bool ranges_unfenced = false;
    bool cache_unfenced = false;
    bool event_pending = false;
    // A wait for the device that is under way covers all the work that the flags stand for.
    bool awaited = false;
    // Its lane's lock guards it, instead of the pool's.
    bool in_lane = false;
    // Calls that work on it with the lock released.
    unsigned users = 0;
    uint64_t frees = 0;
    Heap* heap;
    CUstream handle = nullptr;
    const void* branch = nullptr;
    // As Caller::id.
    uint64_t key = 0;
    Tenant* next_in_bucket = nullptr;
    Link<Tenant> link;
    Event event;
    TenantSpace small;
    TenantSpace large;

private:
    bool has_fence();
};

// The pool's common heap, or a private one, whose memory stays where it is and serves no other.
struct Heap : metadata::Object, Pinned {
    ~Heap() {
        while (Tenant* tenant = tenants.pop_front()) {
            delete tenant;
        }
    }

    // The newest first.
    List<Tenant, &Tenant::link> tenants;
    // The client's id; 0 for the common heap, and for the one that a capture has to itself.
    uint64_t key = 0;
    size_t retains = 0;
    size_t graphs = 0;
    // A capture has freed a block from before it, which work outside any graph may still use.
    bool has_outside_work = false;
    Heap* next_in_bucket = nullptr;
    Link<Heap> link;
};

// Ends when a graph, and every copy, executable form and launch of it, has gone.
class GraphFence final : public Fence {
public:
    GraphFence() = default;
    explicit GraphFence(const GraphFence* original) : shared_(original->shared_) {
        ++shared_->owners;
    }
    ~GraphFence() override { let_go(shared_); }

    umf_result_t watch(CUgraph graph);
    FenceStatus query() override {
        return shared_->ended ? FenceStatus::Complete : FenceStatus::Pending;
    }
    // A pool may end before its graphs, as long as they are not launched again.
    FenceStatus wait() override { return FenceStatus::Complete; }

private:
    // The driver is one of the owners.
    struct Shared : metadata::Object {
        std::atomic<unsigned> owners{1};
        std::atomic<bool> ended{false};
    };

    static void let_go(Shared* shared);
    static void CUDA_CB note_end(void* shared);

    Shared* shared_ = nullptr;
};

// A capture that has used the pool, for as long as its graph lives.
struct Capture : metadata::Object, Pinned {
    uint64_t id = 0;
    GraphFence graph;
    // Those that it counts as a use of.
    Vector<Heap*> heaps;
    Heap* own_heap = nullptr;
    Link<Capture> link;
};

} // namespace umf::cuda
