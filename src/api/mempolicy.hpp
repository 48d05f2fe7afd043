#pragma once

#include "utils/vector.hpp"

#include <umf/experimental/mempolicy.h>

struct umf_mempolicy_t : umf::metadata::Object {
    unsigned kind = UMF_MEMPOLICY_BIND;
    size_t part_size = 0;
    umf::Vector<umf_mempolicy_split_partition_t> partitions;
};
