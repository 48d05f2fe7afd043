// What every benchmark program shares. A program defines register_benchmarks(); main() is here.
#pragma once

#include <benchmark/benchmark.h>
#include <umf/base.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace umf::bench {

constexpr size_t kKiB = size_t{1} << 10;
constexpr size_t kMiB = size_t{1} << 20;

void register_benchmarks();

/// Thrown when a peer or a device is absent. scripts/bench shows it, and counts no failure.
struct Unavailable : std::runtime_error {
    explicit Unavailable(const std::string& what) : std::runtime_error("unavailable: " + what) {}
};

/// Ends the program at once, from any thread: a figure from failing calls would mean nothing.
[[noreturn]] void fail(const char* what, int result);

inline void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) [[unlikely]] {
        fail("a call", result);
    }
}

inline void* check(void* block) {
    if (block == nullptr) [[unlikely]] {
        fail("an allocation", UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    }
    return block;
}

/// Finds a function in a library of UMF_BENCH_PEERS or the system, or throws Unavailable.
void* peer_function(const char* library, const char* name);

/// The bytes of private memory that this process has touched.
size_t resident_bytes();

/// Repeats `work` until it causes no page fault, or for a second. An allocator that asks for huge
/// pages is hundreds of times slower until it has touched them all.
void warm_up(const std::function<void()>& work);

using Runner = std::function<void(benchmark::State&)>;

/// Google Benchmark enters a benchmark several times, with ever more iterations. `prepare` runs
/// before the first, and what it returns lives until another benchmark starts.
benchmark::internal::Benchmark* add_prepared(const std::string& name,
                                             std::function<Runner()> prepare);

/// Registers a class whose constructor prepares, untimed, and whose `run` takes either the number
/// of operations to do or the benchmark's state. The figure is the calling thread's processor
/// time, unless UseRealTime() or UseManualTime() is called on the result.
template <class Workload, class... Arguments>
benchmark::internal::Benchmark* add(const std::string& name, Arguments... arguments) {
    return add_prepared(name, [=]() -> Runner {
        return [workload = std::make_shared<Workload>(arguments...)](benchmark::State& state) {
            if constexpr (requires { workload->run(state); }) {
                workload->run(state);
            } else {
                while (state.KeepRunningBatch(state.max_iterations)) {
                    workload->run(static_cast<size_t>(state.max_iterations));
                }
            }
        };
    });
}

} // namespace umf::bench
