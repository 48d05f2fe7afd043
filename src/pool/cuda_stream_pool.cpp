// The blocks of a stream-ordered pool.
#include "pool/cuda_stream_pool.hpp"

#include "utils/os/system.hpp"

namespace umf::cuda {

using heap::Access;
using heap::BlockStatus;
using heap::Piece;
using heap::Space;
using State = Caller::State;

namespace {

// A stream may end without notice, and what it freed with no event behind it then has to wait for
// a trim. Most streams that end do so young.
constexpr uint64_t kFreesOfYoungStream = 16384;

} // namespace

Result<Owned<StreamPool>> StreamPool::create(Provider& provider, const Parameters& /*params*/) {
    auto cuda = CudaProvider::behind(provider);
    UMF_TRY(cuda);
    UMF_TRY(load_extended_driver());
    return make<StreamPool>(provider, **cuda);
}

StreamPool::StreamPool(Provider& provider, CudaProvider& cuda)
    : Pool(provider), cuda_(cuda), memory_(cuda.virtual_memory()), context_(cuda.place().context),
      moves_earned_ms_(os::monotonic_milliseconds()) {
    if (memory_ != nullptr) {
        regions().expect_reshaping();
    }
}

StreamPool::~StreamPool() {
    const auto delete_all = [](auto& list) {
        while (auto* item = list.pop_front()) {
            delete item;
        }
    };
    delete_all(captures_);
    delete_all(private_heaps_);
    delete_all(all_extras_);
}

umf_result_t StreamPool::finalize() {
    if (provider().real().inherited()) {
        return kOk;
    }
    umf_result_t result = regions().bytes() != 0 ? synchronize(context_) : kOk;
    keep_first_failure(result, free_pinned(backup_));
    return result;
}

StreamPool::WholeLock::WholeLock(StreamPool& pool) UMF_UNCHECKED_LOCKS : pool_(pool) {
    pool.mutex_.lock();
    ++pool.whole_locks_;
    pool.lanes_.close_all(pool.tally_);
    const int64_t peak = std::exchange(pool.tally_.peak_bytes, pool.tally_.bytes);
    pool.peak_live_ = std::max(pool.peak_live_, static_cast<size_t>(peak));
}

StreamPool::WholeLock::~WholeLock() UMF_UNCHECKED_LOCKS {
    --pool_.whole_locks_;
    pool_.mutex_.unlock();
}

UMF_INLINE Tenant* StreamPool::find_stream(uint64_t id) {
    if (recent_ == nullptr || recent_->key != id) {
        recent_ = streams_.find(id);
    }
    return recent_;
}

// NULL if the tenant has nothing that fits.
UMF_INLINE void* StreamPool::take_at_once(Tenant& tenant, size_t size, Tally& tally) {
    TenantSpace& space = tenant.space_for(size);
    Piece* piece = space.take(size, Space::kAlignment).value_or(nullptr);
    if (piece == nullptr) [[unlikely]] {
        return nullptr;
    }
    if (may_replace_chunks(tenant, size) && chunk_to_replace(tenant, *piece).size != 0)
        [[unlikely]] {
        space.give_back(*piece);
        return nullptr;
    }
    return hand_out(*piece, tally);
}

umf_result_t StreamPool::allocate_on(CUstream stream, uint64_t heap, size_t size, void** out) {
    if (size - 1 >= kLargestRequest) [[unlikely]] {
        *out = nullptr;
        return size == 0 ? kOk : refuse_on_stream(size, fail(kOutOfMemory, "no device is so big"));
    }
    size = Space::block_size_for(size);
    Caller caller(context_);
    UMF_TRY(caller.look_at(stream));
    UMF_TRY(caller.state == State::Ready ? caller.identify() : kOk);
    if (caller.state == State::Ready && heap == 0) [[likely]] {
        const auto take = [&](Tenant& tenant, Tally& tally) {
            void* block = take_at_once(tenant, size, tally);
            return block != nullptr && (*out = block, true);
        };
        if (lanes_.any_open() && lanes_.run(caller.id, take)) {
            return kOk;
        }
        const bool crowded = mutex_.is_held();
        const Lock lock(mutex_);
        Tenant* tenant = phase_ == Phase::Awake ? find_stream(caller.id) : nullptr;
        if (tenant != nullptr && !tenant->in_lane && take(*tenant, tally_)) [[likely]] {
            if (crowded && shared_ && whole_locks_ == 0) [[unlikely]] {
                lanes_.open(*tenant);
            }
            return kOk;
        }
    }
    Request request{caller, heap, size};
    return allocate_slowly(request, out);
}

UMF_NOINLINE umf_result_t StreamPool::allocate_slowly(Request& request, void** out) {
    Result<void*> block = attempt(request);
    if (block.code() == kOutOfMemory && !request.hopeless) {
        reclaim_and_retry(this, [&] { return static_cast<bool>(block = attempt(request)); });
    }
    return block ? block.store(out) : refuse_on_stream(request.size, block.code());
}

Result<void*> StreamPool::allocate(size_t size, size_t alignment) {
    if (size > kLargestRequest || alignment > kLargestRequest) {
        return fail(kOutOfMemory, "%zu bytes aligned to %zu are more than any memory", size,
                    alignment);
    }
    Caller no_stream(context_);
    Request request{no_stream, 0, Space::block_size_for(size),
                    std::max(alignment, Space::kAlignment)};
    Result<void*> block = size != 0 ? attempt(request) : nullptr;
    return block ? block : explain_shortage(request.size, block.code());
}

Result<void*> StreamPool::attempt(Request& request) {
    if (request.caller.state == State::Unusable) {
        return fail(kNotSupported, "the stream's capture has failed; end it first");
    }
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    UMF_TRY(enter_slow_path());
    const WholeLock lock(*this);
    UMF_TRY(check_awake());
    forget_ended_graphs();
    auto heap = heap_for(request);
    UMF_TRY(heap);
    auto found = tenant_for(request.caller, **heap, request.caller.branch());
    UMF_TRY(found);
    Tenant& tenant = **found;
    ++tenant.users;
    tenant.awaited = false;
    ++suppliers_;
    auto piece = obtain(tenant, request);
    --tenant.users;
    --suppliers_;
    hopeless_thread_ = request.hopeless ? this_thread() : nullptr;
    supply_changed_.notify_all();
    if (request.caller.state == State::Ready && tenant.ranges_unfenced && !tenant.is_legacy()) {
        report_cleanup(tenant.fence());
    }
    note_use();
    UMF_TRY(piece);
    return hand_out(**piece, tally_);
}

umf_result_t StreamPool::refuse_on_stream(size_t size, umf_result_t cause) {
    if (cause == kOutOfMemory) {
        const WholeLock lock(*this);
        ++refusals_;
    }
    return explain_shortage(size, cause);
}

umf_result_t StreamPool::explain_shortage(size_t size, umf_result_t cause) {
    if (cause != kOutOfMemory) {
        return cause;
    }
    const ErrorText why(last_error_text());
    const auto stats = statistics().value_or({});
    return fail(kOutOfMemory,
                "%zu bytes were asked; the pool has %zu live of %zu reserved (%zu in private "
                "heaps), and the device has %zu free: %s",
                size, stats.live_bytes, stats.reserved_bytes, stats.private_bytes,
                stats.device_free_bytes, why.c_str());
}

Result<Tenant*> StreamPool::add_tenant(Tenant::Kind kind, Heap& heap) {
    auto made = make<Tenant>(kind, heap);
    UMF_TRY(made);
    UMF_TRY(kind == Tenant::Kind::Stream ? Event::create().store(&(*made)->event) : kOk);
    heap.tenants.push_front(**made);
    return made->release();
}

Result<Tenant*> StreamPool::tenant_for(const Caller& caller, Heap& heap, const void* branch) {
    using Kind = Tenant::Kind;
    const Kind kind = caller.state == State::Ready       ? Kind::Stream
                      : caller.state == State::Capturing ? Kind::Captured
                                                         : Kind::Host;
    const bool indexed = kind == Kind::Stream && &heap == &common_;
    Tenant* tenant = indexed ? find_stream(caller.id) : heap.tenants.first();
    for (; tenant != nullptr; tenant = tenant->link.next) {
        if (tenant->kind == kind && tenant->key == caller.id && tenant->branch == branch) {
            return tenant;
        }
    }
    if (CUcontext context = nullptr; kind == Kind::Stream && caller.handle != CU_STREAM_LEGACY) {
        UMF_TRY(UMF_CUDA_CALL(cuStreamGetCtx, caller.handle, &context));
        if (context != context_) {
            return fail(kInvalidArgument, "the stream belongs to another context than the pool");
        }
    }
    // A heap that is retained may see any number of captures.
    if (kind == Kind::Captured) {
        for (Tenant& earlier : heap.tenants) {
            sweep(earlier);
        }
    }
    shared_ |= !indexed || first_stream_.value_or(caller.id) != caller.id;
    first_stream_ = first_stream_.value_or(caller.id);
    UMF_TRY(add_tenant(kind, heap).store(&tenant));
    tenant->key = caller.id;
    tenant->branch = branch;
    tenant->handle = kind == Kind::Stream ? caller.handle : nullptr;
    if (indexed) {
        streams_.insert(*tenant);
    }
    return tenant;
}

// An event costs more than all the rest of a free, so it is left out where no one is likely to ask.
UMF_INLINE bool StreamPool::needs_event(const Tenant& tenant, const TenantSpace& space,
                                        size_t size) const {
    const bool others_may_ask =
        shared_ && (size > Space::kLargestCached || space.cached_bytes() > kMostCached ||
                    tenant.ranges_unfenced);
    return size >= VirtualMemory::kLeastOnLargestChunks ||
           (!tenant.is_legacy() &&
            (others_may_ask || tenant.frees < kFreesOfYoungStream || space.live_bytes() == size));
}

// False unless it is a plain block of the tenant's, and the tenant the caller's.
UMF_INLINE bool StreamPool::give_back_at_once(Tenant& tenant, Caller& caller, void* block,
                                              Tally& tally) {
    TenantSpace* space = &tenant.small;
    Piece* piece = space->ranges.taken_at(address_of(block));
    if (piece == nullptr) {
        space = &tenant.large;
        piece = space->ranges.taken_at(address_of(block));
    }
    if (piece == nullptr || Space::status_of(*piece) != BlockStatus::Live) [[unlikely]] {
        return false;
    }
    const bool records = needs_event(tenant, *space, piece->range.size);
    if (records && (caller.identify() != kOk || caller.id != tenant.key)) [[unlikely]] {
        return false;
    }
    ++tenant.frees;
    tally.subtract(piece->range.size);
    note_use();
    tenant.give_back_unfenced(*space, *piece);
    if (records && caller.can_record()) {
        report_cleanup(tenant.fence());
    }
    return true;
}

// A free that records no event may go by the handle alone. If that is another stream's by now, the
// tenant's own never calls again, and so the block stays unfenced.
umf_result_t StreamPool::free_on(CUstream stream, void* block) {
    if (block == nullptr) {
        return kOk;
    }
    Caller caller(context_);
    UMF_TRY(caller.look_at(stream));
    if (caller.state == State::Ready) [[likely]] {
        const auto give_back = [&](Tenant& tenant, Tally& tally) {
            return give_back_at_once(tenant, caller, block, tally);
        };
        if (lanes_.any_open()) {
            UMF_TRY(caller.identify());
            if (lanes_.run(caller.id, give_back)) {
                return kOk;
            }
        }
        const Lock lock(mutex_);
        const bool by_handle = recent_ != nullptr && recent_->handle == caller.handle &&
                               caller.handle != CU_STREAM_PER_THREAD;
        UMF_TRY(by_handle ? kOk : caller.identify());
        Tenant* tenant = by_handle ? recent_ : find_stream(caller.id);
        if (tenant != nullptr && !tenant->in_lane && give_back(*tenant, tally_)) [[likely]] {
            return kOk;
        }
    }
    return free_after(std::span(&stream, 1), block);
}

StreamPool::Place StreamPool::place_of(uintptr_t address) {
    auto* space = static_cast<TenantSpace*>(ranges_.space_at(address));
    return {space, space != nullptr ? space->ranges.containing(address) : nullptr};
}

Result<StreamPool::Place> StreamPool::find_live(const void* pointer, Access access) {
    const Place place = place_of(address_of(pointer));
    if (place.piece == nullptr) {
        return heap::fail_not_live(address_of(pointer), access);
    }
    const heap::Block block{.range = place.piece->range, .status = Space::status_of(*place.piece)};
    UMF_TRY(heap::status_after(block, address_of(pointer), access));
    return place;
}

Result<Range> StreamPool::find_block(const void* pointer, bool to_export) {
    const WholeLock lock(*this);
    auto place = find_live(pointer, Access::Inspect);
    UMF_TRY(place);
    if (to_export) {
        UMF_TRY(check_awake());
        if (Extras* extras = extras_.find(place->piece->range.base); extras && extras->holders) {
            return fail(kOutOfResources, "a peer opened the block as the pool went to sleep; put "
                                         "the pool to sleep again once it has closed it");
        }
        Space::set_status(*place->piece, BlockStatus::Exported);
    }
    return place->piece->range;
}

void StreamPool::for_each_tenant(FunctionRef<void(Tenant&)> visit) {
    for (Tenant& tenant : common_.tenants) {
        visit(tenant);
    }
    for (Heap& heap : private_heaps_) {
        for (Tenant& tenant : heap.tenants) {
            visit(tenant);
        }
    }
}

void StreamPool::for_each_live_block(FunctionRef<void(Range)> visit) {
    const WholeLock lock(*this);
    for_each_tenant([&](Tenant& tenant) {
        for (const Space* space : {&tenant.small, &tenant.large}) {
            for (const Piece& piece : space->ranges.pieces()) {
                if (heap::is_live(Space::status_of(piece))) {
                    visit(piece.range);
                }
            }
        }
    });
}

PoolUsage StreamPool::usage() {
    const WholeLock lock(*this);
    PoolUsage usage{static_cast<size_t>(tally_.blocks) + withdrawn_.live_blocks,
                    live_bytes() + withdrawn_.live_bytes};
    for_each_tenant([&](Tenant& tenant) { usage.cached_bytes += tenant.small.cached_bytes(); });
    return usage;
}

Result<umfx_cuda_stream_pool_stats_t> StreamPool::statistics() {
    umfx_cuda_stream_pool_stats_t stats{};
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    UMF_TRY(free_device_bytes().store(&stats.device_free_bytes));
    UMF_TRY(enter_slow_path());
    const WholeLock lock(*this);
    forget_ended_graphs();
    stats.live_blocks = static_cast<size_t>(tally_.blocks);
    stats.live_bytes = live_bytes();
    stats.peak_live_bytes = peak_live_;
    stats.pending_bytes = withdrawn_.live_bytes;
    stats.reserved_bytes = regions().bytes();
    stats.peak_reserved_bytes = peak_reserved_;
    stats.allocations = tally_.allocations;
    stats.refusals = refusals_;
    stats.asleep = phase_ != Phase::Awake ? 1 : 0;
    for_each_tenant([&](Tenant& tenant) UMF_UNCHECKED_LOCKS {
        if (tenant.heap != &common_) {
            stats.private_bytes += tenant.total_bytes();
            return;
        }
        // The first bin has the largest, but in no order.
        const heap::RangeAllocator& ranges = tenant.large.ranges;
        const Piece* first = ranges.next_smaller_free(nullptr);
        for (const Piece* piece = first; piece != nullptr; piece = piece->in_bin.next) {
            stats.largest_free_bytes = std::max(stats.largest_free_bytes, piece->range.size);
        }
    });
    return stats;
}

size_t StreamPool::list_ranges(std::span<umfx_cuda_range_t> first) {
    const WholeLock lock(*this);
    forget_ended_graphs();
    size_t count = 0;
    umfx_cuda_range_t run{};
    ranges_.for_each_extent([&](Range range, const Space& space) {
        const Tenant& tenant = *static_cast<const TenantSpace&>(space).tenant;
        const int small = &space == &tenant.small ? 1 : 0;
        if (range.base != run.address + run.size || tenant.heap->key != run.heap ||
            small != run.for_small_blocks) {
            run = {range.base, 0, tenant.heap->key, small};
            ++count;
        }
        run.size += range.size;
        if (count <= first.size()) {
            first[count - 1] = run;
        }
    });
    return count;
}

void StreamPool::reset_peaks() {
    const WholeLock lock(*this);
    peak_live_ = live_bytes();
    peak_reserved_ = regions().bytes();
}

} // namespace umf::cuda
