// Facts that the API gives only by way of its lists of drivers and devices.
#pragma once

#include "provider/level_zero/loader.hpp"

namespace umf::level_zero {

// 0 unless the device's driver tells.
size_t cache_line_of(const Loader& ze, ze_device_handle_t device);

// Whether memory is shared by NT handles, as on Windows and under WSL2. The device may be NULL.
bool has_nt_handles(const Loader& ze, ze_device_handle_t device);

// The first device of the process's only driver. With several drivers there is no telling which
// one a context belongs to, and that is an error. NULL if the loader can't list them.
Result<ze_device_handle_t> first_device_of_only_driver(const Loader& ze);

} // namespace umf::level_zero
