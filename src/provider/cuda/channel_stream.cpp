#include "provider/cuda/channel_stream.hpp"

namespace umf::cuda {
namespace {

class Registration final : public ipc::channel::StreamAccess {
public:
    explicit Registration(CUcontext context) : context_(context) {}

    // Streams may still be about to read the words. A context that is gone has let go of them.
    ~Registration() override {
        if (ProviderScope scope; memory != nullptr && scope.enter(context_) == kOk) {
            report_cleanup(synchronize(context_));
            report_cleanup(UMF_CUDA_CALL(cuMemHostUnregister, memory));
        }
    }

    void* memory = nullptr;

private:
    CUcontext context_;
};

Result<CUdeviceptr> device_address(void* word) {
    CUdeviceptr address = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemHostGetDevicePointer, &address, word, 0));
    return address;
}

} // namespace

umf_result_t ChannelStream::enter(CUstream stream) {
    UMF_TRY(load_extended_driver());
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    UMF_TRY(UMF_CUDA_CALL(cuStreamIsCapturing, stream, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return fail(kNotSupported, "the stream is being captured into a graph, which would repeat "
                                   "one message; use channels outside the capture");
    }
    stream_ = stream;
    UMF_TRY(UMF_CUDA_CALL(cuStreamGetCtx, stream, &context_));
    return scope_.enter(context_);
}

Result<Owned<ipc::channel::StreamAccess>> ChannelStream::reach(Range memory) {
    auto made = make<Registration>(context_);
    UMF_TRY(made);
    UMF_TRY(UMF_CUDA_CALL(cuMemHostRegister, memory.pointer(), memory.size,
                          CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    (*made)->memory = memory.pointer();
    return Owned<ipc::channel::StreamAccess>(std::move(*made));
}

// By default the write comes after a barrier for all that the stream wrote before.
umf_result_t ChannelStream::write(Word& word, uint32_t value) {
    auto address = device_address(&word);
    UMF_TRY(address);
    return UMF_CUDA_CALL(cuStreamWriteValue32, stream_, *address, value,
                         CU_STREAM_WRITE_VALUE_DEFAULT);
}

umf_result_t ChannelStream::await(Word& word, uint32_t value) {
    auto address = device_address(&word);
    UMF_TRY(address);
    return UMF_CUDA_CALL(cuStreamWaitValue32, stream_, *address, value, CU_STREAM_WAIT_VALUE_GEQ);
}

ipc::DeviceWait ChannelStream::wait_for_context() {
    const auto wait = [](void* context) {
        ProviderScope scope;
        UMF_TRY(scope.enter(static_cast<CUcontext>(context)));
        return cuda::synchronize(static_cast<CUcontext>(context));
    };
    return {wait, context_};
}

umf_result_t ChannelStream::synchronize() {
    return UMF_CUDA_CALL(cuStreamSynchronize, stream_);
}

} // namespace umf::cuda
