// The producer's side of pool-level IPC.
#pragma once

#include "core/pool.hpp"

namespace umf::ipc {

struct NewHandle {
    void* bytes = nullptr;
    size_t size = 0;
};

// For any address in a live block of the region. A client's pool has one block in each region.
Result<NewHandle> export_block(Pool& pool, const void* pointer);
void delete_handle(void* bytes);

// For the free of a block that was marked as exported: makes its handles stale, and gives a fence
// that ends when no peer holds it, or nothing if none does. A failure changes nothing.
Result<Owned<Fence>> retire_block(const BlockOwner& owner, uintptr_t address);

struct Export {
    Range range;
    // Its owner has freed it, and it waits for its holders.
    bool freed;
    uint32_t slot;

    // Only during the visit that shows this export.
    void for_each_holder(FunctionRef<void(uint32_t process)> visit) const;
};

// The visitor runs under the exporter's locks, and must not call into the library.
void for_each_export(Pool& pool, FunctionRef<void(const Export&)> visit);

} // namespace umf::ipc
