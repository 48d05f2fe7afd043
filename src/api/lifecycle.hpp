#pragma once

#include "utils/result.hpp"

namespace umf::api {

// For every call that creates something: at a count of zero, initialises as loading does.
void ensure_initialized();

// For destroying a handle: refuses at a count of zero.
umf_result_t check_initialized();

} // namespace umf::api
