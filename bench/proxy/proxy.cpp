// A real program, whole, with each malloc preloaded. The time is its processor time, start-up and
// system time included.
#include "harness/harness.hpp"

#include <algorithm>
#include <cstdlib>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace umf::bench {
namespace {

double seconds(const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

void run(benchmark::State& state, const std::vector<std::string>& libraries) {
    std::string preload = "LD_PRELOAD=";
    for (const std::string& library : libraries) {
        if (access(library.c_str(), R_OK) != 0) {
            throw Unavailable(library);
        }
        preload += library + ":";
    }
    std::vector<std::string> command = {"env",   "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0",
                                        preload, "/usr/bin/python3",    SCRIPT_PATH};
    std::vector<char*> arguments(command.size() + 1);
    std::transform(command.begin(), command.end(), arguments.begin(),
                   [](std::string& word) { return word.data(); });
    while (state.KeepRunning()) {
        pid_t child = 0;
        int status = -1;
        rusage usage{};
        if (posix_spawnp(&child, "env", nullptr, nullptr, arguments.data(), environ) != 0 ||
            wait4(child, &status, 0, &usage) != child || status != 0) {
            fail("the program", status);
        }
        state.SetIterationTime(seconds(usage.ru_utime) + seconds(usage.ru_stime));
        state.counters["MiB"] = static_cast<double>(usage.ru_maxrss) / kKiB;
    }
}

} // namespace

void register_benchmarks() {
    const char* peers = secure_getenv("UMF_BENCH_PEERS");
    const std::string mimalloc = std::string(peers != nullptr ? peers : ".") + "/libmimalloc.so.3";
    const std::pair<std::string, std::vector<std::string>> heaps[] = {
        {"proxy", {PROXY_PATH}}, {"glibc", {}}, {"mimalloc", {OVERRIDE_PATH, mimalloc}}};
    for (const auto& named : heaps) {
        const Runner runner = [libraries = named.second](benchmark::State& state) {
            run(state, libraries);
        };
        add_prepared(named.first + "/python", [runner] { return runner; })
            ->UseManualTime()
            ->Iterations(1);
    }
}

} // namespace umf::bench
