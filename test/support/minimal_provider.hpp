// The least that a client's provider can be.
#pragma once

#include "support/owners.hpp"

namespace umf::test {

/// A table with the required members, and no state. Alloc and free fail, page-size queries write
/// nothing, and the cache line is 64 bytes. Tests replace the members that they care about.
umf_memory_provider_ops_t minimal_provider_ops();

/// Serves the C library's heap. Page-size queries fail, and a request without an alignment gets an
/// address that is a multiple of 8 but not of 16.
Provider make_malloc_provider();

/// Serves blocks of another pool, so that the regions of the two pools nest.
Provider make_provider_over_pool(umf_memory_pool_handle_t pool);

} // namespace umf::test
