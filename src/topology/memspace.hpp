// Ordered lists of NUMA nodes, and the ones that the machine defines.
#pragma once

#include "topology/machine.hpp"
#include "utils/function_ref.hpp"
#include "utils/vector.hpp"

struct umf_memtarget_t : umf::metadata::Object {
    unsigned id = 0;
};

// Each target is an object of its own, so its handle stays valid while others come and go.
struct umf_memspace_t : umf::metadata::Object {
    umf::Owned<umf_memtarget_t>* find(unsigned id) const;
    umf_result_t append(unsigned id);

    // Judges every target before it removes any; a failure changes nothing.
    umf_result_t keep_if(umf::FunctionRef<umf::Result<bool>(const umf_memtarget_t&)> wanted);

    umf::Vector<umf::Owned<umf_memtarget_t>> targets;
};

namespace umf::topology {

// INVALID_ARGUMENT for a node that the machine lacks.
Result<const Node*> find_node(unsigned id);

enum class Predefined { HostAll, HighestCapacity, HighestBandwidth, LowestLatency };

// Lives as long as the process. NULL, with the reason as the last error, if it can't be had.
const umf_memspace_t* predefined(Predefined which);

// Never reads the machine.
bool is_predefined(const umf_memspace_t* memspace, Predefined which);
bool is_predefined(const umf_memspace_t* memspace);

} // namespace umf::topology
