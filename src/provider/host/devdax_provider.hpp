#pragma once

#include "provider/host/range_provider.hpp"

namespace umf {

struct DevDaxParams : Params<DevDaxParams> {
    static constexpr const char* kDefaultName = "DEVDAX";

    PathProvider::GivenPath path;
    size_t size = 0;
    os::Protection protection = os::kReadWrite;
};

extern const umf_memory_provider_ops_t kDevDaxProviderOps;

} // namespace umf
