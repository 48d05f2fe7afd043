// The scalable pool, with default parameters over the OS provider, beside mimalloc.
#include "harness/trace.hpp"
#include "harness/workloads.hpp"

#include <umf/pools/pool_scalable.h>

namespace umf::bench {
namespace {

using Scalable = DefaultPool<umfScalablePoolOps>;

} // namespace

void register_benchmarks() {
    add_heap_workloads<Scalable>("scalable");
    add_heap_workloads<Mimalloc>("mimalloc");
    add_trace_replays<Scalable>("scalable");
}

} // namespace umf::bench
