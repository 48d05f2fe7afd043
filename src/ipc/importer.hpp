// The consumer's side of pool-level IPC: mappings, which are cached, and the open blocks in them.
#pragma once

#include "core/pool.hpp"

#include <optional>

namespace umf::ipc {

// Who maps a handle's memory: a pool's provider, or with no pool, the library itself.
struct Opener {
    Pool* pool = nullptr;
    bool read_only = false;
};

// Gives the exported address, and the bytes from there to the end of the block.
Result<Range> open_block(Opener opener, const void* handle, size_t available);
umf_result_t close_block(const void* pointer);

// NULL if no mapping contains the address.
Properties* find_mapping(const void* pointer);

// The blocks that are open through a pool.
struct Imported {
    size_t blocks = 0;
    size_t bytes = 0;
};
Imported imported_by(const Pool& pool);

// Closes the pool's mappings, open or not.
umf_result_t close_mappings_of(Pool& pool);

// Closes idle mappings: those of freed regions, or all.
void drop_dead_mappings();
umf_result_t drop_idle_mappings();

// For every IPC call: exporters may be waiting for idle mappings that pin their memory.
void drop_dead_mappings_if_pinning();

// A limit on all mappings, 0 meaning none; or else the default bound on idle ones.
void set_mapping_limit(std::optional<size_t> limit);

} // namespace umf::ipc
