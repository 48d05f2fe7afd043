#pragma once

#include "core/params.hpp"

#include <umf/memory_pool_ops.h>

namespace umf {

struct JemallocParams : Params<JemallocParams> {
    static constexpr const char* kDefaultName = "jemalloc";

    size_t arena_count = 0;
};

// Defined only in a build with UMF_WITH_JEMALLOC.
const umf_memory_pool_ops_t* jemalloc_pool_ops();

} // namespace umf
