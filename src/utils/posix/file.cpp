#include "utils/os/file.hpp"

#include "utils/os/memory.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/posix/descriptor.hpp"

#include <climits>
#include <cstdlib>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

namespace umf::os {
namespace {

Result<Handle> require_type(Result<Handle> object, mode_t type, const char* path,
                            const char* type_name) {
    UMF_TRY(object);
    struct stat status {};
    if (fstat(descriptor(*object), &status) != 0) {
        return fail_errno(kUnknown, "examine ", path);
    }
    if ((status.st_mode & S_IFMT) != type) {
        return fail(kInvalidArgument, "%s is not a %s", path, type_name);
    }
    return object;
}

struct flock describe_lock(int type, Range range) {
    struct flock lock {};
    lock.l_type = static_cast<short>(type);
    lock.l_start = static_cast<off_t>(range.base);
    lock.l_len = static_cast<off_t>(range.size);
    return lock;
}

} // namespace

Result<Handle> open_or_create_file(const char* path) {
    // O_NONBLOCK: a FIFO or a device at the path must not hang us.
    constexpr int kFlags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    return require_type(adopt(open(path, kFlags, 0600), kInvalidArgument, "open ", path), S_IFREG,
                        path, "regular file");
}

Result<Handle> open_dax_device(const char* path) {
    if (!starts_with(path, "/dev/dax")) {
        return fail(kInvalidArgument, "the path of a DAX device begins /dev/dax, unlike %s", path);
    }
    return require_type(open_existing_file(path, true), S_IFCHR, path, "character device");
}

Result<uint64_t> dax_device_size(const Handle& device) {
    struct stat status {};
    if (fstat(descriptor(device), &status) != 0) {
        return fail_errno(kUnknown, "examine a DAX device");
    }
    Text<63> path;
    path.append("/sys/dev/char/%u:%u/size", major(status.st_rdev), minor(status.st_rdev));
    return read_kernel_number(path.c_str());
}

umf_result_t make_absolute(const char* path, FilePath& absolute) {
    char resolved[PATH_MAX];
    if (realpath(path, resolved) != nullptr) {
        path = resolved;
    } else if (path[0] != '/') {
        return fail_errno(kInvalidArgument, "find the full path of ", path);
    }
    return absolute.assign(path) ? kOk : fail(kInvalidArgument, "the file's path is too long");
}

Result<bool> maps_synchronously(const Handle& file) {
    void* page = mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED_VALIDATE | MAP_SYNC,
                      descriptor(file), 0);
    if (page == MAP_FAILED && is_shortage()) {
        return fail_errno(kUnknown, "learn whether the file is on persistent memory");
    }
    const Mapping trial(page, page != MAP_FAILED ? page_size() : 0);
    return page != MAP_FAILED;
}

Result<size_t> file_page_size(const Handle& file) {
    struct statfs status {};
    if (fstatfs(descriptor(file), &status) != 0 && is_shortage()) {
        return fail_errno(kUnknown, "examine the file system");
    }
    return status.f_type == HUGETLBFS_MAGIC ? static_cast<size_t>(status.f_bsize) : page_size();
}

umf_result_t check_room(const Handle& file, uint64_t size) {
    struct statvfs status {};
    // A file system with no limit reports no blocks.
    if (fstatvfs(descriptor(file), &status) != 0 || status.f_blocks == 0 || status.f_frsize == 0 ||
        size / status.f_frsize <= status.f_bfree) {
        return kOk;
    }
    errno = ENOSPC;
    return fail_errno(kUnknown, "grow the file");
}

Result<bool> try_lock(const Handle& opening, Range range, LockKind kind) {
    struct flock lock = describe_lock(kind == LockKind::Shared ? F_RDLCK : F_WRLCK, range);
    if (fcntl(descriptor(opening), F_OFD_SETLK, &lock) == 0) {
        return true;
    }
    if (errno == EAGAIN || errno == EACCES) {
        return false;
    }
    return fail_errno(kUnknown, "lock a shared object");
}

umf_result_t unlock(const Handle& opening, Range range) {
    struct flock lock = describe_lock(F_UNLCK, range);
    return fcntl(descriptor(opening), F_OFD_SETLK, &lock) == 0
               ? kOk
               : fail_errno(kUnknown, "unlock a shared object");
}

Result<std::optional<uint64_t>> end_of_foreign_lock(const Handle& opening, Range range) {
    struct flock lock = describe_lock(F_WRLCK, range);
    if (fcntl(descriptor(opening), F_OFD_GETLK, &lock) != 0) {
        return fail_errno(kUnknown, "read the locks of a shared object");
    }
    if (lock.l_type == F_UNLCK) {
        return std::optional<uint64_t>();
    }
    // A length of 0 means that the lock has no end.
    return std::optional<uint64_t>(lock.l_len == 0 ? INT64_MAX : lock.l_start + lock.l_len);
}

umf_result_t LockHolder::open(const Handle& object, size_t page) {
    const NoFork no_fork;
    close();
    auto opening = reopen(object);
    UMF_TRY(opening);
    auto anchor =
        Mapping::of(*opening, {.size = page, .alignment = page, .protection = UMF_PROTECTION_NONE});
    UMF_TRY(anchor);
    if (madvise(anchor->address(), page, MADV_DONTFORK) == 0) {
        anchor_ = std::move(*anchor);
    } else if (is_shortage()) {
        return fail_errno(kUnknown, "keep a lock from forked children");
    }
    handle_.reset(std::move(*opening));
    opened_ = {};
    return kOk;
}

} // namespace umf::os
