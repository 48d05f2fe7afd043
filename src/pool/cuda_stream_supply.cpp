// How a stream-ordered pool's memory comes from its provider, and goes back.
#include "pool/cuda_stream_pool.hpp"
#include "utils/os/system.hpp"

namespace umf::cuda {

using heap::Piece;

namespace {

// Moving a chunk takes the driver 50 µs or more. The pool may spend a move for each page that its
// blocks have grown by, and earns more with time. So a pattern that would move chunks back and
// forth for ever soon gets memory instead.
constexpr size_t kMostMoves = 1024;
constexpr uint64_t kMsToEarnMove = 50;

// Growth up to this share above the most that was ever live is not worth a move.
constexpr size_t kSlackDivisor = 128;

// Smaller growth is simply tried.
constexpr size_t kLeastChecked = 32 * kMiB;
constexpr size_t kMostTailsTried = 32;

} // namespace

// The old addresses of moved chunks.
class StreamPool::StaleMappings final : public Deferred {
public:
    explicit StaleMappings(StreamPool& pool) : pool_(pool) {}

    umf_result_t release() override {
        ProviderScope scope;
        const umf_result_t result = scope.enter(pool_.context_);
        pool_.stale_bytes_ -= bytes;
        for (const Range range : ranges) {
            pool_.memory_->unmap_stale(range.pointer());
        }
        return result;
    }

