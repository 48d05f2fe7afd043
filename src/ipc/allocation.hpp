// Allocating blocks that are going to be shared.
#pragma once

#include "core/pool.hpp"
#include "ipc/deadline.hpp"

namespace umf::ipc {

// Peers end their holds with no signal, so this looks again after pauses of up to a millisecond.
// `make_room` runs before each look, and may give a block from elsewhere.
Result<void*> allocate_patiently(Pool& pool, size_t size, size_t alignment, Deadline& deadline,
                                 FunctionRef<void*()> make_room);

umf_result_t prepare_to_fill(Range range);

} // namespace umf::ipc
