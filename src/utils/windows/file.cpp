#include "utils/os/file.hpp"

#include "utils/windows/win32.hpp"

namespace umf::os {
namespace {

OVERLAPPED at_offset(uint64_t offset) {
    OVERLAPPED place{};
    place.Offset = low_half(offset);
    place.OffsetHigh = high_half(offset);
    return place;
}

// The name by which the file can be opened now, from any folder.
Result<Vector<wchar_t>> final_path(const Handle& file) {
    Vector<wchar_t> path;
    UMF_TRY(path.resize(UNICODE_STRING_MAX_CHARS + 1));
    if (GetFinalPathNameByHandleW(win32(file), path.data(), UNICODE_STRING_MAX_CHARS, 0) == 0) {
        return fail_win32(kInvalidArgument, "find the full path of a file");
    }
    return path;
}

} // namespace

Result<Handle> open_or_create_file(const char* path) {
    auto file = open_path(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
    if (file && !is_file(file->native())) {
        return fail(kInvalidArgument, "%s is not a regular file", path);
    }
    return file;
}

Result<Handle> open_dax_device(const char* /*path*/) {
    return fail(kNotSupported, "Windows has no DAX devices; use the file provider");
}

Result<uint64_t> dax_device_size(const Handle& /*device*/) {
    return uint64_t{0};
}

Result<Handle> reopen(const Handle& object) {
    return adopt(ReOpenFile(win32(object), GENERIC_READ | GENERIC_WRITE, kShareEverything, 0),
                 kUnknown, "open a file again");
}

umf_result_t make_absolute(const char* path, FilePath& absolute) {
    auto file = open_path(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING);
    UMF_TRY(file);
    auto wide = final_path(*file);
    UMF_TRY(wide);
    char narrow[kLongestPath + 1];
    if (WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide->data(), -1, narrow, sizeof narrow,
                            nullptr, nullptr) == 0) {
        return fail_win32(kInvalidArgument, "express the file's full path in 4,095 bytes of UTF-8");
    }
    absolute.assign(narrow);
    return kOk;
}

Result<bool> maps_synchronously(const Handle& /*file*/) {
    return false;
}

Result<size_t> file_page_size(const Handle& /*file*/) {
    return page_size();
}

// Growing a file takes all its storage or none.
umf_result_t check_room(const Handle& /*file*/, uint64_t /*size*/) {
    return kOk;
}

Result<bool> try_lock(const Handle& opening, Range range, LockKind kind) {
    OVERLAPPED place = at_offset(range.base);
    const DWORD flags =
        LOCKFILE_FAIL_IMMEDIATELY | (kind == LockKind::Exclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0);
    if (LockFileEx(win32(opening), flags, 0, low_half(range.size), high_half(range.size), &place)) {
        return true;
    }
    if (GetLastError() == ERROR_LOCK_VIOLATION) {
        return false;
    }
    return fail_win32(kUnknown, "lock a file");
}

umf_result_t unlock(const Handle& opening, Range range) {
    OVERLAPPED place = at_offset(range.base);
    return UnlockFileEx(win32(opening), 0, low_half(range.size), high_half(range.size), &place)
               ? kOk
               : fail_win32(kUnknown, "unlock a file");
}

// Windows does not tell where another's lock ends, so the answer is the end of the range.
Result<std::optional<uint64_t>> end_of_foreign_lock(const Handle& opening, Range range) {
    auto locked = try_lock(opening, range, LockKind::Exclusive);
    UMF_TRY(locked);
    if (!*locked) {
        return std::optional<uint64_t>(range.end());
    }
    UMF_TRY(unlock(opening, range));
    return std::optional<uint64_t>();
}

// No program closes handles that it doesn't know.
umf_result_t LockHolder::open(const Handle& object, size_t /*page*/) {
    auto opening = reopen(object);
    UMF_TRY(opening);
    handle_.reset(std::move(*opening));
    opened_ = {};
    return kOk;
}

} // namespace umf::os
