// Ranges that their pool has given up while a peer still has them open. They outlive the pool, and
// go back to their provider from the slow path of any pool. All share one queue, so that what a
// slow path spends on them does not grow with the number of providers.
#pragma once

#include "core/deferred.hpp"
#include "core/provider.hpp"

namespace umf::held_ranges {

// If this fails the memory is abandoned, which is safe for its holders.
umf_result_t add(Provider& provider, Range range, Owned<Fence> holders);

// These do nothing under a lock of ours or inside a client's callback, whose provider may be the
// very one that a range goes back to.
void glance();
bool poll_all();
bool any();

// Leaves the provider's ranges to their holders, with their contents.
void finish(Provider& provider);

} // namespace umf::held_ranges
