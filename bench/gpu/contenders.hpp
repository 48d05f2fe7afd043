// The allocators that the GPU benchmark compares, all on device 0.
#pragma once

#include "harness/workloads.hpp"

#include <cuda.h>
#include <umf/ext/cuda_stream_pool.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace umf::bench::gpu {

// These end the program after a failure.
void check(CUresult result);
void check(umf_result_t result);
void* checked(void* block);

// Each step frees a random live block and allocates one of a random size in its place.
struct Workload {
    // Over the range of sizes, or over its powers of two.
    enum class Spread { kEven, kLogarithmic };

    Workload(const Shape& shape, Spread spread, unsigned seed = 1);

    size_t live_blocks;
    std::vector<Step> steps;
};

// Runs a number of steps and gives the nanoseconds for each.
using Run = std::function<double(const Workload&, size_t count)>;

// The loop is compiled for each allocator, so that none pays for an indirect call of ours.
template <class Allocate, class Free>
Run timed(Allocate allocate, Free free) {
    return [=](const Workload& work, size_t count) {
        std::vector<void*> live(work.live_blocks);
        for (size_t slot = 0; slot < live.size(); ++slot) {
            live[slot] = checked(allocate(work.steps[slot].size));
        }
        const auto start = std::chrono::steady_clock::now();
        for (size_t done = 0, next = 0; done < count; ++done) {
            const Step step = work.steps[next];
            next = next + 1 == work.steps.size() ? 0 : next + 1;
            free(live[step.slot]);
            live[step.slot] = checked(allocate(step.size));
        }
        const std::chrono::duration<double, std::nano> spent =
            std::chrono::steady_clock::now() - start;
        for (void* block : live) {
            free(block);
        }
        return spent.count() / static_cast<double>(count);
    };
}

// The recommended set-up: a stream-ordered pool over virtual memory.
class StreamPool {
public:
    StreamPool();
    ~StreamPool();
    StreamPool(const StreamPool&) = delete;
    StreamPool& operator=(const StreamPool&) = delete;

    void* allocate(size_t size, CUstream stream) const;
    void free(void* block, CUstream stream) const;
    Run on(CUstream stream) const;
    umf_memory_provider_handle_t provider() const { return provider_; }

private:
    umf_memory_provider_handle_t provider_ = nullptr;
    umfx_cuda_stream_pool_handle_t pool_ = nullptr;
};

Run driver_async(CUstream stream);
// These two load a library, and are empty for an empty path.
Run pytorch(const std::string& shim, CUstream stream);
Run reference_disjoint_pool(const std::string& library);

} // namespace umf::bench::gpu
