#pragma once

#include "core/builtin_provider.hpp"

namespace umf {

struct FixedParams : Params<FixedParams> {
    static constexpr const char* kDefaultName = "FIXED";

    Range buffer;
};

extern const umf_memory_provider_ops_t kFixedProviderOps;

} // namespace umf
