#pragma once

#include "runtime.hpp"

#include <umf/ext/budget.h>
#include <umf/ext/cuda_stream_pool.h>
#include <umf/ext/umf.hpp>

#include <memory>
#include <vector>

namespace umfx::python {

struct PoolSettings {
    std::optional<size_t> limit;
    std::vector<unsigned> numa_nodes;
    bool interleave = false;
    // Empty for none.
    std::string file;
    int device = kHost;
};

// A pool of the library, with its provider and budget. Its blocks share it. After the last of them
// it stays until no message and no other process needs its memory.
class LivePool {
public:
    static std::shared_ptr<LivePool> create(const PoolSettings& settings);

    umf_memory_pool_handle_t handle() const { return handle_; }
    // NULL for host memory.
    umfx_cuda_stream_pool_handle_t stream_pool() const { return stream_pool_.get(); }
    int device() const { return device_; }
    bool inherited() const { return made_in_.inherited(); }

    // Takes back what others have finished with, and tells whether that was all.
    bool settle();

private:
    explicit LivePool(const PoolSettings& settings);

    ProcessStamp made_in_;
    int device_;
    owner<umfx_budget_handle_t, umfxBudgetRelease> budget_;
    provider provider_;
    pool host_pool_;
    owner<umfx_cuda_stream_pool_handle_t, umfxCUDAStreamPoolDestroy> stream_pool_;
    umf_memory_pool_handle_t handle_ = nullptr;
};

} // namespace umfx::python
