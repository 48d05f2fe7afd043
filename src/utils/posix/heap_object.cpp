#include "utils/os/heap_object.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

namespace umf::os {
namespace {

constinit sigset_t signals_before{};

umf_result_t copied(bool whole) {
    return whole ? kOk : fail_errno(kUnknown, "copy shared memory");
}

} // namespace

Handle move_aside(Handle handle) {
    // A higher one would make the kernel grow the table, which every fork copies.
    constexpr rlim_t kUsualLimit = 1024;
    const KeepLastError kept;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto lowest = static_cast<int>(std::min(limit.rlim_cur, kUsualLimit) / 8 * 7);
    const int moved = fcntl(descriptor(handle), F_DUPFD_CLOEXEC, lowest);
    return moved >= 0 ? Handle(moved) : std::move(handle);
}

umf_result_t copy_between_objects(const Handle& from, const Handle& to, Range offsets) {
    const auto end = static_cast<off_t>(offsets.end());
    for (auto hole = static_cast<off_t>(offsets.base); hole < end;) {
        off_t data = lseek(descriptor(from), hole, SEEK_DATA);
        if (data >= end || (data < 0 && errno == ENXIO)) {
            break;
        }
        // Some sandboxes don't tell where the holes are.
        const bool all_data = data < 0 && errno == EINVAL;
        data = all_data ? hole : data;
        hole = all_data ? end : std::min(end, lseek(descriptor(from), data, SEEK_HOLE));
        if (data < 0 || hole < 0 || lseek(descriptor(to), data, SEEK_SET) < 0) {
            return fail_errno(kUnknown, "find the used parts of shared memory");
        }
        const auto send = [&](off_t offset, size_t size) {
            return sendfile(descriptor(to), descriptor(from), &offset, size);
        };
        UMF_TRY(copied(
            transfer({static_cast<uintptr_t>(data), static_cast<size_t>(hole - data)}, send)));
    }
    return kOk;
}

umf_result_t copy_to_object(Range memory, const Handle& to, uint64_t offset) {
    return copied(transfer({offset, memory.size}, [&](off_t next, size_t left) {
        return pwrite(descriptor(to), pointer_to(memory.end() - left), left, next);
    }));
}

umf_result_t replace_pages(Range place, const Handle& object, uint64_t offset,
                           Protection protection) {
    return mmap(place.pointer(), place.size, native_protection(protection), MAP_SHARED | MAP_FIXED,
                descriptor(object), static_cast<off_t>(offset)) != MAP_FAILED
               ? kOk
               : fail_errno(kUnknown, "map a copy of shared memory");
}

umf_result_t replace_pages(Range place, Mapping pages, Protection protection) {
    if (mprotect(pages.address(), place.size, native_protection(protection)) != 0 ||
        mremap(pages.address(), place.size, place.size, MREMAP_MAYMOVE | MREMAP_FIXED,
               place.pointer()) == MAP_FAILED) {
        return fail_errno(kUnknown, "move a copy of shared memory");
    }
    pages.release();
    return kOk;
}

void block_signals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &signals_before);
}

void unblock_signals() {
    pthread_sigmask(SIG_SETMASK, &signals_before, nullptr);
}

} // namespace umf::os
