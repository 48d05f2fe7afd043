#pragma once

#include "provider/host/range_provider.hpp"

namespace umf {

struct FileParams : Params<FileParams> {
    static constexpr const char* kDefaultName = "FILE";

    PathProvider::GivenPath path;
    os::Protection protection = os::kReadWrite;
    unsigned visibility = UMF_MEM_MAP_PRIVATE;
};

extern const umf_memory_provider_ops_t kFileProviderOps;

} // namespace umf
