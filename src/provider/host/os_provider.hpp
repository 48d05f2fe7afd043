#pragma once

#include "core/builtin_provider.hpp"
#include "topology/placement.hpp"
#include "utils/os/memory.hpp"
#include "utils/os/shared_object.hpp"

#include <umf/ext/huge_pages.h>

namespace umf {

struct OsParams : Params<OsParams> {
    static constexpr const char* kDefaultName = "OS";
    static constexpr const char* kScratchName = "SCRATCH";

    os::Protection protection = os::kReadWrite;
    unsigned visibility = UMF_MEM_MAP_PRIVATE;
    // One character longer than a name may be, so that creation sees that it was too long.
    Text<os::kLongestObjectName + 1> shm_name;
    os::FilePath scratch_folder;
    bool late_name = false;
    bool copy_on_fork = false;
    unsigned huge_pages = UMFX_HUGE_PAGES_DEFAULT;
    topology::PlacementSpec placement;
};

extern const umf_memory_provider_ops_t kOsProviderOps;

} // namespace umf
