// Takes the place of hwloc.cpp in a build that lacks hwloc's headers.
#include "topology/machine.hpp"

namespace umf::topology {

Result<std::span<const Node>> nodes() {
    return fail(kMissingDependency, "NUMA support needs a build of this library with hwloc");
}

umf_result_t bind(Range /*pages*/, Policy /*policy*/, std::span<const unsigned> /*ids*/) {
    return nodes().code();
}

} // namespace umf::topology
