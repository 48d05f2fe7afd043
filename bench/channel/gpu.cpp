// Prints how many 4 MiB device blocks a second go to another process, when one kernel writes each
// and another reads it. The argument is the channel's depth.
#include "cuda/kernels.hpp"

#include <cuda.h>
#include <umf/ext/budget.h>
#include <umf/ext/cuda_channel.h>
#include <umf/ext/umf.hpp>

#include <csignal>
#include <iostream>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr size_t kBytes = 4 << 20;
constexpr uint32_t kWarmUp = 2000;
constexpr uint32_t kMessages = 20000;

void require(bool condition, const char* what) {
    if (!condition) {
        throw std::runtime_error(what);
    }
}

#define CU(call) require((call) == CUDA_SUCCESS, #call)

class Gpu {
public:
    Gpu() {
        umf_memory_provider_handle_t made = nullptr;
        umfx::check(umfxCUDAMemoryProviderCreate(0, &made));
        pool = umfx::pool(umfx::provider(made));
        CUcontext context = nullptr;
        CU(cuDevicePrimaryCtxRetain(&context, 0));
        CU(cuCtxSetCurrent(context));
        CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        CU(cuModuleLoadData(&module_, kCudaKernels));
    }

    void launch(const char* name, void* block, uint32_t value, void* total = nullptr) const {
        CUfunction kernel = nullptr;
        uint64_t words = kBytes / sizeof value;
        void* arguments[] = {&block, &words, &value, &total};
        CU(cuModuleGetFunction(&kernel, module_, name));
        CU(cuLaunchKernel(kernel, 1024, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
    }

    umfx::pool pool;
    CUstream stream = nullptr;

private:
    CUmodule module_ = nullptr;
};

// Neither host waits for its stream, so only a budget bounds the blocks that are out.
void send_all(const std::string& name, uint32_t depth) {
    const Gpu gpu;
    umfx_budget_handle_t budget = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    umfx::check(umfxBudgetCreate(2 * kBytes * depth, &budget));
    umfx::check(umfPoolGetMemoryProvider(gpu.pool.get(), &provider));
    umfx::check(umfxMemoryProviderSetBudget(provider, budget));
    const umfx::sender out(name, {0, depth, nullptr});
    for (uint32_t number = 0; number < kWarmUp + kMessages; ++number) {
        void* block = out.allocate(gpu.pool, kBytes).release();
        gpu.launch("fill", block, number);
        umfx::check(umfxCUDAChannelSend(out.get(), block, kBytes, nullptr, 0, UMFX_SEND_GIVE,
                                        UMFX_FOREVER, gpu.stream));
    }
    CU(cuStreamSynchronize(gpu.stream));
}

double receive_all(const std::string& name) {
    const Gpu gpu;
    const umfx::receiver in(name, {0, 0, gpu.pool.get()});
    void* wrong_words = nullptr;
    CU(cuMemHostAlloc(&wrong_words, sizeof(uint32_t), 0));
    *static_cast<uint32_t*>(wrong_words) = 0;
    auto start = std::chrono::steady_clock::now();
    umfx_message_t message;
    for (uint32_t number = 0; number < kWarmUp + kMessages; ++number) {
        if (number == kWarmUp) {
            CU(cuStreamSynchronize(gpu.stream));
            start = std::chrono::steady_clock::now();
        }
        umfx::check(umfxCUDAChannelReceive(in.get(), &message, 30000, gpu.stream));
        gpu.launch("count_other", message.block, number, wrong_words);
        umfx::check(umfxCUDAChannelRelease(message.block, gpu.stream));
    }
    CU(cuStreamSynchronize(gpu.stream));
    require(*static_cast<uint32_t*>(wrong_words) == 0, "a kernel read wrong words");
    return kMessages /
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace

int main(int count, char** words) try {
    require(count == 2, "usage: bench_channel_gpu DEPTH");
    const std::string name = "bench-" + std::to_string(getpid());
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "prctl");
        send_all(name, static_cast<uint32_t>(std::stoul(words[1])));
        return 0;
    }
    const double rate = receive_all(name);
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == 0, "the sender failed");
    std::cout << rate << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
