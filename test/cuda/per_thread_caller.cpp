#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1
#include "cuda/per_thread_caller.hpp"

const umf::test::StreamCalls umf::test::kPerThreadCaller{
    umfxCUDAStreamPoolMalloc, umfxCUDAStreamPoolFree, umfxCUDAStreamPoolFreeAfterStreams,
    umfxCUDAFreeAfterStream,  cuStreamWaitEvent,      cuStreamSynchronize};
