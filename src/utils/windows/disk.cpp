#include "utils/os/disk.hpp"

#include "utils/windows/win32.hpp"

namespace umf::os {

Result<Handle> create_scratch_file(const char* /*folder*/) {
    return fail(kNotSupported, "Windows has no scratch files; its shared memory is paged out to "
                               "the paging file, or use a shared file provider");
}

// A file there takes its storage when it is lengthened.
bool is_in_memory(const Handle& /*file*/) {
    return false;
}

umf_result_t write_back(const Handle& file, Range mapped) {
    return FlushViewOfFile(mapped.pointer(), mapped.size) && FlushFileBuffers(win32(file))
               ? kOk
               : fail_win32(kUnknown, "write to the disk");
}

// Flushing the file has done that.
umf_result_t write_back_name(const FilePath& /*path*/) {
    return kOk;
}

umf_result_t flush_cache_lines(Range /*mapped*/) {
    return fail(kNotSupported, "Windows has no synchronous mappings");
}

} // namespace umf::os
