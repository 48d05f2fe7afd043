#include "harness/harness.hpp"

#include <dlfcn.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace umf::bench {
namespace {

std::string current_name;
Runner current_runner;

// Lets scripts/bench make sure that a figure comes from the library that it meant to load.
void report_loaded_library() {
    Dl_info info;
    if (dladdr(dlsym(RTLD_DEFAULT, "umfPoolCreate"), &info) != 0) {
        benchmark::AddCustomContext("libumf", info.dli_fname);
    }
}

long page_faults() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

} // namespace

void fail(const char* what, int result) {
    std::fprintf(stderr, "%s: %s failed with result %d\n", current_name.c_str(), what, result);
    std::_Exit(EXIT_FAILURE);
}

void* peer_function(const char* library, const char* name) {
    const char* folder = std::getenv("UMF_BENCH_PEERS");
    const bool in_folder = folder != nullptr && *library != '/';
    const std::string path = in_folder ? std::string(folder) + "/" + library : library;
    const bool present = std::ifstream(path).good();
    void* handle = dlopen(present ? path.c_str() : library, RTLD_NOW | RTLD_LOCAL);
    void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
    if (function == nullptr) {
        throw Unavailable(dlerror());
    }
    return function;
}

size_t resident_bytes() {
    // Unlike the counters in /proc/self/status, this one is exact.
    std::ifstream file("/proc/self/smaps_rollup");
    size_t kibibytes = 0;
    for (std::string word; file >> word;) {
        if (word == "Anonymous:" && file >> kibibytes) {
            return kibibytes * kKiB;
        }
    }
    throw Unavailable("/proc/self/smaps_rollup");
}

void warm_up(const std::function<void()>& work) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
    long before = 0;
    do {
        before = page_faults();
        work();
    } while (page_faults() != before && Clock::now() < deadline);
}

benchmark::internal::Benchmark* add_prepared(const std::string& name,
                                             std::function<Runner()> prepare) {
    const auto enter = [name, prepare = std::move(prepare)](benchmark::State& state) {
        try {
            if (current_name != name) {
                current_runner = nullptr;
                current_name = name;
                current_runner = prepare();
            }
            current_runner(state);
        } catch (const std::exception& error) {
            current_name.clear();
            state.SkipWithError(error.what());
        }
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
    return benchmark::RegisterBenchmark(name.c_str(), enter);
}

} // namespace umf::bench

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
        return EXIT_FAILURE;
    }
    umf::bench::report_loaded_library();
    umf::bench::register_benchmarks();
    const size_t count = benchmark::RunSpecifiedBenchmarks();
    umf::bench::current_runner = nullptr;
    benchmark::Shutdown();
    return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
