// What the scalable pool takes from a provider like a GPU's virtual memory, on the traces.
#include "harness/pools.hpp"
#include "harness/trace.hpp"
#include "support/device_like_provider.hpp"

#include <umf/pools/pool_scalable.h>

namespace umf::bench {
namespace {

class Footprint {
public:
    /// The provider refuses to exceed `cap` times the peak of the requested bytes; 0 is no cap.
    Footprint(const char* name, double cap) : trace_(name), cap_(cap) {}

    void run(benchmark::State& state) {
        const auto peak = static_cast<double>(trace_.peak_bytes());
        test::DeviceLikeProvider device(cap_ > 0 ? static_cast<size_t>(cap_ * peak) : SIZE_MAX);
        const test::Provider provider = device.create();
        const Pool pool(umfScalablePoolOps(), provider.get());
        while (state.KeepRunning()) {
            trace_.replay(pool);
        }
        state.counters["times"] = static_cast<double>(device.usage().peak_bytes) / peak;
        state.counters["percent"] = 100.0 * static_cast<double>(device.usage().allocations) /
                                    static_cast<double>(trace_.requests());
    }

private:
    Trace trace_;
    double cap_;
};

} // namespace

void register_benchmarks() {
    for (const char* name : kTraceNames) {
        add<Footprint>(std::string("footprint/") + name, name, 0.0)->Iterations(1);
        add<Footprint>(std::string("capped/") + name, name, 1.04)->Iterations(1);
    }
}

} // namespace umf::bench
