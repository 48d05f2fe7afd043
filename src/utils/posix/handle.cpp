#include "utils/os/handle.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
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
    } else if (errno == EBADF) {
        return fail_os(otherwise, "cannot %s%s (was a descriptor of this library closed?)", action,
                       subject);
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

// An opening remembers which signal announces its input, though ours never send any. This one is
// the C library's own, so no program chooses it.
constexpr int kMarkSignal = 32;

WatchedHandle::Mark WatchedHandle::mark(Handle& handle) {
    const KeepLastError kept;
    // A program that has closed a standard stream may still print to it, or put /dev/null there.
    if (descriptor(handle) <= STDERR_FILENO) {
        if (Handle moved(fcntl(descriptor(handle), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); moved) {
            handle = std::move(moved);
        }
    }
    struct stat status {};
    const bool known = fstat(descriptor(handle), &status) == 0;
    return {known ? ObjectId{status.st_dev, status.st_ino} : ObjectId{},
            fcntl(descriptor(handle), F_SETSIG, kMarkSignal) == 0};
}

// Where a filter refuses one of the two questions, the other decides.
bool WatchedHandle::still_marked() const {
    const KeepLastError kept;
    if (mark_.on_opening) {
        const int signal = fcntl(descriptor(handle_), F_GETSIG);
        if (signal < 0 ? errno == EBADF : signal != kMarkSignal) {
            return false;
        }
    }
    struct stat status {};
    if (fstat(descriptor(handle_), &status) != 0) {
        return errno != EBADF;
    }
    return mark_.object == ObjectId{} || mark_.object == ObjectId{status.st_dev, status.st_ino};
}

uint64_t process_token() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

uint64_t handle_limit() {
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : FD_SETSIZE;
}

bool last_error_is_shortage() {
    return is_shortage();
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
