#include "pool/cuda_tenant.hpp"

namespace umf::cuda {

umf_result_t Caller::look_at_capture() {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t capture = 0;
    UMF_TRY(UMF_CUDA_CALL(cuStreamGetCaptureInfo_v2, handle, &status, &capture, &graph, nullptr,
                          nullptr));
    state = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? State::Capturing : State::Unusable;
    id = capture;
    return kOk;
}

bool Caller::can_record() {
    return handle != CU_STREAM_LEGACY || (scope_.enter(context_) == kOk && takes_work(handle));
}

const void* Caller::branch() const {
    if (state != State::Capturing) {
        return nullptr;
    }
    return handle == CU_STREAM_PER_THREAD ? static_cast<const void*>(this_thread()) : handle;
}

bool takes_work(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream != CU_STREAM_LEGACY ||
           driver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS;
}

void Tenant::empty_cache() {
    small.empty_cache();
    ranges_unfenced |= std::exchange(cache_unfenced, false);
}

umf_result_t Tenant::fence() {
    UMF_TRY(UMF_CUDA_CALL(cuEventRecord, event.get(), handle));
    ranges_unfenced = cache_unfenced = false;
    event_pending = true;
    return kOk;
}

bool Tenant::has_fence() {
    if (ranges_unfenced && is_legacy() && takes_work(handle)) {
        report_cleanup(fence());
    }
    return !ranges_unfenced;
}

bool Tenant::is_settled() {
    if (!has_fence()) {
        return false;
    }
    event_pending = event_pending && query_event(event.get()) == FenceStatus::Pending;
    return !event_pending;
}

bool Tenant::hold_up(CUstream stream) {
    return has_fence() &&
           (!event_pending || UMF_CUDA_CALL(cuStreamWaitEvent, stream, event.get(), 0) == kOk);
}

void GraphFence::let_go(Shared* shared) {
    if (shared != nullptr && shared->owners.fetch_sub(1) == 1) {
        delete shared;
    }
}

void GraphFence::note_end(void* shared) {
    static_cast<Shared*>(shared)->ended = true;
    let_go(static_cast<Shared*>(shared));
}

umf_result_t GraphFence::watch(CUgraph graph) {
    auto made = make<Shared>();
    UMF_TRY(made);
    shared_ = made->release();
    CUuserObject object = nullptr;
    UMF_TRY(UMF_CUDA_CALL(cuUserObjectCreate, &object, shared_, note_end, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    ++shared_->owners;
    const umf_result_t result =
        UMF_CUDA_CALL(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    report_cleanup(result != kOk ? UMF_CUDA_CALL(cuUserObjectRelease, object, 1) : kOk);
    return result;
}

} // namespace umf::cuda
