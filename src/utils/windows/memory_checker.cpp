// No memory checker is supported on Windows.
#include "utils/os/memory_checker.hpp"

namespace umf::os {

bool under_memory_checker() {
    return false;
}

void forbid_access(Range /*range*/) {}

void allow_access(Range /*range*/) {}

} // namespace umf::os
