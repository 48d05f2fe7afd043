// Shared objects are sections of the paging file. A section can't grow, so each is reserved at its
// greatest size, and its pages are committed as they are mapped.
#pragma once

#include "utils/windows/win32.hpp"

namespace umf::os {

// Win32 tells neither the size of a section nor which one a handle stands for, so ours start with
// both. Offsets into the object count from kLabelRoom.
struct SectionLabel {
    uint64_t mark = 0;
    uint64_t size = 0;
    ObjectId id;
};

inline constexpr size_t kLabelRoom = 64 * kKiB;

// `name` may be NULL. Gives INVALID_ARGUMENT if it is in use.
Result<Handle> create_section(const char* name, uint64_t size);
Result<Handle> open_section(const char* name);

// All zeros for a handle of anything but one of our sections.
Result<SectionLabel> read_label(Handle::Native handle);

} // namespace umf::os
