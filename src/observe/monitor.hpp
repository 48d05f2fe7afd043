// The thread that publishes this process's pools for `umf top`.
#pragma once

namespace umf::monitor {

void set_wanted(bool wanted);

// For after a pool's creation, with no lock held. The thread ends with the last pool. A forked
// child starts a monitor of its own.
void start_if_wanted();

} // namespace umf::monitor
