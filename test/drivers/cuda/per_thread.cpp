// The entry points that cuda.h chooses under CUDA_API_PER_THREAD_DEFAULT_STREAM.
#include "core/control.h"
#include "driver.hpp"

namespace {

CUstream or_own(CUstream stream) {
    return stream != nullptr ? stream : CU_STREAM_PER_THREAD;
}

} // namespace

#define PER_THREAD(name, parameters, call)                                                         \
    extern "C" TEST_DRIVER_EXPORT CUresult name##_ptsz parameters;                                 \
    CUresult name##_ptsz parameters {                                                              \
        return name call;                                                                          \
    }

// clang-format off
PER_THREAD(cuStreamGetId, (CUstream s, unsigned long long* id), (or_own(s), id))
PER_THREAD(cuStreamGetCtx, (CUstream s, CUcontext* context), (or_own(s), context))
PER_THREAD(cuStreamQuery, (CUstream s), (or_own(s)))
PER_THREAD(cuStreamSynchronize, (CUstream s), (or_own(s)))
PER_THREAD(cuStreamWaitEvent, (CUstream s, CUevent event, unsigned flags), (or_own(s), event, flags))
PER_THREAD(cuStreamIsCapturing, (CUstream s, CUstreamCaptureStatus* status), (or_own(s), status))
PER_THREAD(cuStreamBeginCapture_v2, (CUstream s, CUstreamCaptureMode mode), (or_own(s), mode))
PER_THREAD(cuStreamEndCapture, (CUstream s, CUgraph* graph), (or_own(s), graph))
PER_THREAD(cuEventRecord, (CUevent event, CUstream s), (event, or_own(s)))
PER_THREAD(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s),
           (to, from, size, or_own(s)))
PER_THREAD(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t size, CUstream s),
           (to, value, size, or_own(s)))
PER_THREAD(cuLaunchKernel,
           (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
            unsigned bz, unsigned shared, CUstream s, void** arguments, void** extra),
           (kernel, gx, gy, gz, bx, by, bz, shared, or_own(s), arguments, extra))
// clang-format on
