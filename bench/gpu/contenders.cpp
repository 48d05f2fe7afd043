#include "contenders.hpp"

#include <dlfcn.h>
#include <umf/ext/error.h>
#include <umf/pools/pool_disjoint.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace umf::bench::gpu {
namespace {

[[noreturn]] void die(const char* problem) {
    std::fprintf(stderr, "gpu_bench: %s\n", problem);
    std::exit(EXIT_FAILURE);
}

void* load(const std::string& path, int flags) {
    void* library = dlopen(path.c_str(), RTLD_NOW | flags);
    return library != nullptr ? library : (die(dlerror()), nullptr);
}

template <class Function>
Function* find(void* library, const char* name) {
    void* address = dlsym(library, name);
    return address != nullptr ? reinterpret_cast<Function*>(address) : (die(dlerror()), nullptr);
}

} // namespace

void check(CUresult result) {
    if (const char* text = "unknown CUDA error"; result != CUDA_SUCCESS) {
        cuGetErrorString(result, &text);
        die(text);
    }
}

void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        die(umfxLastErrorText());
    }
}

void* checked(void* block) {
    return block != nullptr ? block : (die("an allocation failed"), nullptr);
}

Workload::Workload(const Shape& shape, Spread spread, unsigned seed)
    : live_blocks(shape.live), steps(random_steps(shape, seed)) {
    if (spread == Spread::kLogarithmic) {
        const auto least = static_cast<double>(shape.min_size);
        const auto most = static_cast<double>(shape.max_size);
        for (Step& step : steps) {
            const double share = (step.size - least) / (most - least);
            step.size = static_cast<uint32_t>(least * std::pow(most / least, share));
        }
    }
}

StreamPool::StreamPool() {
    check(umfxCUDAMemoryProviderCreate(0, &provider_));
    check(umfxCUDAStreamPoolCreate(provider_, &pool_));
}

StreamPool::~StreamPool() {
    check(umfxCUDAStreamPoolDestroy(pool_));
    check(umfMemoryProviderDestroy(provider_));
}

void* StreamPool::allocate(size_t size, CUstream stream) const {
    void* block = nullptr;
    check(umfxCUDAStreamPoolMalloc(pool_, size, stream, &block));
    return block;
}

void StreamPool::free(void* block, CUstream stream) const {
    check(umfxCUDAStreamPoolFree(pool_, block, stream));
}

Run StreamPool::on(const Streams& streams) const {
    return timed([this](size_t size, CUstream stream) { return allocate(size, stream); },
                 [this](void* block, CUstream stream) { free(block, stream); }, streams);
}

CUstream new_stream() {
    CUstream stream = nullptr;
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// At its fastest, which is when it never gives memory back.
Run driver_async(const Streams& streams) {
    CUmemoryPool pool = nullptr;
    cuuint64_t keep = UINT64_MAX;
    check(cuDeviceGetDefaultMemPool(&pool, 0));
    check(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep));
    return timed(
        [](size_t size, CUstream stream) {
            CUdeviceptr block = 0;
            check(cuMemAllocAsync(&block, size, stream));
            return reinterpret_cast<void*>(block);
        },
        [](void* block, CUstream stream) {
            check(cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(block), stream));
        },
        streams);
}

Run pytorch(const std::string& shim, const Streams& streams) {
    if (shim.empty()) {
        return {};
    }
    void* library = load(shim, 0);
    find<void()>(library, "torch_peer_start")();
    auto* allocate = find<void*(size_t, CUstream)>(library, "torch_peer_allocate");
    auto* free = find<void(void*)>(library, "torch_peer_free");
    return timed(
        allocate, [=](void* block, CUstream) { free(block); }, streams);
}

// It has the same symbols as this library, so it must bind to its own first.
Run reference_disjoint_pool(const std::string& library) {
    if (library.empty()) {
        return {};
    }
    void* peer = load(library, RTLD_DEEPBIND);
#define PEER(name) find<decltype(name)>(peer, #name)
    umf_cuda_memory_provider_params_handle_t params = nullptr;
    umf_disjoint_pool_params_handle_t defaults = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    if (PEER(umfPoolMalloc) == umfPoolMalloc || PEER(umfCUDAMemoryProviderParamsCreate)(&params) ||
        PEER(umfCUDAMemoryProviderParamsSetMemoryType)(params, UMF_MEMORY_TYPE_DEVICE) ||
        PEER(umfMemoryProviderCreate)(PEER(umfCUDAMemoryProviderOps)(), params, &provider) ||
        PEER(umfDisjointPoolParamsCreate)(&defaults) ||
        PEER(umfPoolCreate)(PEER(umfDisjointPoolOps)(), provider, defaults, 0, &pool)) {
        die("can't create the peer's disjoint pool over CUDA");
    }
    return timed(
        [pool, call = PEER(umfPoolMalloc)](size_t size, CUstream) { return call(pool, size); },
        [pool, call = PEER(umfPoolFree)](void* block, CUstream) { check(call(pool, block)); });
#undef PEER
}

} // namespace umf::bench::gpu
