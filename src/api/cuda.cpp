// umf/providers/provider_cuda.h, umf/ext/cuda.h and umf/ext/cuda_stream_pool.h.
#include "core/api_calls.hpp"
#include "observe/monitor.hpp"
#include "observe/profiler.hpp"
#include "pool/cuda_stream_pool.hpp"
#include "provider/cuda/provider.hpp"

#include <umf/ext/cuda_stream_pool.h>

using namespace umf;
using cuda::CudaParams;
using cuda::CudaProvider;
using cuda::StreamPool;

struct umf_cuda_memory_provider_params_t : CudaParams {};

namespace {

using ParamsHandle = umf_cuda_memory_provider_params_handle_t;
using PoolHandle = umfx_cuda_stream_pool_handle_t;

umf_result_t default_to_current(CudaParams* params) {
    UMF_TRY(cuda::load_driver());
    if (CUcontext context = nullptr; cuda::driver().cuCtxGetCurrent(&context) == CUDA_SUCCESS) {
        params->place.context = context;
    }
    if (CUdevice device = 0; cuda::driver().cuCtxGetDevice(&device) == CUDA_SUCCESS) {
        params->place.device = device;
    }
    return kOk;
}

StreamPool& stream_pool(PoolHandle handle) {
    return *static_cast<StreamPool*>(handle);
}

CUstream or_own(CUstream stream) {
    return stream != nullptr ? stream : CU_STREAM_PER_THREAD;
}

} // namespace

const umf_memory_provider_ops_t* umfCUDAMemoryProviderOps(void) {
    return &CudaProvider::kOps;
}

umf_result_t umfCUDAMemoryProviderParamsCreate(ParamsHandle* params) {
    return api::create_params(params, default_to_current);
}

umf_result_t umfCUDAMemoryProviderParamsDestroy(ParamsHandle params) {
    return api::destroy_params(params);
}

umf_result_t umfCUDAMemoryProviderParamsSetContext(ParamsHandle params, void* context) {
    return api::set_param(params ? &params->place : nullptr, &CudaProvider::Place::context,
                          static_cast<CUcontext>(context));
}

umf_result_t umfCUDAMemoryProviderParamsSetDevice(ParamsHandle params, int device) {
    return api::set_param(params ? &params->place : nullptr, &CudaProvider::Place::device, device);
}

umf_result_t umfCUDAMemoryProviderParamsSetMemoryType(ParamsHandle params,
                                                      umf_usm_memory_type_t type) {
    const bool known = number_of(type) <= UMF_MEMORY_TYPE_SHARED;
    return api::set_param(params ? &params->place : nullptr, &CudaProvider::Place::type,
                          known ? type : UMF_MEMORY_TYPE_UNKNOWN);
}

umf_result_t umfCUDAMemoryProviderParamsSetAllocFlags(ParamsHandle params, unsigned int flags) {
    return api::set_param(params, &CudaParams::flags, flags);
}

umf_result_t umfCUDAMemoryProviderParamsSetName(ParamsHandle params, const char* name) {
    return api::set_name(params, name);
}

umf_result_t umfxCUDAMemoryProviderParamsSetVirtualMemory(ParamsHandle params,
                                                          size_t address_space) {
    return api::set_param(params, &CudaParams::address_space, address_space);
}

