// The jemalloc pool over the OS provider, beside the malloc and free of the same jemalloc.
#include "harness/workloads.hpp"

#include <umf/pools/pool_jemalloc.h>

namespace umf::bench {
namespace {

struct OwnMalloc : PeerHeap {
    OwnMalloc() : PeerHeap(JEMALLOC_PATH, "localmalloc", "localfree") {}
};

} // namespace

void register_benchmarks() {
    add_heap_workloads<DefaultPool<umfJemallocPoolOps>>("jemalloc");
    add_heap_workloads<OwnMalloc>("own");
}

} // namespace umf::bench
