#include "pool/cuda_stream_pool.hpp"

#include "heap/slab_heap.hpp"
#include "ipc/importer.hpp"
#include "observe/monitor.hpp"
#include "pool/scalable_pool.hpp"
#include "provider/cuda/provider.hpp"

namespace umf::cuda {
namespace {

constexpr size_t kAlignment = 512;

// A lane's traffic is its allocations so far in the upper half, and its live blocks in the lower.
constexpr uint64_t kOneAllocation = (uint64_t{1} << 32) + 1;

bool is_drained(uint64_t traffic) {
    return static_cast<uint32_t>(traffic) == 0;
}

// The meaning of such a handle depends on the current context.
bool is_special(CUstream stream) {
    return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

// Gives the stream's id, and for a special handle makes the context current.
UMF_INLINE umf_result_t identify(CUstream stream, CUcontext context, ContextScope& scope,
                                 unsigned long long& id) {
    if (is_special(stream)) {
        UMF_TRY(scope.enter(context));
    }
    const CUresult result = driver().cuStreamGetId(stream, &id);
    if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ||
        result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) [[unlikely]] {
        return fail_capturing();
    }
    return check(result, "cuStreamGetId");
}

} // namespace

// A thread that allocates counts the block, takes it, and then checks that the lane is still its
// stream's. One that frees needs no second check: its work was queued before it saw itself as the
// owner, and a new owner comes only after a later wait, or after the count has dropped to zero.
struct alignas(kCacheLine) StreamPool::Lane : metadata::Object {
    UMF_INLINE umf_result_t allocate(size_t size, StreamId id, void*& block) {
        traffic.fetch_add(kOneAllocation);
        // A size class that takes a multiple of the alignment has only aligned blocks.
        if (size > SIZE_MAX - kAlignment ||
            !pool->cached_heap()->try_allocate(round_up(size, kAlignment), block)) {
            block = pool->aligned_malloc(size, kAlignment);
        }
        if (block != nullptr && owner.load() == id) [[likely]] {
            return kOk;
        }
        const umf_result_t result = block != nullptr ? pool->free(std::exchange(block, nullptr))
                                                     : pool->last_allocation_error();
        traffic.fetch_sub(1);
        return result;
    }

    // Takes the lane from its owner if none of that stream's work can touch its memory.
    bool try_to_hand_over(StreamId id) {
        if (!is_drained(traffic.load())) {
            return false;
        }
        const Lock lock(mutex);
        const StreamId previous = owner.exchange(kNobody);
        const uint64_t seen = traffic.load();
        const bool quiet =
            previous != kNobody && is_drained(seen) &&
            (!has_unfenced_frees.load() ||
             (seen == drained_at && query_event(drained.get()) != FenceStatus::Pending));
        if (quiet) {
            has_unfenced_frees.store(false);
        }
        owner.store(quiet ? id : previous);
        return quiet;
    }

    std::atomic<StreamId> owner{kNobody};
    std::atomic<uint64_t> traffic{0};
    std::atomic<bool> has_unfenced_frees{false};
    Pool* pool = nullptr;

    // The event lies in the owner's stream, behind all the frees up to that traffic.
    Mutex mutex;
    Event drained;
    uint64_t drained_at = 0;
};

Result<Owned<StreamPool>> StreamPool::create(Provider& provider) {
    auto cuda = CudaProvider::behind(provider);
    UMF_TRY(cuda);
    UMF_TRY(load_extended_driver());
    return make<StreamPool>(provider, (*cuda)->place().context);
}

umf_result_t StreamPool::destroy() {
    const Owned<StreamPool> self(this);
    umf_result_t result = kOk;
    for (Lane* lane : lanes()) {
        keep_first_failure(result, ipc::close_mappings_of(*lane->pool));
        keep_first_failure(result, lane->pool->destroy());
        delete lane;
    }
    return result;
}

UMF_INLINE StreamPool::Lane* StreamPool::hinted_lane(StreamId id) const {
    Lane* lane = hints_[id % kMostLanes].load(std::memory_order_acquire);
    return lane != nullptr && lane->owner.load() == id ? lane : nullptr;
}

umf_result_t StreamPool::allocate(size_t size, CUstream stream, void** out) {
    if (size == 0) {
        *out = nullptr;
        return kOk;
    }
    ContextScope scope;
    StreamId id = 0;
    UMF_TRY(identify(stream, context_, scope, id));
    bool has_reclaimed = false;
    for (Lane* lane = hinted_lane(id);; lane = nullptr) {
        if (lane == nullptr) [[unlikely]] {
            UMF_TRY(provide_lane(stream, id).store(&lane));
        }
        void* block = nullptr;
        const umf_result_t result = lane->allocate(size, id, block);
        if (block != nullptr) [[likely]] {
            *out = block;
            return kOk;
        }
        if (result == kOutOfMemory && !std::exchange(has_reclaimed, true)) {
            UMF_TRY(release_idle_memory());
        } else {
            UMF_TRY(result);
        }
    }
}

Result<StreamPool::Lane*> StreamPool::provide_lane(CUstream stream, StreamId id) {
    const auto find = [this](auto suits) -> Lane* {
        const auto all = lanes();
        const auto found = std::find_if(all.begin(), all.end(), suits);
        return found != all.end() ? *found : nullptr;
    };
    const auto is_own = [id](Lane* lane) { return lane->owner.load() == id; };
    Lane* lane = find(is_own);
    if (lane == nullptr) {
        CUcontext context = nullptr;
        UMF_TRY(UMF_CUDA_CALL(cuStreamGetCtx, stream, &context));
        if (context != context_) {
            return fail(kInvalidArgument, "the stream belongs to another context than the pool");
        }
        const Lock lock(mutex_);
        lane = find(is_own);
        lane = lane != nullptr ? lane
                               : find([id](Lane* other) { return other->try_to_hand_over(id); });
        if (lane == nullptr) {
            UMF_TRY((lanes().size() < kMostLanes ? add_lane(id) : seize_lane(id)).store(&lane));
        }
    }
    hints_[id % kMostLanes].store(lane, std::memory_order_release);
    return lane;
}

Result<StreamPool::Lane*> StreamPool::add_lane(StreamId id) {
    auto made = make<Lane>();
    UMF_TRY(made);
    ContextScope scope;
    UMF_TRY(scope.enter(context_));
    UMF_TRY(Event::create().store(&(*made)->drained));
    // Giving memory back waits for the device, so it is not done unasked.
    ScalableParams params;
    params.release_idle = false;
    UMF_TRY(Pool::create(*scalable_pool_ops(), provider_, &params, 0).store(&(*made)->pool));
    monitor::start_if_wanted();
    Lane* lane = made->release();
    lane->owner.store(id);
    lanes_[lane_count_.load()] = lane;
    lane_count_.fetch_add(1);
    return lane;
}

// The last owner may be destroyed by now, so only the whole context can be waited for.
Result<StreamPool::Lane*> StreamPool::seize_lane(StreamId id) {
    Lane& lane = *lanes_[next_victim_++ % kMostLanes];
    const StreamId previous = lane.owner.exchange(kNobody);
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = synchronize(context_);
    }
    if (previous == kNobody) {
        // Another thread is seizing it, and will set the owner; our caller finds that and retries.
        UMF_TRY(result);
        return &lane;
    }
    lane.owner.store(result == kOk ? id : previous);
    UMF_TRY(result);
    return &lane;
}

