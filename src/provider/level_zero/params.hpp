// Needs none of the vendor's headers, so a build without them has it too.
#pragma once

#include "core/params.hpp"
#include "utils/vector.hpp"

#include <umf/providers/provider_level_zero.h>

namespace umf::level_zero {

inline constexpr size_t kMostResidentDevices = 64;

// The type and the policy are any numbers until creation has checked them.
struct Parameters : Params<Parameters> {
    static constexpr const char* kDefaultName = "LEVEL_ZERO";

    ze_context_handle_t context = nullptr;
    ze_device_handle_t device = nullptr;
    unsigned type = UMF_MEMORY_TYPE_UNKNOWN;
    unsigned free_policy = UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFAULT;
    uint32_t ordinal = 0;
    Vector<ze_device_handle_t> resident_devices;
};

} // namespace umf::level_zero
