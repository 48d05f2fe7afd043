// The CUDA driver's entry points, found on first need, and its results as ours.
#pragma once

#include "provider/gpu_driver.hpp"
#include "utils/os/platform.hpp"
#include "utils/range.hpp"

// Whatever the build's flags, stream 0 is the legacy stream in here; ext/cuda.h serves callers.
#undef CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cuda.h>

namespace umf::cuda {

// clang-format off
// cuda.h turns some of these names into versioned ones, which are then the ones looked up.
#define UMF_CUDA_BASIC_CALLS(X) \
    X(cuGetErrorName) X(cuGetErrorString) X(cuCtxGetCurrent) X(cuCtxSetCurrent) \
    X(cuCtxGetDevice) X(cuMemGetAllocationGranularity) X(cuMemAlloc) X(cuMemHostAlloc) \
    X(cuMemAllocManaged) X(cuMemFree) X(cuMemFreeHost) X(cuIpcGetMemHandle) \
    X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle)

// What our additions need. Every driver for CUDA 12 or later has them all.
#define UMF_CUDA_EXTENDED_CALLS(X) \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer) \
    X(cuStreamWriteValue32) X(cuStreamWaitValue32) \
    X(cuInit) X(cuDeviceGet) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) X(cuMemGetInfo) X(cuMemGetAddressRange) \
    X(cuPointerGetAttribute) X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) \
    X(cuMemRelease) X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess) X(cuMemExportToShareableHandle) \
    X(cuMemImportFromShareableHandle) X(cuStreamGetId) X(cuStreamGetCtx) X(cuStreamIsCapturing) \
    X(cuThreadExchangeStreamCaptureMode) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) \
    X(cuEventQuery) X(cuEventSynchronize) X(cuDeviceGetAttribute) X(cuStreamCreate) \
    X(cuStreamDestroy) X(cuStreamSynchronize) X(cuMemsetD8Async) X(cuMemcpyAsync) \
    X(cuStreamWaitEvent) X(cuUserObjectCreate) X(cuUserObjectRelease) X(cuGraphRetainUserObject) \
    X(cuDeviceCanAccessPeer)
// clang-format on

struct Driver {
    static const char* library_name();
    void bind(EntryPoints& entry_points);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define UMF_CUDA_MEMBER(name) decltype(&::name) name = nullptr;
    UMF_CUDA_BASIC_CALLS(UMF_CUDA_MEMBER)
    UMF_CUDA_EXTENDED_CALLS(UMF_CUDA_MEMBER)
#undef UMF_CUDA_MEMBER
    // The form that CUDA 12 has. Later headers declare only its successor.
    CUresult (*cuStreamGetCaptureInfo_v2)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                          const CUgraphNode**, size_t*) = nullptr;
    // The first extended call that the driver lacks, if any.
    const char* missing = nullptr;
};

extern UMF_HIDDEN constinit GpuDriver<Driver> library;

umf_result_t load_driver();
umf_result_t load_extended_driver();

// After one of those has succeeded.
inline const Driver& driver() {
    return library.loaded();
}

// Keeps the result as the thread's native error, and explains it.
UMF_COLD umf_result_t fail_driver(CUresult result, const char* call);
UMF_COLD umf_result_t fail_capturing();
umf_result_t last_native_error(const char** message, int32_t* code);

inline umf_result_t check(CUresult result, const char* call) {
    return result == CUDA_SUCCESS ? kOk : fail_driver(result, call);
}

#define UMF_CUDA_CALL(name, ...) ::umf::cuda::check(::umf::cuda::driver().name(__VA_ARGS__), #name)

// Makes a context current, if it is not, and puts the caller's back, even if that is none.
class [[nodiscard]] ContextScope : Pinned {
public:
    // Left in our context, the caller would go on to work on the wrong device: so try twice.
    ~ContextScope() {
        if (switched_ && driver().cuCtxSetCurrent(previous_) != CUDA_SUCCESS) {
            report_cleanup(UMF_CUDA_CALL(cuCtxSetCurrent, previous_));
        }
    }

    umf_result_t enter(CUcontext context) {
        UMF_TRY(UMF_CUDA_CALL(cuCtxGetCurrent, &previous_));
        if (previous_ != context) {
            UMF_TRY(UMF_CUDA_CALL(cuCtxSetCurrent, context));
            switched_ = true;
        }
        return kOk;
    }

private:
    CUcontext previous_ = nullptr;
    bool switched_ = false;
};

// While any thread captures a graph in global mode, allocating, freeing and waiting are refused and
// ruin that capture, unless the calling thread is in relaxed mode.
class [[nodiscard]] RelaxedCapture : Pinned {
public:
    RelaxedCapture() : exchanged_(exchange() == CUDA_SUCCESS) {}
    ~RelaxedCapture() {
        if (exchanged_) {
            report_cleanup(check(exchange(), "cuThreadExchangeStreamCaptureMode"));
        }
    }

private:
    CUresult exchange() {
        const auto call = driver().cuThreadExchangeStreamCaptureMode;
        return call != nullptr ? call(&other_mode_) : CUDA_ERROR_NOT_SUPPORTED;
    }

    CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool exchanged_;
};

// For the calls that a provider makes.
class [[nodiscard]] ProviderScope : public ContextScope {
    RelaxedCapture relaxed_;
};

Result<bool> device_has(CUdevice device, CUdevice_attribute attribute);

// Of the current context's device.
Result<size_t> free_device_bytes();

// Waits for all the work that is queued in a context, and ruins no capture.
umf_result_t synchronize(CUcontext context);

inline constexpr CUmemAllocationHandleType kHandleType =
    os::kIsWindows ? CU_MEM_HANDLE_TYPE_WIN32 : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// Pinned memory on one device.
CUmemAllocationProp device_memory(CUdevice device);

} // namespace umf::cuda
