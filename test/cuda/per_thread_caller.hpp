// The functions that take a stream, as a file built with a per-thread default stream finds them.
#pragma once

#include <cuda.h>
#include <umf/ext/cuda_stream_pool.h>

namespace umf::test {

struct StreamCalls {
    decltype(&umfxCUDAStreamPoolMalloc) allocate;
    decltype(&umfxCUDAStreamPoolFree) free;
    decltype(&umfxCUDAStreamPoolFreeAfterStreams) free_after_streams;
    decltype(&umfxCUDAFreeAfterStream) free_after_stream;
    decltype(&cuStreamWaitEvent) wait_for_event;
    decltype(&cuStreamSynchronize) finish;
};

extern const StreamCalls kPerThreadCaller;

} // namespace umf::test
