// What the files on private pages and on views share.
#pragma once

#include "utils/os/memory.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {

DWORD page_protection(Protection protection);
// None for a node that the machine lacks, which topology::bind refuses afterwards.
DWORD node_number(PreferredNode node);

struct Reservation {
    void* start = nullptr;
    void* aligned = nullptr;
};

// Address space with room for `size` bytes at a multiple of `alignment`, which may be 0.
Result<Reservation> reserve_aligned(size_t size, size_t alignment, PreferredNode node = {});
void release_reservation(void* start);

// Zeroes writable memory. Pages that read as zeros are left clean.
void clear(Range pages);

// Whole pages of one view that map_object made. The view goes with the last of its pages.
umf_result_t unmap_view_pages(Range pages);

} // namespace umf::os