umf_result_t umfxCUDAMemoryProviderCreate(int device, umf_memory_provider_handle_t* provider) {
    if (provider == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    return CudaProvider::create_for_device(device).store(provider);
}

umf_result_t umfxCUDAMemoryProviderGetMappedBytes(umf_memory_provider_handle_t provider,
                                                  size_t* bytes, size_t* peak) {
    if (provider == nullptr) {
        return fail_null();
    }
    auto found = CudaProvider::behind(*Provider::from(provider));
    return found ? (*found)->mapped_bytes(bytes, peak) : found.code();
}

umf_result_t umfxCUDAMemoryProviderAllowAccess(umf_memory_provider_handle_t provider, int device) {
    if (provider == nullptr) {
        return fail_null();
    }
    auto found = CudaProvider::behind(*Provider::from(provider));
    return found ? (*found)->allow_access(device) : found.code();
}

umf_result_t umfxCUDAFreeAfterEvent(umf_memory_pool_handle_t pool, void* ptr, CUevent event,
                                    void (*done)(void*), void* data) {
    if (pool == nullptr || event == nullptr) {
        return fail_null();
    }
    return cuda::free_after_event(*Pool::from(pool), ptr, event, done, data);
}

umf_result_t umfxCUDAFreeAfterStream(umf_memory_pool_handle_t pool, void* ptr, CUstream stream) {
    if (pool == nullptr) {
        return fail_null();
    }
    UMF_TRY(cuda::load_extended_driver());
    Owned<Fence> fence;
    UMF_TRY(make<cuda::StreamFence>().store(&fence));
    UMF_TRY(static_cast<cuda::StreamFence&>(*fence).add(stream));
    return Pool::from(pool)->free_when(ptr, fence);
}

umf_result_t umfxCUDAStreamPoolCreate(umf_memory_provider_handle_t provider, PoolHandle* pool) {
    if (provider == nullptr || pool == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    auto made = Pool::create(*PoolTable::of<StreamPool>(), *Provider::from(provider), nullptr, 0);
    UMF_TRY(made);
    *pool = static_cast<StreamPool*>(*made);
    profile::watch_if_wanted(**made);
    monitor::start_if_wanted();
    return kOk;
}

umf_result_t umfxCUDAStreamPoolDestroy(PoolHandle pool) {
    return pool ? umfPoolDestroy(&stream_pool(pool)) : fail_null();
}

umf_result_t umfxCUDAStreamPoolGetPool(PoolHandle pool, umf_memory_pool_handle_t* out) {
    if (pool == nullptr || out == nullptr) {
        return fail_null();
    }
    *out = &stream_pool(pool);
    return kOk;
}

umf_result_t umfxCUDAStreamPoolMalloc(PoolHandle pool, size_t size, CUstream stream, void** ptr) {
    return umfxCUDAStreamPoolMallocFromHeap(pool, 0, size, stream, ptr);
}

umf_result_t umfxCUDAStreamPoolMallocFromHeap(PoolHandle pool, uint64_t heap, size_t size,
                                              CUstream stream, void** ptr) {
    UMF_TRY(pool && ptr ? stream_pool(pool).allocate_on(stream, heap, size, ptr) : fail_null());
    stream_pool(pool).tell_allocated(*ptr, size);
    return kOk;
}

umf_result_t umfxCUDAStreamPoolFree(PoolHandle pool, void* ptr, CUstream stream) {
    const auto free = [&] { return stream_pool(pool).free_on(stream, ptr); };
    return pool ? stream_pool(pool).tell_freed(ptr, free) : fail_null();
}

umf_result_t umfxCUDAStreamPoolRecordStream(PoolHandle pool, const void* ptr, CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD) {
        return fail(kInvalidArgument, "another thread may free the block, and could not name this "
                                      "thread's own stream; create a stream");
    }
    return pool ? stream_pool(pool).record_stream(ptr, stream) : fail_null();
}

umf_result_t umfxCUDAStreamPoolFreeAfterStreams(PoolHandle pool, void* ptr, const CUstream* streams,
                                                size_t count) {
    if (pool == nullptr || (streams == nullptr && count != 0)) {
        return fail_null();
    }
    const auto free = [&] { return stream_pool(pool).free_after(std::span(streams, count), ptr); };
    return stream_pool(pool).tell_freed(ptr, free);
}

umf_result_t umfxCUDAStreamPoolTrim(PoolHandle pool) {
    return pool ? stream_pool(pool).wait_and_trim() : fail_null();
}

umf_result_t umfxCUDAStreamPoolGetStats(PoolHandle pool, umfx_cuda_stream_pool_stats_t* stats) {
    return pool && stats ? stream_pool(pool).statistics().store(stats) : fail_null();
}

umf_result_t umfxCUDAStreamPoolListRanges(PoolHandle pool, umfx_cuda_range_t* ranges,
                                          size_t capacity, size_t* count) {
    if (pool == nullptr || count == nullptr || (ranges == nullptr && capacity != 0)) {
        return fail_null();
    }
    *count = stream_pool(pool).list_ranges(std::span(ranges, capacity));
    return kOk;
}

umf_result_t umfxCUDAStreamPoolResetPeaks(PoolHandle pool) {
    if (pool == nullptr) {
        return fail_null();
    }
    stream_pool(pool).reset_peaks();
    return kOk;
}

umf_result_t umfxCUDAStreamPoolRetainHeap(PoolHandle pool, uint64_t heap) {
    return pool ? stream_pool(pool).retain_heap(heap) : fail_null();
}

umf_result_t umfxCUDAStreamPoolReleaseHeap(PoolHandle pool, uint64_t heap) {
    return pool ? stream_pool(pool).release_heap(heap) : fail_null();
}

umf_result_t umfxCUDAStreamPoolMallocAt(PoolHandle pool, uint64_t heap, void* ptr, size_t size) {
    return pool && ptr ? stream_pool(pool).allocate_at(heap, ptr, size) : fail_null();
}

umf_result_t umfxCUDAStreamPoolGetHeapStats(PoolHandle pool, uint64_t heap,
                                            umfx_cuda_private_heap_stats_t* stats) {
    if (pool == nullptr || stats == nullptr) {
        return fail_null();
    }
    *stats = stream_pool(pool).heap_statistics(heap);
    return kOk;
}

umf_result_t umfxCUDAStreamPoolSleep(PoolHandle pool, umfx_cuda_sleep_t contents) {
    if (number_of(contents) > UMFX_CUDA_SLEEP_DISCARD) {
        return fail(kInvalidArgument, "the contents can be saved or discarded, and no more");
    }
    return pool ? stream_pool(pool).sleep(contents == UMFX_CUDA_SLEEP_SAVE) : fail_null();
}

umf_result_t umfxCUDAStreamPoolWake(PoolHandle pool) {
    return pool ? stream_pool(pool).wake() : fail_null();
}

umf_result_t umfxCUDAFreeAfterStreamPerThread(umf_memory_pool_handle_t pool, void* ptr,
                                              CUstream stream) {
    return umfxCUDAFreeAfterStream(pool, ptr, or_own(stream));
}

umf_result_t umfxCUDAStreamPoolMallocPerThread(PoolHandle pool, size_t size, CUstream stream,
                                               void** ptr) {
    return umfxCUDAStreamPoolMalloc(pool, size, or_own(stream), ptr);
}

umf_result_t umfxCUDAStreamPoolMallocFromHeapPerThread(PoolHandle pool, uint64_t heap, size_t size,
                                                       CUstream stream, void** ptr) {
    return umfxCUDAStreamPoolMallocFromHeap(pool, heap, size, or_own(stream), ptr);
}

umf_result_t umfxCUDAStreamPoolRecordStreamPerThread(PoolHandle pool, const void* ptr,
                                                     CUstream stream) {
    return umfxCUDAStreamPoolRecordStream(pool, ptr, or_own(stream));
}

umf_result_t umfxCUDAStreamPoolFreePerThread(PoolHandle pool, void* ptr, CUstream stream) {
    return umfxCUDAStreamPoolFree(pool, ptr, or_own(stream));
}

umf_result_t umfxCUDAStreamPoolFreeAfterStreamsPerThread(PoolHandle pool, void* ptr,
                                                         const CUstream* streams, size_t count) {
    if (pool == nullptr || (streams == nullptr && count != 0)) {
        return fail_null();
    }
    Vector<CUstream> meant;
    for (CUstream stream : std::span(streams, count)) {
        UMF_TRY(meant.push_back(or_own(stream)));
    }
    return umfxCUDAStreamPoolFreeAfterStreams(pool, ptr, meant.data(), count);
}