    Vector<Range> ranges;
    // Of memory that found no new place, and so lasts as long as these addresses.
    size_t bytes = 0;

private:
    StreamPool& pool_;
};

umf_result_t StreamPool::grow(Tenant& tenant, Request& request) {
    UMF_TRY(check_awake());
    TenantSpace& space = tenant.space_for(request.size);
    const bool small = &space == &tenant.small;
    const Range tail = small ? Range{} : extensible_tail(space, request.room());
    VirtualMemory::Placement placement;
    placement.size = round_up(request.room() - tail.size, granule());
    placement.chunk_size = memory_ != nullptr ? memory_->chunk_size_for(request.size) : 0;
    placement.address = tail.end();
    placement.from_top = small;
    Leaving leaving;
    if (should_move(request, placement.size)) {
        report_cleanup(gather_chunks(tenant, request, tail, placement.size, leaving));
        moves_left_ -= std::min(moves_left_, leaving.settled.chunks + leaving.in_use.chunks);
        placement.size = std::max(placement.size, leaving.in_use.bytes);
    }
    // Memory that has had to move once is likely to again, which matters more than descriptors.
    if (leaving.settled.bytes + leaving.in_use.bytes >= placement.size / 2) {
        placement.chunk_size =
            std::min(placement.chunk_size, round_up(VirtualMemory::kLargestChunk / 2, granule()));
    }
    if (live_bytes() + request.size > peak_live_ && memory_ != nullptr) {
        earn_moves(placement.size / granule());
    }
    has_largest_chunks_ |= memory_ && request.size >= VirtualMemory::kLeastOnLargestChunks;
    const umf_result_t result = supply(space, request, placement, leaving);
    const bool try_harder =
        result == kOutOfMemory && !request.hopeless && !std::exchange(request.pressed, true);
    return try_harder ? kOk : result;
}

// The largest chunks are for the largest blocks: a lesser one would keep a whole chunk from a trim.
// Gives the chunk that the piece, just taken, is the first to lie on, if it can be replaced now.
Range StreamPool::chunk_to_replace(Tenant& tenant, const Piece& piece) {
    const Piece* next = piece.in_order.next;
    if (heap::RangeAllocator::ends_extent(piece) || !next->free || !reshapes()) {
        return {};
    }
    const Range chunk = memory_->chunk_at(piece.range.last());
    const bool too_large =
        chunk.size > VirtualMemory::kLargestChunk / 4 && chunk.size > piece.range.size;
    const Range around{piece.range.base, piece.range.size + next->range.size};
    return too_large && around.covers(chunk) && tenant.is_settled() ? chunk : Range{};
}

umf_result_t StreamPool::replace_chunk(TenantSpace& space, Request& request, Range chunk) {
    Leaving leaving;
    UMF_TRY(take_out_part(space, {chunk, 1}, leaving.settled));
    VirtualMemory::Placement placement;
    placement.size = chunk.size;
    placement.chunk_size = memory_->chunk_size_for(request.size);
    placement.address = chunk.base;
    return supply(space, request, placement, leaving);
}

umf_result_t StreamPool::supply(TenantSpace& space, Request& request,
                                const VirtualMemory::Placement& placement, Leaving& leaving) {
    void* memory = nullptr;
    {
        const Unlock unlocked(mutex_);
        UMF_TRY(map_region(request, placement, leaving).store(&memory));
    }
    // Moved chunks bring the stream's earlier work with them.
    space.tenant->ranges_unfenced |= leaving.in_use.bytes != 0;
    const umf_result_t added = add_region(space, {address_of(memory), placement.size});
    if (added != kOk) {
        const Unlock unlocked(mutex_);
        report_cleanup(regions().free(memory, placement.size));
    }
    return added;
}

// The largest free piece that new memory can be mapped straight after.
Range StreamPool::extensible_tail(TenantSpace& space, size_t room) {
    const Piece* piece = nullptr;
    for (size_t tried = 0; reshapes() && tried < kMostTailsTried; ++tried) {
        if ((piece = space.ranges.next_smaller_free(piece)) == nullptr) {
            break;
        }
        const Range range = piece->range;
        if (range.size < room && ranges_.space_at(range.end()) == nullptr &&
            memory_->has_room_for({range.end(), round_up(room - range.size, granule())})) {
            return range;
        }
    }
    return {};
}

void StreamPool::earn_moves(size_t count) {
    moves_left_ = std::min(moves_left_ + count, kMostMoves);
}

bool StreamPool::should_move(const Request& request, size_t growth) {
    const size_t reserved = regions().bytes();
    const size_t unused = reserved - std::min(reserved, live_bytes());
    if (!reshapes() || unused < granule()) {
        return false;
    }
    const uint64_t now = os::monotonic_milliseconds();
    if (const uint64_t earned = (now - moves_earned_ms_) / kMsToEarnMove) {
        earn_moves(earned);
        moves_earned_ms_ = now;
    }
    const size_t live = live_bytes() + request.size;
    const size_t allowed = std::max(high_water_, live + live / kSlackDivisor);
    if (!request.pressed && (reserved + growth <= allowed || moves_left_ == 0)) {
        return false;
    }
    // A request that can't succeed leaves the heap as it is.
    return growth <= unused || growth < kLeastChecked ||
           growth - unused <= free_device_bytes().value_or(SIZE_MAX);
}

// Memory whose work has ended goes back to the driver, which then makes chunks of a size that suits
// the request. What only the caller's own stream may still use is mapped a second time.
umf_result_t StreamPool::gather_chunks(Tenant& tenant, const Request& request, Range tail,
                                       size_t wanted, Leaving& leaving) {
    const bool ready = request.caller.state == Caller::State::Ready;
    const bool small = request.size <= Tenant::kLargestSmall;
    const bool in_common = tenant.heap == &common_;
    if (!small && in_common && tenant.small.cached_bytes() > granule()) {
        tenant.empty_cache();
    }
    UMF_TRY(ready && tenant.ranges_unfenced && !tenant.is_legacy() ? tenant.fence() : kOk);
    for (Tenant& other : common_.tenants) {
        if (!small && !other.cache_unfenced && other.small.cached_bytes() > granule()) {
            other.empty_cache();
        }
        for (TenantSpace* space : {&other.large, &other.small}) {
            if (leaving.settled.bytes < wanted && space->ranges.free_bytes() >= granule() &&
                other.is_settled()) {
                UMF_TRY(take_out(*space, tail, wanted, leaving.settled));
            }
        }
    }
    if (ready && in_common && !small && leaving.settled.bytes < wanted &&
        takes_work(request.caller.handle)) {
        for (TenantSpace* space : {&tenant.large, &tenant.small}) {
            UMF_TRY(take_out(*space, tail, wanted - leaving.settled.bytes, leaving.in_use));
        }
    }
    return kOk;
}

// From the smallest pieces first, which are the least use where they are.
umf_result_t StreamPool::take_out(TenantSpace& space, Range spared, size_t wanted, Outgoing& out) {
    Vector<Range> pieces;
    for (const Piece* piece = space.ranges.next_smaller_free(nullptr);
         piece != nullptr && piece->range.size >= granule();
         piece = space.ranges.next_smaller_free(piece)) {
        UMF_TRY(spared.size == 0 || !piece->range.covers(spared) ? pieces.push_back(piece->range)
                                                                 : kOk);
    }
    for (; !pieces.empty() && out.bytes < wanted; pieces.pop_back()) {
        const Range piece = pieces.back();
        const VirtualMemory::Run run =
            reshapes() ? memory_->whole_chunks_in(piece, wanted - out.bytes)
                       : VirtualMemory::Run{piece, regions().bounds_at(piece.base) == piece};
        UMF_TRY(run.chunks != 0 ? take_out_part(space, run, out) : kOk);
    }
    return kOk;
}

umf_result_t StreamPool::take_out_part(TenantSpace& space, VirtualMemory::Run run, Outgoing& out) {
    const Range part = run.range;
    UMF_TRY(out.ranges.reserve(out.ranges.size() + 1));
    const Range region = regions().bounds_at(part.base);
    umf_result_t result = regions().split_at(part.base);
    result = result == kOk ? regions().split_at(part.end()) : result;
    result = result == kOk ? ranges_.remove(space, part) : result;
    if (result != kOk) {
        for (const uintptr_t cut : {part.base, part.end()}) {
            if (cut != region.base && region.contains(cut) &&
                regions().bounds_at(cut).base == cut) {
                report_cleanup(regions().merge_at(cut));
            }
        }
        return result;
    }
    out.bytes += part.size;
    out.chunks += run.chunks;
    return out.ranges.push_back(part);
}

// What the provider refuses is dropped from the list, and waits for the next trim.
umf_result_t StreamPool::free_regions(Outgoing& outgoing, bool keep_mapped) {
    umf_result_t first_failure = kOk;
    for (size_t index = outgoing.ranges.size(); index-- != 0;) {
        const Range range = outgoing.ranges[index];
        if (keep_mapped) {
            memory_->keep_mapped(range.pointer());
        }
        const umf_result_t result = regions().free(range.pointer(), range.size);
        if (result == kOk) {
            continue;
        }
        keep_first_failure(first_failure, result);
        cuda_.given_to_pool(range.pointer());
        outgoing.ranges.erase(&outgoing.ranges[index]);
        const WholeLock lock(*this);
        if (auto keeper = add_tenant(Tenant::Kind::Retired, common_)) {
            (*keeper)->ranges_unfenced = keep_mapped;
            report_cleanup(ranges_.add((*keeper)->large, range));
        }
    }
    return first_failure;
}

Result<void*> StreamPool::map_region(Request& request, VirtualMemory::Placement placement,
                                     Leaving& leaving) {
    void* memory = nullptr;
    if (memory_ == nullptr) {
        UMF_TRY(regions().alloc(placement.size, heap::Space::kAlignment, &memory));
        return memory;
    }
    report_cleanup(free_regions(leaving.settled, false));
    Owned<StaleMappings> stale;
    if (!leaving.in_use.ranges.empty()) {
        // Without a fence the old addresses can never be unmapped, but the memory still moves.
        auto fence = make<StreamFence>();
        if (fence && (*fence)->add(request.caller.handle) == kOk &&
            make<StaleMappings>(*this).store(&stale) == kOk) {
            stale->work = std::move(*fence);
        }
        report_cleanup(free_regions(leaving.in_use, true));
    }
    placement.donors = {leaving.in_use.ranges.data(), leaving.in_use.ranges.size()};
    const size_t fresh = placement.size - leaving.in_use.bytes;
    const umf_result_t result = provider().ledger().alloc(placement.size, &memory, [&] {
        if (const size_t free =
                fresh >= kLeastChecked ? free_device_bytes().value_or(fresh) : fresh;
            fresh > free) {
            const WholeLock lock(*this);
            const size_t reserved = regions().bytes();
            request.hopeless = fresh - free > reserved - std::min(reserved, live_bytes()) +
                                                  stale_bytes_ + leaving.in_use.bytes;
            return fail(kOutOfMemory, "that is too little; free some, or ask for less");
        }
        return memory_->allocate(placement).store(&memory);
    });
    if (stale) {
        stale->ranges = std::move(leaving.in_use.ranges);
        stale->bytes = result != kOk ? leaving.in_use.bytes : 0;
        stale_bytes_ += stale->bytes;
        deferred().add(std::move(stale));
    }
    UMF_TRY(result);
    if (const umf_result_t adopted = regions().adopt({address_of(memory), placement.size}, false)) {
        report_cleanup(leaving.in_use.bytes != 0 ? synchronize(context_) : kOk);
        report_cleanup(provider().free(memory, placement.size));
        return adopted;
    }
    return memory;
}

umf_result_t StreamPool::add_region(TenantSpace& space, Range region) {
    UMF_TRY(ranges_.add(space, region));
    high_water_ = std::max(high_water_, regions().bytes());
    peak_reserved_ = std::max(peak_reserved_, regions().bytes());
    for (const uintptr_t neighbour : {region.base - 1, region.end()}) {
        const uintptr_t seam = std::max(neighbour, region.base);
        const auto* other = static_cast<TenantSpace*>(ranges_.space_at(neighbour));
        if (reshapes() && other != nullptr && &space.tenant->space_like(*other) == &space &&
            regions().merge_at(seam) == kOk) {
            ranges_.join_regions(seam);
        }
    }
    return kOk;
}

// Brings the common heap's free memory together, so that chunks that two tenants had a part of each
// are whole again. Without the wait for the device, that is only what is known to be settled.
umf_result_t StreamPool::settle(bool wait) {
    const WholeLock lock(*this);
    while (settling_) {
        supply_changed_.wait(mutex_);
    }
    forget_ended_graphs();
    auto made = add_tenant(Tenant::Kind::Retired, common_);
    UMF_TRY(made);
    Tenant& keeper = **made;
    keeper.ranges_unfenced = wait;
    for (Tenant& tenant : common_.tenants) {
        if (&tenant == &keeper) {
            continue;
        }
        if (wait || !tenant.cache_unfenced || tenant.is_legacy()) {
            tenant.empty_cache();
        }
        if (wait || tenant.is_settled()) {
            tenant.awaited = wait && tenant.users == 0;
            UMF_TRY(ranges_.move_all(tenant.small, keeper.small));
            UMF_TRY(ranges_.move_all(tenant.large, keeper.large));
            sweep(tenant);
        }
    }
    umf_result_t result = kOk;
    if (wait) {
        ++keeper.users;
        settling_.set();
        {
            const Unlock unlocked(mutex_);
            result = synchronize(context_);
        }
        settling_.clear();
        supply_changed_.notify_all();
        --keeper.users;
        keeper.awaited = true;
        for (Tenant& tenant : common_.tenants) {
            if (std::exchange(tenant.awaited, false) && result == kOk) {
                tenant.ranges_unfenced = tenant.event_pending = false;
            }
        }
    }
    return result;
}

// Keeps that much of the common heap's free memory, if it has so much.
umf_result_t StreamPool::release_unused(size_t keep, bool wait) {
    UMF_TRY(provider().check_not_parents());
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    umf_result_t result = wait ? settle(true) : kOk;
    deferred().poll_all();
    keep_first_failure(result, settle(false));
    Outgoing outgoing;
    const WholeLock lock(*this);
    if (phase_ == Phase::Sleeping || phase_ == Phase::Asleep) {
        return result;
    }
    size_t unused = 0;
    for (const Tenant& tenant : common_.tenants) {
        unused += tenant.small.unused_bytes() + tenant.large.unused_bytes();
    }
    for (Tenant& tenant : common_.tenants) {
        for (TenantSpace* space : {&tenant.large, &tenant.small}) {
            if (unused > keep && tenant.kind == Tenant::Kind::Retired && tenant.is_settled()) {
                keep_first_failure(result, take_out(*space, {}, unused - keep, outgoing));
            }
        }
        sweep(tenant);
    }
    high_water_ = 0;
    ++suppliers_;
    {
        const Unlock unlocked(mutex_);
        keep_first_failure(result, free_regions(outgoing, false));
    }
    --suppliers_;
    supply_changed_.notify_all();
    return result;
}

// Whether a wait for the device could set any memory free.
bool StreamPool::has_unsettled() {
    const WholeLock lock(*this);
    bool any = settling_ || !lendable_.empty() || deferred().size() > deferred().blocks();
    for (const Tenant& tenant : common_.tenants) {
        const bool unsettled =
            tenant.ranges_unfenced || tenant.cache_unfenced || tenant.event_pending;
        any |= unsettled && tenant.small.unused_bytes() + tenant.large.unused_bytes() != 0;
    }
    return any;
}

umf_result_t StreamPool::trim_to(size_t keep) {
    UMF_TRY(release_unused(keep, false));
    return has_unsettled() ? release_unused(keep, true) : kOk;
}

// Each attempt has already done all that needs no wait, so this is the last step before a refusal.
bool StreamPool::give_back_unused(Reclaim step) {
    if (step.level == Reclaim::WithinPool) {
        return false;
    }
    if (const WholeLock lock(*this); step.level == Reclaim::ToProvider &&
                                     hopeless_thread_ != nullptr &&
                                     hopeless_thread_ == this_thread()) {
        // What is unused stays on offer to others.
        note_use();
        return false;
    }
    report_cleanup(step.thorough ? trim_to(0) : release_unused(0, false));
    return true;
}

umf_result_t StreamPool::wait_and_trim() {
    umf_result_t result = release_unused(0, true);
    keep_first_failure(result, drop_backup());
    keep_first_failure(result, collect());
    return result;
}

} // namespace umf::cuda
