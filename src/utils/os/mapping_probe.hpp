// Asks the system about memory that other code has mapped. Nothing here changes it, or can fail.
#pragma once

namespace umf::os {

// Whether a forked child writes to the same pages as its parent.
bool is_shared_mapping(const void* address);

bool host_can_write(const void* address);

} // namespace umf::os
