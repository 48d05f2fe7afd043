#pragma once

#include "core/params_calls.hpp"

namespace umf::api {

// For destroying a handle: refuses at a count of zero.
umf_result_t check_initialized();

} // namespace umf::api
