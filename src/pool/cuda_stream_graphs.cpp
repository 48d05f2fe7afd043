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

// No graph is left to write to its memory, so its tenants join the common heap as they are.
void StreamPool::end_if_unused(Heap& heap) {
    if (heap.retains + heap.graphs != 0) {
        return;
    }
    while (Tenant* tenant = heap.tenants.pop_front()) {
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
    const Lock lock(mutex_);
    Heap* heap = heaps_by_id_.find(id);
    UMF_TRY(heap == nullptr ? add_heap(id).store(&heap) : kOk);
    ++heap->retains;
    return kOk;
}

umf_result_t StreamPool::release_heap(uint64_t id) {
    const Lock lock(mutex_);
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
    const Lock lock(mutex_);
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
