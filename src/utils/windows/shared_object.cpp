#include "utils/os/shared_object.hpp"

#include "utils/windows/pages.hpp"
#include "utils/windows/section.hpp"

namespace umf::os {
namespace {

// Twice what the system could commit now, which leaves room for gaps and a growing paging file.
Result<Handle> create_roomy_section(const char* name) {
    MEMORYSTATUSEX memory{};
    memory.dwLength = sizeof memory;
    if (!GlobalMemoryStatusEx(&memory)) {
        return fail_win32(kUnknown, "read the system's commit limit");
    }
    return create_section(name, round_up(2 * memory.ullTotalPageFile, kGiB));
}

umf_result_t zero_through_views(const Handle& object, Range range, bool give_back) {
    constexpr size_t kStep = 16 * kMiB;
    for (uint64_t offset = range.base; offset != range.end();) {
        const uint64_t start = round_down(offset, view_granularity());
        const uint64_t end = std::min(start + kStep, range.end());
        auto view = Mapping::of(object, {.offset = start, .size = end - start});
        UMF_TRY(view);
        const Range pages{address_of(view->address()) + (offset - start), end - offset};
        clear(pages);
        if (give_back) {
            // Whether or not the system then takes a page, it reads as zeros.
            report_cleanup(purge_lazily(pages.pointer(), pages.size));
        }
        offset = end;
    }
    return kOk;
}

} // namespace

Result<Handle> create_anonymous_object(const char* /*label*/) {
    return create_roomy_section(nullptr);
}

Result<Handle> create_secret_object(uint64_t /*size*/) {
    return fail(kNotSupported, "Windows has no secret memory; unset UMF_MEM_FD_FUNC");
}

Result<Handle> create_fixed_object(const char* /*label*/, uint64_t size) {
    return create_section(nullptr, size);
}

Result<uint64_t> object_size(const Handle& object) {
    if (!is_file(object.native())) {
        auto label = read_label(object.native());
        UMF_TRY(label);
        return label->size;
    }
    LARGE_INTEGER size;
    if (!GetFileSizeEx(win32(object), &size)) {
        return fail_win32(kUnknown, "read the size of a file");
    }
    return static_cast<uint64_t>(size.QuadPart);
}

umf_result_t resize_object(const Handle& object, uint64_t size) {
    if (is_file(object.native())) {
        FILE_END_OF_FILE_INFO end{};
        end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
        if (SetFileInformationByHandle(win32(object), FileEndOfFileInfo, &end, sizeof end)) {
            return kOk;
        }
        return GetLastError() == ERROR_USER_MAPPED_FILE
                   ? refuse(kNotSupported, "a file can't be shortened while it is mapped")
                   : fail_win32(kUnknown, "resize a file");
    }
    auto room = object_size(object);
    UMF_TRY(room);
    if (size > *room) {
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
        return fail_os(kOutOfMemory, "a provider can share at most %zu GiB here", *room / kGiB);
    }
    return kOk;
}

// A file that is not sparse has storage up to its end, and a section wherever it is mapped.
umf_result_t reserve_storage(const Handle& object, Range range) {
    auto size = object_size(object);
    UMF_TRY(size);
    return range.end() > *size ? resize_object(object, range.end()) : kOk;
}

// A section's pages can't be decommitted: the memory goes back, the commit charge stays.
umf_result_t discard_storage(const Handle& object, Range range) {
    return is_file(object.native()) ? refuse(kNotSupported, "the file is not sparse")
                                    : zero_through_views(object, range, true);
}

umf_result_t write_zeros(const Handle& object, Range range) {
    return zero_through_views(object, range, false);
}

umf_result_t erase_contents(const Handle& object, Range range) {
    return write_zeros(object, range);
}

Result<Handle> open_existing_file(const char* path, bool writable) {
    return open_path(path, GENERIC_READ | (writable ? GENERIC_WRITE : 0), OPEN_EXISTING);
}

// A section is named at birth and the name goes with its last handle, so none is ever stale.
uint64_t NameClaim::reserved_prefix() {
    return 0;
}

Result<Handle> NameClaim::create_object(const char* name) {
    return create_roomy_section(name);
}

umf_result_t NameClaim::publish(const char* name) {
    name_.assign(name);
    return kOk;
}

umf_result_t NameClaim::withdraw() {
    name_ = {};
    return kOk;
}

Result<Handle> open_named_object(const char* name, bool /*writable*/) {
    return open_section(name);
}

} // namespace umf::os
