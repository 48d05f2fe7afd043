// Keeps clients' own bugs visible to AddressSanitizer and valgrind, to which a pool's memory
// would otherwise be one big valid block. Memory that the host can't read is left alone.
#pragma once

#include "utils/range.hpp"

namespace umf::os {

// Whether the program runs under either. The library itself need not be instrumented.
bool under_memory_checker();

// From now on, any access to the range is an error, or is none. Without a checker they do nothing.
void forbid_access(Range range);
void allow_access(Range range);

} // namespace umf::os
