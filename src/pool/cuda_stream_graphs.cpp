// The captures and private heaps of a stream-ordered pool.
#include "pool/cuda_stream_pool.hpp"

namespace umf::cuda {
namespace {

umf_result_t fail_no_heap(uint64_t id) {
    return fail(kInvalidArgument, "private heap %llu is not retained; retain it first",
                static_cast<unsigned long long>(id));
}

} // namespace

Result<Heap*> StreamPool::add_heap(uint64_t id) {
    auto made = make<Heap>();
    UMF_TRY(made);
    Heap& heap = *made->release();
    heap.key = id;
    private_heaps_.push_front(heap);
    if (id != 0) {
        heaps_by_id_.insert(heap);
    }
    return &heap;
}

// No graph is left to write to its memory, so its tenants join the common heap.
void StreamPool::end_if_unused(Heap& heap) {
    if (heap.retains + heap.graphs != 0) {
        return;
    }
    while (Tenant* tenant = heap.tenants.pop_front()) {
        tenant->ranges_unfenced |= heap.has_outside_work && tenant->kind == Tenant::Kind::Captured;
        tenant->kind = Tenant::Kind::Retired;
        tenant->heap = &common_;
        common_.tenants.push_front(*tenant);
    }
    if (heap.key != 0) {
        heaps_by_id_.remove(heap);
    }
    private_heaps_.remove(heap);
    delete &heap;
    note_use();
}

umf_result_t StreamPool::retain_heap(uint64_t id) {
    if (id == 0) {
        return fail(kInvalidArgument, "0 is no id for a private heap");
    }
    const WholeLock lock(*this);
    Heap* heap = heaps_by_id_.find(id);
    UMF_TRY(heap == nullptr ? add_heap(id).store(&heap) : kOk);
    ++heap->retains;
    return kOk;
}

umf_result_t StreamPool::release_heap(uint64_t id) {
    const WholeLock lock(*this);
    Heap* heap = heaps_by_id_.find(id);
    if (heap == nullptr || heap->retains == 0) {
        return fail_no_heap(id);
    }
    --heap->retains;
    end_if_unused(*heap);
    return kOk;
}

umfx_cuda_private_heap_stats_t StreamPool::heap_statistics(uint64_t id) {
    umfx_cuda_private_heap_stats_t stats{};
    const WholeLock lock(*this);
    forget_ended_graphs();
    if (const Heap* heap = heaps_by_id_.find(id)) {
        stats.retains = heap->retains;
        stats.graphs = heap->graphs;
        for (const Tenant& tenant : heap->tenants) {
            stats.live_bytes += tenant.small.live_bytes() + tenant.large.live_bytes();
            stats.reserved_bytes += tenant.total_bytes();
        }
    }
    return stats;
}

// It stands for a capture that has ended, so that a later one may reuse a block as it frees it.
Result<Tenant*> StreamPool::keeper_of_restored(Heap& heap) {
    Caller earlier(context_);
    earlier.state = Caller::State::Capturing;
    return tenant_for(earlier, heap, nullptr);
}

umf_result_t StreamPool::allocate_at(uint64_t id, const void* pointer, size_t size) {
    if (size - 1 >= kLargestRequest || address_of(pointer) % heap::Space::kAlignment != 0 ||
        address_of(pointer) > UINTPTR_MAX - kLargestRequest) {
        return fail(kInvalidArgument, "no block had %zu bytes at %p", size, pointer);
    }
    const Range block{address_of(pointer), heap::Space::block_size_for(size)};
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    deferred().poll_all();
    const WholeLock lock(*this);
    UMF_TRY(check_awake());
    Heap* heap = heaps_by_id_.find(id);
    if (heap == nullptr || heap->retains == 0) {
        return fail_no_heap(id);
    }
    for (Tenant& tenant : heap->tenants) {
        tenant.empty_cache();
    }
    // Since its free, parts of the block may have gone to several tenants.
    for (uintptr_t next = block.base; next < block.end();) {
        const Place place = place_of(next);
        if (place.piece == nullptr || !place.piece->free || place.tenant().heap != heap ||
            (next != block.base && ranges_.starts_region(next))) {
            return fail(kInvalidArgument,
                        "%p is not free memory of private heap %llu; free what is there, and wait "
                        "for its work",
                        pointer_to(next), static_cast<unsigned long long>(id));
        }
        next = place.piece->range.end();
    }
    auto keeper = keeper_of_restored(*heap);
    UMF_TRY(keeper);
    TenantSpace& space = (*keeper)->space_for(block.size);
    for (uintptr_t next = block.base; next < block.end();) {
        const Place place = place_of(next);
        const uintptr_t end = std::min(place.piece->range.end(), block.end());
        UMF_TRY(ranges_.move(*place.space, {next, end - next}, space));
        next = end;
    }
    auto piece = space.ranges.take_part(*space.ranges.containing(block.base), block);
    UMF_TRY(piece);
    heap::Space::set_status(**piece, heap::BlockStatus::Live);
    hand_out(**piece, tally_);
    return kOk;
}

Result<Capture*> StreamPool::capture_of(const Caller& caller) {
    for (Capture& capture : captures_) {
        if (capture.id == caller.id) {
            return &capture;
        }
    }
    auto made = make<Capture>();
    UMF_TRY(made);
    (*made)->id = caller.id;
    UMF_TRY((*made)->graph.watch(caller.graph));
    captures_.push_front(**made);
    return made->release();
}

umf_result_t StreamPool::use_heap(Capture& capture, Heap& heap) {
    if (std::find(capture.heaps.begin(), capture.heaps.end(), &heap) == capture.heaps.end()) {
        UMF_TRY(capture.heaps.push_back(&heap));
        ++heap.graphs;
    }
    return kOk;
}

Result<Heap*> StreamPool::heap_for(const Request& request) {
    Heap* heap = request.heap != 0 ? heaps_by_id_.find(request.heap) : &common_;
    if (request.heap != 0 && (heap == nullptr || heap->retains == 0)) {
        return fail_no_heap(request.heap);
    }
    if (request.caller.state != Caller::State::Capturing) {
        return heap;
    }
    auto found = capture_of(request.caller);
    UMF_TRY(found);
    Capture& capture = **found;
    if (request.heap == 0 && capture.own_heap == nullptr) {
        UMF_TRY(capture.heaps.reserve(capture.heaps.size() + 1));
        UMF_TRY(add_heap(0).store(&capture.own_heap));
    }
    heap = request.heap != 0 ? heap : capture.own_heap;
    UMF_TRY(use_heap(capture, *heap));
    return heap;
}

void StreamPool::forget_ended_graphs() {
    for (Capture& capture : captures_) {
        if (capture.graph.query() == FenceStatus::Pending) {
            continue;
        }
        for (Heap* heap : capture.heaps) {
            --heap->graphs;
            end_if_unused(*heap);
        }
        captures_.remove(capture);
        delete &capture;
    }
}

} // namespace umf::cuda
