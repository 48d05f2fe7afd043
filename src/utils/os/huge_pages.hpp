// Pages larger than the system's usual one. After a failure, last_error() holds the system's code.
#pragma once

#include "utils/os/memory.hpp"

namespace umf::os {

// For laying out memory where a wrong guess costs only speed.
inline constexpr size_t kUsualHugePage = 2 * kMiB;

// These give NOT_SUPPORTED where the system has no such pages.
Result<size_t> transparent_huge_page_size();
Result<size_t> explicit_huge_page_size();

// False where the system is set to ignore the request below for this kind of memory.
bool transparent_huge_pages_enabled(bool shared);

umf_result_t request_transparent_huge_pages(Range pages);

// As that, or its opposite, where it does not matter whether the system listens.
void advise_huge_pages(Range pages, bool wanted);

// For writable, shared pages that are about to be filled. It does what it can, and keeps contents.
void collapse_into_huge_pages(Range pages);

// Fresh zeroed pages from the system's reserve. `size` and `alignment` are multiples of their size.
Result<void*> map_private_huge(size_t size, size_t alignment, Protection protection);

// As create_anonymous_object, from that reserve. It is sized, mapped and discarded in whole pages.
Result<Handle> create_huge_object(const char* label);

// Takes the pages of such a mapping now, so that their lack is an error and not a signal later.
umf_result_t populate(Range pages, Protection protection);

} // namespace umf::os