void StreamPool::note_drained(Lane& lane, uint64_t traffic, CUstream stream, StreamId id) {
    const Lock lock(lane.mutex);
    if (lane.owner.load() == id) {
        const umf_result_t result = UMF_CUDA_CALL(cuEventRecord, lane.drained.get(), stream);
        lane.drained_at = result == kOk ? traffic : 0;
        report_cleanup(result);
    }
}

StreamPool::Lane* StreamPool::lane_of(const void* block) const {
    const umf_memory_pool_t* pool = find_pool(block);
    for (Lane* lane : lanes()) {
        if (lane->pool == pool) {
            return lane;
        }
    }
    return nullptr;
}

umf_result_t StreamPool::free(void* block, CUstream stream) {
    if (block == nullptr) {
        return kOk;
    }
    ContextScope scope;
    StreamId id = 0;
    UMF_TRY(identify(stream, context_, scope, id));
    Lane* lane = hinted_lane(id);
    if (lane == nullptr || !lane->pool->cached_heap()->try_free(block)) {
        if (lane == nullptr || !lane->pool->regions().contains(block)) [[unlikely]] {
            return free(block, std::span(&stream, 1));
        }
        UMF_TRY(lane->pool->free(block));
    }
    lane->has_unfenced_frees.store(true, std::memory_order_relaxed);
    if (const uint64_t traffic = lane->traffic.fetch_sub(1) - 1; is_drained(traffic)) [[unlikely]] {
        note_drained(*lane, traffic, stream, id);
    }
    return kOk;
}

umf_result_t StreamPool::free(void* block, std::span<const CUstream> streams) {
    if (block == nullptr) {
        return kOk;
    }
    Lane* lane = lane_of(block);
    if (lane == nullptr) {
        return fail(kInvalidArgument, "%p is no block of this stream-ordered pool", block);
    }
    ContextScope scope;
    Owned<Fence> fence;
    const CUstream* own_stream = nullptr;
    StreamId own_id = kNobody;
    UMF_TRY(scope.enter(context_));
    for (const CUstream& stream : streams) {
        StreamId id = 0;
        ContextScope unused;
        UMF_TRY(identify(stream, context_, unused, id));
        if (lane->owner.load() == id) {
            own_stream = &stream;
            own_id = id;
            continue;
        }
        if (!fence) {
            UMF_TRY(make<StreamFence>().store(&fence));
        }
        UMF_TRY(static_cast<StreamFence&>(*fence).add(stream));
    }
    UMF_TRY(fence ? lane->pool->free_when(block, fence) : lane->pool->free(block));
    if (own_stream != nullptr) {
        lane->has_unfenced_frees.store(true, std::memory_order_relaxed);
    }
    const uint64_t traffic = lane->traffic.fetch_sub(1) - 1;
    if (own_stream != nullptr && is_drained(traffic)) {
        note_drained(*lane, traffic, *own_stream, own_id);
    }
    return kOk;
}

umf_result_t StreamPool::release_idle_memory() {
    umf_result_t result = synchronize(context_);
    for (Lane* lane : lanes()) {
        keep_first_failure(result, lane->pool->trim(0));
    }
    return result;
}

umf_result_t StreamPool::trim() {
    umf_result_t result = release_idle_memory();
    for (Lane* lane : lanes()) {
        keep_first_failure(result, lane->pool->collect());
    }
    return result;
}

} // namespace umf::cuda
