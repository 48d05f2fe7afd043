#pragma once

#include "core/params.hpp"
#include "heap/arena.hpp"

#include <umf/memory_pool_ops.h>

namespace umf {

struct ScalableParams : Params<ScalableParams>, heap::ArenaSpec {
    static constexpr const char* kDefaultName = "scalable";
};

const umf_memory_pool_ops_t* scalable_pool_ops();

} // namespace umf
