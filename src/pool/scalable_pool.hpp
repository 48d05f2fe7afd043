#pragma once

#include "core/params.hpp"
#include "heap/arena.hpp"

#include <umf/memory_pool_ops.h>

namespace umf {

struct ScalableParams : Params<ScalableParams>, heap::ArenaSpec {
    static constexpr const char* kDefaultName = "scalable";
};

extern const umf_memory_pool_ops_t kScalablePoolOps;

} // namespace umf
