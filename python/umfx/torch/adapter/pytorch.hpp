// What the adapter uses of PyTorch. Its headers change with every release, so the adapter is
// compiled on the user's machine; _build.py lists the releases that it knows.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/headeronly/version.h>

#include <umf/ext/cuda_stream_pool.h>

namespace umf::torch {

namespace caching = c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::MempoolId_t;
using caching::RecordContext;
using caching::TraceEntry;

using Context = std::shared_ptr<c10::GatheredContext>;
using Range = umfx_cuda_range_t;

#if TORCH_VERSION_MINOR >= 11
using CustomAllocator = std::shared_ptr<caching::CUDAAllocator>;
#else
using CustomAllocator = caching::CUDAAllocator*;
#endif

// Both halves of PyTorch's id count up from 1. No pool is heap 0.
inline uint64_t heap_of(MempoolId_t id) {
    return id.first << 32 | id.second;
}

inline MempoolId_t pool_id_of(uint64_t heap) {
    return {heap >> 32, heap & UINT32_MAX};
}

// Another library made such a stream, and may destroy it. Its id is its handle.
inline bool is_external(c10::cuda::CUDAStream stream) {
    return stream.id() != 0 && stream.id() == reinterpret_cast<intptr_t>(stream.stream());
}

// What PyTorch knows of a live block.
struct Block {
    // As PyTorch's own allocator counts it, so that programs see the same figures.
    size_t size() const { return (requested + 511) / 512 * 512; }

    size_t requested = 0;
    uint64_t heap = 0;
    cudaStream_t stream = nullptr;
    bool on_external_stream = false;
    Context context;
    // The other devices whose default streams were recorded. All of those have the handle NULL.
    std::vector<DeviceIndex> used_by_default_streams = {};
};

} // namespace umf::torch
