// Regions that their pool has given up while a peer still has them open. They outlive the pool,
// and go back to the provider on the slow path of any pool.
#pragma once

#include "core/deferred.hpp"
#include "core/provider.hpp"

namespace umf::parking {

// If this fails the memory is abandoned, which is safe for its holders.
umf_result_t park(Provider& provider, void* pointer, size_t size, Owned<Fence> holders);

// Does nothing under a lock of ours or inside a client's callback, whose provider may be the very
// one that a parked region goes back to.
bool poll(size_t most);

// Abandons, with their contents, the provider's regions that are still held.
void finish(Provider& provider);

} // namespace umf::parking
