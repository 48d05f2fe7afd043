#include "utils/os/shared_object.hpp"

#include "utils/fork.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::os {
namespace {

constinit char zeros[64 * kKiB] = {};

// Passing the limit raises SIGXFSZ, which would end the client's process.
umf_result_t check_size_limit(uint64_t size) {
    rlimit limit{};
    if (size > INT64_MAX || (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)) {
        errno = EFBIG;
        return fail_os(kOutOfMemory, "cannot grow an object to %zu bytes (see ulimit -f)", size);
    }
    return kOk;
}

umf_result_t change_storage(const Handle& object, int mode, Range range, const char* action) {
    const auto change = [&] {
        return fallocate(descriptor(object), mode, static_cast<off_t>(range.base),
                         static_cast<off_t>(range.size));
    };
    if (retry_interrupted(change) == 0) {
        return kOk;
    }
    return errno == EOPNOTSUPP || errno == ENOSYS || errno == EPERM
               ? refuse(kNotSupported, "the system has no such way to manage storage")
               : fail_errno(kUnknown, action);
}

} // namespace

Result<Handle> create_anonymous_object(const char* label) {
    return adopt(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), kUnknown,
                 "create shared memory");
}

Result<Handle> create_secret_object(uint64_t size) {
    auto object = adopt(syscall(SYS_memfd_secret, O_CLOEXEC), kUnknown,
                        "create secret memory, which UMF_MEM_FD_FUNC asks for");
    UMF_TRY(object);
    UMF_TRY(resize_object(*object, size));
    return object;
}

Result<Handle> create_fixed_object(const char* label, uint64_t size) {
    auto object = create_anonymous_object(label);
    UMF_TRY(object);
    UMF_TRY(resize_object(*object, size));
    if (fcntl(descriptor(*object), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return fail_errno(kUnknown, "seal shared memory");
    }
    return object;
}

Result<uint64_t> object_size(const Handle& object) {
    struct stat status {};
    if (fstat(descriptor(object), &status) != 0) {
        return fail_errno(kUnknown, "read the size of an object");
    }
    return static_cast<uint64_t>(status.st_size);
}

umf_result_t resize_object(const Handle& object, uint64_t size) {
    UMF_TRY(check_size_limit(size));
    const auto resize = [&] { return ftruncate(descriptor(object), static_cast<off_t>(size)); };
    return retry_interrupted(resize) == 0 ? kOk : fail_errno(kUnknown, "resize an object");
}

umf_result_t reserve_storage(const Handle& object, Range range) {
    UMF_TRY(check_size_limit(range.end()));
    return change_storage(object, 0, range, "reserve storage");
}

umf_result_t discard_storage(const Handle& object, Range range) {
    return change_storage(object, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range,
                          "give storage back");
}

umf_result_t write_zeros(const Handle& object, Range range) {
    UMF_TRY(check_size_limit(range.end()));
    const auto write = [&](off_t offset, size_t left) {
        return pwrite(descriptor(object), zeros, std::min(sizeof zeros, left), offset);
    };
    return transfer(range, write) ? kOk : fail_errno(kUnknown, "write zeros");
}

// Reading a hole takes no storage, so only the parts that hold something are written.
umf_result_t erase_contents(const Handle& object, Range range) {
    const umf_result_t result =
        change_storage(object, FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE, range, "erase storage");
    if (result == kOk) {
        return kOk;
    }
    auto buffer = map_private(sizeof zeros, 0, kReadWrite);
    const Mapping scratch(buffer.value_or(nullptr), buffer ? sizeof zeros : 0);
    for (Range part{range.base, 0}; part.end() != range.end();) {
        part = {part.end(), std::min(sizeof zeros, range.end() - part.end())};
        if (!buffer ||
            pread(descriptor(object), *buffer, part.size, static_cast<off_t>(part.base)) !=
                static_cast<ssize_t>(part.size) ||
            std::memcmp(*buffer, zeros, part.size) != 0) {
            UMF_TRY(write_zeros(object, part));
        }
    }
    return kOk;
}

Result<Handle> open_existing_file(const char* path, bool writable) {
    // O_NONBLOCK: a FIFO that has taken the path must not hang us.
    const int flags = (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    return adopt(open(path, flags), kInvalidArgument, "open ", path);
}

} // namespace umf::os
