// Prints the GPU tables. Usage: gpu_bench TORCH_SHIM REFERENCE_LIBUMF
// A peer whose path is empty is left out.
#include "contenders.hpp"
#include "harness/trace.hpp"

#include <umf/pools/pool_scalable.h>

#include <algorithm>
#include <barrier>
#include <cstdio>
#include <thread>

namespace umf::bench::gpu {
namespace {

constexpr int kRounds = 7;
constexpr Shape kSmall{1024, 256, 64 * kKiB};
constexpr Shape kLarge{64, 64 * kKiB, 64 * kMiB};

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

CUstream new_stream() {
    CUstream stream = nullptr;
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

struct Peer {
    const char* name;
    Run run;
    // 0 for none.
    double goal;
};

// A run's length is set so that it takes about 50 ms; finding it also warms the allocator up.
size_t steps_for(const Run& run, const Workload& work) {
    run(work, 2000);
    return std::max<size_t>(2000, static_cast<size_t>(50e6 / run(work, 2000)));
}

void compare(const std::string& title, const Workload& work, const Run& ours,
             const std::vector<Peer>& peers) {
    const size_t our_steps = steps_for(ours, work);
    for (const Peer& peer : peers) {
        if (!peer.run) {
            std::printf("| %s | %s | not installed | | | |\n", title.c_str(), peer.name);
            continue;
        }
        const size_t their_steps = steps_for(peer.run, work);
        std::vector<double> our_times;
        std::vector<double> their_times;
        std::vector<double> ratios;
        for (int round = 0; round < kRounds; ++round) {
            our_times.push_back(ours(work, our_steps));
            their_times.push_back(peer.run(work, their_steps));
            check(cuCtxSynchronize());
            ratios.push_back(their_times.back() / our_times.back());
        }
        std::printf("| %s | %s | %.0f | %.1f | %.1fx | ", title.c_str(), peer.name,
                    median(their_times), median(our_times), median(ratios));
        std::printf(peer.goal == 0 ? "|\n" : "%.0fx, %s |\n", peer.goal,
                    median(ratios) >= peer.goal ? "met" : "NOT met");
    }
}

void print_speed(const std::string& torch_shim, const std::string& reference) {
    CUstream stream = new_stream();
    const StreamPool pool;
    const Run torch = pytorch(torch_shim, stream);
    const Run async = driver_async(stream);
    const Run disjoint = reference_disjoint_pool(reference);
    std::puts("\n| free + allocate | peer | its ns | our ns | ratio | goal |\n"
              "|---|---|---|---|---|---|");
    for (const auto& [spread, how] : {std::pair{Workload::Spread::kEven, "even"},
                                      {Workload::Spread::kLogarithmic, "logarithmic"}}) {
        compare(std::string("1,024 blocks of 256 B to 64 KiB, ") + how, {kSmall, spread},
                pool.on(stream),
                {{"PyTorch", torch, 10},
                 {"cuMemAllocAsync", async, 15},
                 {"umf disjoint", disjoint, 0}});
        compare(std::string("64 blocks of 64 KiB to 64 MiB, ") + how, {kLarge, spread},
                pool.on(stream),
                {{"PyTorch", torch, 4},
                 {"cuMemAllocAsync", async, 10},
                 {"umf disjoint", disjoint, 200}});
    }
}

// Millions of steps a second over all threads, by the slowest of them.
double throughput(size_t threads, const std::function<Run(size_t)>& run_for, size_t steps) {
    CUcontext context = nullptr;
    check(cuCtxGetCurrent(&context));
    std::vector<double> times(threads);
    std::barrier ready(static_cast<std::ptrdiff_t>(threads));
    std::vector<std::jthread> workers;
    for (size_t index = 0; index < threads; ++index) {
        workers.emplace_back([&, index] {
            check(cuCtxSetCurrent(context));
            const Workload work(kSmall, Workload::Spread::kEven, static_cast<unsigned>(index));
            const Run run = run_for(index);
            run(work, steps / 10);
            ready.arrive_and_wait();
            times[index] = run(work, steps);
        });
    }
    workers.clear();
    return 1e3 * static_cast<double>(threads) / *std::max_element(times.begin(), times.end());
}

void print_scaling_row(const char* title, const std::function<Run(size_t)>& run_for, size_t steps) {
    constexpr size_t kThreads[] = {1, 2, 4, 8, 16};
    std::vector<std::vector<double>> rates(std::size(kThreads));
    for (int round = 0; round < kRounds; ++round) {
        for (size_t column = 0; column < rates.size(); ++column) {
            rates[column].push_back(throughput(kThreads[column], run_for, steps));
        }
    }
    std::printf("| %s |", title);
    for (const auto& column : rates) {
        std::printf(" %.0f |", median(column));
    }
    const double gain = median(rates.back()) / median(rates.front());
    std::printf(" %.1fx | 12x, %s |\n", gain, gain >= 12 ? "met" : "NOT met");
}

Run on_pool(umf_memory_pool_handle_t pool) {
    return timed([pool](size_t size) { return umfPoolMalloc(pool, size); },
                 [pool](void* block) { check(umfPoolFree(pool, block)); });
}

// Arithmetic on registers alone, in enough independent chains to keep a core's units busy. It
// shows how many whole cores the processors amount to.
double arithmetic(const Workload& /*work*/, size_t count) {
    uint64_t a = 1;
    uint64_t b = 2;
    uint64_t c = 3;
    uint64_t d = 4;
    const auto start = std::chrono::steady_clock::now();
    for (size_t step = 0; step < 16 * count; ++step) {
        a = (a ^ step) + 1;
        b = (b ^ step) + 2;
        c = (c ^ step) + 3;
        d = (d ^ step) + 4;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    return spent.count() / static_cast<double>(count);
}

void print_scaling() {
    std::printf("\n| million free + allocate a second, %u CPUs | 1 thread | 2 | 4 | 8 | 16 | gain "
                "| goal |\n|---|---|---|---|---|---|---|---|\n",
                std::thread::hardware_concurrency());
    const StreamPool ordered;
    std::vector<umf_memory_pool_handle_t> pools(16);
    for (umf_memory_pool_handle_t& pool : pools) {
        check(umfPoolCreate(umfScalablePoolOps(), ordered.provider(), nullptr, 0, &pool));
    }
    print_scaling_row(
        "one scalable pool", [&](size_t) { return on_pool(pools[0]); }, 4'000'000);
    print_scaling_row(
        "for comparison: a scalable pool for each thread",
        [&](size_t thread) { return on_pool(pools[thread]); }, 4'000'000);
    for (umf_memory_pool_handle_t pool : pools) {
        check(umfPoolDestroy(pool));
    }

    std::vector<CUstream> streams(16);
    std::generate(streams.begin(), streams.end(), new_stream);
    print_scaling_row(
        "one stream-ordered pool, a stream for each thread",
        [&](size_t thread) { return ordered.on(streams[thread]); }, 1'000'000);
    print_scaling_row(
        "for comparison: arithmetic with no allocator", [](size_t) { return Run(arithmetic); },
        4'000'000);
}

size_t free_device_bytes() {
    size_t free = 0;
    size_t total = 0;
    check(cuMemGetInfo(&free, &total));
    return free;
}

// Replays on one stream, and asks the driver what is in use whenever the provider's peak rises.
struct MeteredPool {
    void* allocate(size_t size, size_t /*alignment*/) {
        void* block = pool.allocate(size, stream);
        const size_t earlier_peak = peak;
        check(umfxCUDAMemoryProviderGetMappedBytes(pool.provider(), nullptr, &peak));
        peak_by_driver =
            peak != earlier_peak ? free_at_first - free_device_bytes() : peak_by_driver;
        return block;
    }

    void free(void* block) const { pool.free(block, stream); }

    CUstream stream = new_stream();
    StreamPool pool;
    size_t free_at_first = free_device_bytes();
    size_t peak = 0;
    size_t peak_by_driver = 0;
};

void print_traces() {
    std::puts(
        "\n| trace | peak MiB requested | reserved | reserved, by cuMemGetInfo | ratio | goal |"
        "\n|---|---|---|---|---|---|");
    for (const char* name : kTraceNames) {
        Trace trace(name);
        MeteredPool pool;
        trace.replay(pool);
        const double ratio =
            static_cast<double>(pool.peak) / static_cast<double>(trace.peak_bytes());
        std::printf("| %s | %zu | %zu | %zu | %.3fx | 1.10x, %s |\n", name,
                    trace.peak_bytes() / kMiB, pool.peak / kMiB, pool.peak_by_driver / kMiB, ratio,
                    ratio <= 1.10 ? "met" : "NOT met");
    }
}

} // namespace
} // namespace umf::bench::gpu

int main(int argc, char** argv) {
    using namespace umf::bench::gpu;
    if (argc != 3) {
        std::fputs("Usage: gpu_bench TORCH_SHIM REFERENCE_LIBUMF\n", stderr);
        return 2;
    }
    CUcontext context = nullptr;
    char name[100] = "";
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuDeviceGetName(name, sizeof name, 0));
    std::printf("%s\n", name);

    print_speed(argv[1], argv[2]);
    print_scaling();
    print_traces();
    return 0;
}
