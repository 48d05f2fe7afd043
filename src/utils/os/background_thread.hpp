#pragma once

#include "utils/result.hpp"

namespace umf::os {

// Runs `work` on a detached thread that takes no signals. The system may call malloc for this.
umf_result_t start_background_thread(const char* name, void (*work)(void*), void* argument);

} // namespace umf::os
