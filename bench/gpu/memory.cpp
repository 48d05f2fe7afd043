// The tables on memory: recorded traces, and sleep.
#include "contenders.hpp"
#include "harness/trace.hpp"

#include <cstdio>
#include <map>

namespace umf::bench::gpu {
namespace {

// These are kept out of tuning.
constexpr std::array kHeldOutTraces = {"convnet-train", "serve-four-streams"};

size_t free_device_bytes() {
    size_t free = 0;
    size_t total = 0;
    check(cuMemGetInfo(&free, &total));
    return free;
}

template <class Action>
double milliseconds(Action action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
}

// Asks the driver what is in use whenever the provider's peak rises.
void print_trace(const char* name) {
    const Trace trace(name);
    std::map<size_t, CUstream> streams;
    for (const auto& event : trace.events()) {
        CUstream& stream = streams[event.stream];
        stream = stream != nullptr ? stream : new_stream();
    }
    std::vector<std::pair<void*, CUstream>> blocks(trace.requests());
    const StreamPool pool;
    const size_t free_at_first = free_device_bytes();
    size_t peak = 0;
    size_t peak_by_driver = 0;
    for (const auto& event : trace.events()) {
        auto& [block, stream] = blocks[event.id];
        if (event.size == 0) {
            pool.free(block, stream);
            continue;
        }
        stream = streams[event.stream];
        block = pool.allocate(event.size, stream);
        const size_t earlier = peak;
        check(umfxCUDAMemoryProviderGetMappedBytes(pool.provider(), nullptr, &peak));
        peak_by_driver = peak != earlier ? free_at_first - free_device_bytes() : peak_by_driver;
    }
    const double ratio = static_cast<double>(peak) / static_cast<double>(trace.peak_bytes());
    std::printf("| %s | %zu | %zu | %zu | %.3fx | 1.03x, %s |\n", name, trace.peak_bytes() / kMiB,
                peak / kMiB, peak_by_driver / kMiB, ratio, ratio <= 1.03 ? "met" : "NOT met");
}

} // namespace

void print_traces() {
    std::puts(
        "\n| trace | peak MiB requested | reserved | reserved, by cuMemGetInfo | ratio | goal |"
        "\n|---|---|---|---|---|---|");
    for (const auto& names : {kTraceNames, kHeldOutTraces}) {
        for (const char* name : names) {
            print_trace(name);
        }
    }
}

void print_sleep() {
    constexpr size_t kBlock = 256 * kMiB;
    constexpr size_t kBytes = 80 * kBlock;
    constexpr int kRounds = 3;
    if (free_device_bytes() < kBytes + kBlock) {
        std::puts("\nNo sleep: the device lacks 20 GiB.");
        return;
    }
    CUdeviceptr device = 0;
    void* host = nullptr;
    check(cuMemAlloc(&device, kBytes));
    const double pinning = milliseconds([&] { check(cuMemHostAlloc(&host, kBytes, 0)); });
    std::vector<double> bare(kRounds);
    for (double& time : bare) {
        time = milliseconds([&] {
            check(cuMemcpyDtoH(host, device, kBytes));
            check(cuMemcpyHtoD(device, host, kBytes));
        });
    }
    check(cuMemFreeHost(host));
    check(cuMemFree(device));

    const StreamPool pool;
    for (size_t done = 0; done < kBytes; done += kBlock) {
        pool.allocate(kBlock, nullptr);
    }
    const auto sleep_and_wake = [&] {
        check(umfxCUDAStreamPoolSleep(pool.handle(), UMFX_CUDA_SLEEP_SAVE));
        check(umfxCUDAStreamPoolWake(pool.handle()));
    };
    const double first = milliseconds(sleep_and_wake);
    std::vector<double> later(kRounds);
    for (double& time : later) {
        time = milliseconds(sleep_and_wake);
    }
    const auto row = [](const char* title, double ours, double theirs) {
        std::printf("| %s | %.0f | %.0f | %.2fx | 1.2x, %s |\n", title, ours, theirs, ours / theirs,
                    ours <= 1.2 * theirs ? "met" : "NOT met");
    };
    std::puts("\n| sleep and wake of 20 GiB | ms | the bare calls | ratio | goal |\n"
              "|---|---|---|---|---|");
    row("the first, against pinning and both copies", first, pinning + median(bare));
    row("later ones, against both copies", median(later), median(bare));
}

} // namespace umf::bench::gpu
