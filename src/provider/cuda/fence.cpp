#include "provider/cuda/fence.hpp"

#include "provider/event_fence.hpp"

namespace umf::cuda {
namespace {

// CUDA_ERROR_CONTAINED and CUDA_ERROR_TENSOR_MEMORY_LEAK, which a driver may give though the
// header that we were built with predates them.
constexpr int kErrorContained = 226;
constexpr int kErrorTensorMemoryLeak = 721;

FenceStatus status_from(CUresult result) {
    switch (static_cast<int>(result)) {
    case CUDA_SUCCESS:
        return FenceStatus::Complete;
    // After any of these, nothing runs in the context any more.
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case kErrorContained:
    case kErrorTensorMemoryLeak:
    // A forked child gets this, and none of its parent's work is its own.
    case CUDA_ERROR_NOT_INITIALIZED:
        fail_driver(result, "the work before an event");
        return FenceStatus::Failed;
    default:
        return FenceStatus::Pending;
    }
}

CUresult ask(CUresult (*call)(CUevent), CUevent event) {
    const RelaxedCapture relaxed;
    return call(event);
}

struct ClientEvent {
    FenceStatus query() const { return query_event(handle); }
    FenceStatus wait() const { return wait_for_event(handle); }

    umf_result_t check() const {
        const CUresult answer = ask(driver().cuEventQuery, handle);
        return answer == CUDA_ERROR_NOT_READY || status_from(answer) != FenceStatus::Pending
                   ? kOk
                   : fail_driver(answer, "cuEventQuery");
    }

    CUevent handle;
};

} // namespace

FenceStatus query_event(CUevent event) {
    return status_from(ask(driver().cuEventQuery, event));
}

FenceStatus wait_for_event(CUevent event) {
    return status_from(ask(driver().cuEventSynchronize, event));
}

Result<Event> Event::create() {
    CUevent made = nullptr;
    UMF_TRY(UMF_CUDA_CALL(cuEventCreate, &made, CU_EVENT_DISABLE_TIMING));
    Event event;
    event.event_ = made;
    return event;
}

Event::~Event() {
    if (event_ != nullptr) {
        report_cleanup(UMF_CUDA_CALL(cuEventDestroy, event_));
    }
}

umf_result_t free_after_event(Pool& pool, void* pointer, CUevent event, void (*done)(void*),
                              void* data) {
    UMF_TRY(load_extended_driver());
    return free_behind(ClientEvent{event}, pool, pointer, done, data);
}

umf_result_t StreamFence::add(CUstream stream) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    UMF_TRY(UMF_CUDA_CALL(cuStreamIsCapturing, stream, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return fail_capturing();
    }
    CUcontext context = nullptr;
    ContextScope scope;
    UMF_TRY(UMF_CUDA_CALL(cuStreamGetCtx, stream, &context));
    UMF_TRY(scope.enter(context));
    auto event = Event::create();
    UMF_TRY(event);
    UMF_TRY(UMF_CUDA_CALL(cuEventRecord, event->get(), stream));
    return events_.push_back(std::move(*event));
}

umf_result_t StreamFence::hold_up(CUstream stream) const {
    for (const Event& event : events_) {
        UMF_TRY(UMF_CUDA_CALL(cuStreamWaitEvent, stream, event.get(), 0));
    }
    return kOk;
}

FenceStatus StreamFence::advance(bool wait) {
    for (; passed_ < events_.size(); ++passed_) {
        const FenceStatus status = (wait ? wait_for_event : query_event)(events_[passed_].get());
        if (status == FenceStatus::Pending) {
            return status;
        }
        failed_ = failed_ || status == FenceStatus::Failed;
    }
    return failed_ ? FenceStatus::Failed : FenceStatus::Complete;
}

} // namespace umf::cuda
