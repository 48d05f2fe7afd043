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

// A block's stream goes by its slot. The number of streams is a power of two.
using Streams = std::vector<CUstream>;

// The loop is compiled for each allocator, so that none pays for an indirect call of ours.
template <class Allocate, class Free>
Run timed(Allocate allocate, Free free, const Streams& streams = {nullptr}) {
    return [=](const Workload& work, size_t count) {
        const auto stream = [&](size_t slot) { return streams[slot & (streams.size() - 1)]; };
        std::vector<void*> live(work.live_blocks);
        for (size_t slot = 0; slot < live.size(); ++slot) {
            live[slot] = checked(allocate(work.steps[slot].size, stream(slot)));
        }
        const auto start = std::chrono::steady_clock::now();
        for (size_t done = 0, next = 0; done < count; ++done) {
            const Step step = work.steps[next];
            next = next + 1 == work.steps.size() ? 0 : next + 1;
            free(live[step.slot], stream(step.slot));
            live[step.slot] = checked(allocate(step.size, stream(step.slot)));
        }
        const std::chrono::duration<double, std::nano> spent =
            std::chrono::steady_clock::now() - start;
        for (size_t slot = 0; slot < live.size(); ++slot) {
            free(live[slot], stream(slot));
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
    Run on(const Streams& streams) const;
    umfx_cuda_stream_pool_handle_t handle() const { return pool_; }
    umf_memory_provider_handle_t provider() const { return provider_; }

private:
    umf_memory_provider_handle_t provider_ = nullptr;
    umfx_cuda_stream_pool_handle_t pool_ = nullptr;
};

CUstream new_stream();
double median(std::vector<double> values);

// These are in memory.cpp.
void print_traces();
void print_sleep();

Run driver_async(const Streams& streams);
// These two load a library, and are empty for an empty path.
Run pytorch(const std::string& shim, const Streams& streams);
Run reference_disjoint_pool(const std::string& library);

} // namespace umf::bench::gpu
