// Gives a forked child holds on a pool's live blocks. The parent opens each of them just before the
// fork and closes it just after, and the child inherits the open blocks as any consumer's would.
#pragma once

#include "core/pool.hpp"

namespace umf::ipc {

umf_result_t set_holds_at_fork(Pool& pool, bool wanted);

// In such a child: where the byte at an inherited address is open, or NULL. The second also forgets
// the block, which the caller then closes.
const void* find_inherited(const void* pointer);
const void* take_inherited(const void* pointer);

} // namespace umf::ipc
