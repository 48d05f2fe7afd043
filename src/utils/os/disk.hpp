// What is written to files and persistent memory, and where it ends up. After a failure,
// last_error() holds the system's code.
#pragma once

#include "utils/os/file.hpp"

namespace umf::os {

// An empty file in the folder, with no name, that goes with its last user.
Result<Handle> create_scratch_file(const char* folder);

// Whether the file's storage is memory, so that even a private mapping takes it when first touched.
bool is_in_memory(const Handle& file);

// Waits until the bytes of a shared mapping of the file are on its disk.
umf_result_t write_back(const Handle& file, Range mapped);

// The same for the entry that names a file. A folder that can't be read is left to the system.
umf_result_t write_back_name(const FilePath& path);

// The same for readable bytes of a synchronous mapping, which only the processor may still hold.
umf_result_t flush_cache_lines(Range mapped);

} // namespace umf::os
