#include "utils/os/handle.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::os {
namespace {

umf_result_t code_for_refused_copy() {
    switch (errno) {
    case EBADF:
    case EINVAL:
    case ESRCH:
    case EPERM:
        return kInvalidArgument;
    case ENODEV:
    case ENOSYS:
    case ENOTSUP:
        return kNotSupported;
    default:
        return kUnknown;
    }
}

Result<Handle> adopt_copy(long result, const char* call) {
    return adopt(result, code_for_refused_copy(), "copy a descriptor with ", call);
}

} // namespace

umf_result_t fail_errno(FailureSite otherwise, const char* action, const char* subject) {
    const char* remedy = "";
    if (errno == EMFILE || errno == ENFILE) {
        remedy = " (close some descriptors, or raise ulimit -n)";
    } else if (errno == ENOSPC || errno == EDQUOT) {
        remedy = " (make room on the file system)";
    } else if (errno != ENOMEM) {
        return fail_os(otherwise, "cannot %s%s", action, subject);
    }
    return fail_os({kOutOfMemory, otherwise.function}, "cannot %s%s%s", action, subject, remedy);
}

Result<Handle> adopt(long result, FailureSite otherwise, const char* action, const char* subject) {
    if (result < 0) {
        return fail_errno(otherwise, action, subject);
    }
    return Handle(result);
}

umf_result_t Handle::close() {
    if (native_ == kNone) {
        return kOk;
    }
    const KeepLastError kept;
    // Linux releases the descriptor even when the call is interrupted.
    if (::close(static_cast<int>(release())) != 0 && errno != EINTR) {
        return fail_errno(kUnknown, "close a descriptor");
    }
    return kOk;
}

Result<ObjectId> identify(Handle::Native handle) {
    struct stat status {};
    if (fstat(static_cast<int>(handle), &status) != 0) {
        return fail_errno(kUnknown, "identify a descriptor");
    }
    return ObjectId{status.st_dev, status.st_ino};
}

namespace {

// All zeros after a failure, which is not recorded.
ObjectId identify_quietly(const Handle& handle) {
    const KeepLastError kept;
    struct stat status {};
    return handle && fstat(descriptor(handle), &status) == 0
               ? ObjectId{status.st_dev, status.st_ino}
               : ObjectId{};
}

} // namespace

WatchedHandle::WatchedHandle(Handle handle)
    : handle_(std::move(handle)), identity_(identify_quietly(handle_)) {}

bool WatchedHandle::replaced() const {
    const ObjectId now = identify_quietly(handle_);
    return now != identity_ && now != ObjectId{} && identity_ != ObjectId{};
}

uint64_t process_token() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

Result<Handle> duplicate(Handle::Native handle) {
    return adopt_copy(fcntl(static_cast<int>(handle), F_DUPFD_CLOEXEC, 0), "fcntl");
}

Result<Handle> copy_handle_from(uint32_t process, uint64_t token, Handle::Native handle) {
    if (token != process_token()) {
        return fail(kInvalidArgument, "the exporter is in another PID namespace");
    }
    if (process == process_id()) {
        return fail(kInvalidArgument, "the exporter's process id now belongs to this program");
    }
    auto pidfd = adopt_copy(syscall(SYS_pidfd_open, process, 0), "pidfd_open");
    UMF_TRY(pidfd);
    return adopt_copy(syscall(SYS_pidfd_getfd, descriptor(*pidfd), static_cast<int>(handle), 0),
                      "pidfd_getfd");
}

Text<63> path_of_descriptor(const Handle& handle) {
    Text<63> path;
    path.append("/proc/thread-self/fd/%d", descriptor(handle));
    return path;
}

Result<Handle> reopen(const Handle& object) {
    const auto path = path_of_descriptor(object);
    return adopt(open(path.c_str(), O_RDWR | O_CLOEXEC), kNotSupported,
                 "take a lock, which needs /proc mounted, through ", path.c_str());
}

Result<bool> try_lock_byte(const Handle& object, uint64_t offset) {
    return try_lock(object, {offset, 1}, LockKind::Exclusive);
}

} // namespace umf::os
