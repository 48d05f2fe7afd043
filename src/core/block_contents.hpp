// Writing to blocks, which only calloc and realloc do. Memory that the host can't write goes
// through the provider's own fill and copy, or is refused.
#pragma once

#include "core/regions.hpp"

namespace umf {

// `clean` is what the provider has given or purged, and nothing has written to since.
umf_result_t zero_block(Regions& regions, Range block, Range clean);

// For a source that nothing reads afterwards, if `may_purge_source`.
umf_result_t move_contents(Regions& regions, Range from, void* to, bool may_purge_source);

// From a block of one pool to one of another.
umf_result_t copy_between(Regions& source, Range from, Regions& target, void* to);

} // namespace umf
