// What the CUDA functions do in a build without CUDA.
#include "utils/result.hpp"

#include <umf/ext/cuda_channel.h>
#include <umf/ext/cuda_stream_pool.h>

namespace {

using ParamsHandle = umf_cuda_memory_provider_params_handle_t;
using PoolHandle = umfx_cuda_stream_pool_handle_t;

umf_result_t absent(const char* function = UMF_CALLER_NAME) {
    return umf::fail({umf::kNotSupported, function},
                     "this build has no CUDA provider; build it where cuda.h is installed");
}

} // namespace

const umf_memory_provider_ops_t* umfCUDAMemoryProviderOps(void) {
    return nullptr;
}

umf_result_t umfCUDAMemoryProviderParamsCreate(ParamsHandle*) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsDestroy(ParamsHandle) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsSetContext(ParamsHandle, void*) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsSetDevice(ParamsHandle, int) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsSetMemoryType(ParamsHandle, umf_usm_memory_type_t) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsSetAllocFlags(ParamsHandle, unsigned int) {
    return absent();
}

umf_result_t umfCUDAMemoryProviderParamsSetName(ParamsHandle, const char*) {
    return absent();
}

umf_result_t umfxCUDAMemoryProviderParamsSetVirtualMemory(ParamsHandle, size_t) {
    return absent();
}

umf_result_t umfxCUDAChannelSend(umfx_channel_handle_t, const void*, size_t, const void*, size_t,
                                 uint32_t, int64_t, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAChannelReceive(umfx_channel_handle_t, umfx_message_t*, int64_t, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAChannelRelease(void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAMemoryProviderCreate(int, umf_memory_provider_handle_t*) {
    return absent();
}

umf_result_t umfxCUDAMemoryProviderGetMappedBytes(umf_memory_provider_handle_t, size_t*, size_t*) {
    return absent();
}

umf_result_t umfxCUDAFreeAfterEvent(umf_memory_pool_handle_t, void*, CUevent_st*, void (*)(void*),
                                    void*) {
    return absent();
}

umf_result_t umfxCUDAFreeAfterStream(umf_memory_pool_handle_t, void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolCreate(umf_memory_provider_handle_t, PoolHandle*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolDestroy(PoolHandle) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolMalloc(PoolHandle, size_t, CUstream_st*, void**) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolFree(PoolHandle, void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolFreeAfterStreams(PoolHandle, void*, CUstream_st* const*, size_t) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolTrim(PoolHandle) {
    return absent();
}

umf_result_t umfxCUDAFreeAfterStreamPerThread(umf_memory_pool_handle_t, void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolMallocPerThread(PoolHandle, size_t, CUstream_st*, void**) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolFreePerThread(PoolHandle, void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolFreeAfterStreamsPerThread(PoolHandle, void*, CUstream_st* const*,
                                                         size_t) {
    return absent();
}

umf_result_t umfxCUDAMemoryProviderAllowAccess(umf_memory_provider_handle_t, int) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolGetPool(PoolHandle, umf_memory_pool_handle_t*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolMallocFromHeap(PoolHandle, uint64_t, size_t, CUstream_st*, void**) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolMallocFromHeapPerThread(PoolHandle, uint64_t, size_t, CUstream_st*,
                                                       void**) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolRecordStream(PoolHandle, const void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolRecordStreamPerThread(PoolHandle, const void*, CUstream_st*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolGetStats(PoolHandle, umfx_cuda_stream_pool_stats_t*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolListRanges(PoolHandle, umfx_cuda_range_t*, size_t, size_t*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolMallocAt(PoolHandle, uint64_t, void*, size_t) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolResetPeaks(PoolHandle) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolRetainHeap(PoolHandle, uint64_t) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolReleaseHeap(PoolHandle, uint64_t) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolGetHeapStats(PoolHandle, uint64_t, umfx_cuda_private_heap_stats_t*) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolSleep(PoolHandle, umfx_cuda_sleep_t) {
    return absent();
}

umf_result_t umfxCUDAStreamPoolWake(PoolHandle) {
    return absent();
}
