// Prints the GPU tables. Usage: gpu_bench TORCH_SHIM REFERENCE_LIBUMF
// A peer whose path is empty is left out.
#include "contenders.hpp"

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

struct Peer {
    const char* name;
    Run run;
    // 0 for none.
    double goal;
};

// A run's length is set so that it takes about 50 ms, after 300 ms in which the allocator settles.
size_t steps_for(const Run& run, const Workload& work) {
    for (double spent = 0; spent < 300e6;) {
        spent += 5000 * run(work, 5000);
    }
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

// What a step on a created stream must ask the driver: whether it is being captured, and its id.
Run stream_questions(CUstream stream) {
    const auto ask = [](CUstream about) {
        CUstreamCaptureStatus status{};
        check(cuStreamIsCapturing(about, &status));
    };
    return timed(
        [=](size_t, CUstream about) {
            unsigned long long id = 0;
            ask(about);
            check(cuStreamGetId(about, &id));
            return static_cast<void*>(about);
        },
        [=](void*, CUstream about) { ask(about); }, {stream});
}

void print_speed(const std::string& torch_shim, const std::string& reference) {
    struct Case {
        const char* name;
        Streams streams;
        double torch_goals[2];
        double async_goals[2];
    };
    const Case cases[] = {
        {"a created stream", {new_stream()}, {15, 6}, {15, 10}},
        {"the default stream", {nullptr}, {15, 6}, {15, 10}},
        {"four streams", {new_stream(), new_stream(), new_stream(), new_stream()}, {2, 2}, {3, 3}}};
    const Run disjoint = reference_disjoint_pool(reference);
    std::puts("\n| free + allocate | peer | its ns | our ns | ratio | goal |\n"
              "|---|---|---|---|---|---|");
    for (const Case& one : cases) {
        const StreamPool pool;
        const Run torch = pytorch(torch_shim, one.streams);
        const Run async = driver_async(one.streams);
        for (const bool large : {false, true}) {
            for (const auto& [spread, how] : {std::pair{Workload::Spread::kEven, ", even"},
                                              {Workload::Spread::kLogarithmic, ", logarithmic"}}) {
                std::vector<Peer> peers{{"PyTorch", torch, one.torch_goals[large]},
                                        {"cuMemAllocAsync", async, one.async_goals[large]}};
                if (&one == cases) {
                    peers.push_back({"umf disjoint", disjoint, large ? 200.0 : 0.0});
                }
                std::string title = one.name;
                title.append(large ? ", 64 blocks of 64 KiB to 64 MiB"
                                   : ", 1,024 blocks of 256 B to 64 KiB");
                compare(title.append(how), {large ? kLarge : kSmall, spread}, pool.on(one.streams),
                        peers);
            }
        }
    }
    std::printf(
        "\nOn a created stream, %.0f ns of each step are the driver's.\n",
        stream_questions(cases[0].streams[0])({kSmall, Workload::Spread::kEven}, 1'000'000));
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
    return timed([pool](size_t size, CUstream) { return umfPoolMalloc(pool, size); },
                 [pool](void* block, CUstream) { check(umfPoolFree(pool, block)); });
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
        [&](size_t thread) { return ordered.on({streams[thread]}); }, 400'000);
    print_scaling_row(
        "for comparison: arithmetic with no allocator", [](size_t) { return Run(arithmetic); },
        4'000'000);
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
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    std::printf("%s\n", name);

    print_speed(argv[1], argv[2]);
    print_traces();
    print_sleep();
    print_scaling();
    return 0;
}
