#include "utils/os/memory.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace umf::os {
namespace {

umf_result_t fail_to_map(size_t size) {
    return fail_os(kOutOfMemory, "cannot map %zu bytes", size);
}

// Maps more than asked for, and cuts off both ends.
Result<void*> map_anonymous(size_t size, size_t alignment, int protection) {
    const size_t page = page_size();
    const size_t slack = alignment > page ? alignment - page : 0;
    if (size == 0 || rounding_overflows(size, page) || round_up(size, page) > SIZE_MAX - slack) {
        errno = size == 0 ? EINVAL : ENOMEM;
        return fail_to_map(size);
    }
    const size_t length = round_up(size, page);
    void* start = mmap(nullptr, length + slack, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return fail_to_map(size);
    }
    if (slack == 0) {
        return start;
    }
    const uintptr_t aligned = round_up(address_of(start), alignment);
    const size_t head = aligned - address_of(start);
    const Mapping surplus_before(start, head);
    const Mapping surplus_after(pointer_to(aligned + length), slack - head);
    return pointer_to(aligned);
}

umf_result_t advise(void* address, size_t size, int advice) {
    if (madvise(address, size, advice) != 0) {
        return fail_os(kInvalidArgument, "cannot purge %zu bytes at %p", size, address);
    }
    return kOk;
}

} // namespace

int native_protection(Protection protection) {
    return ((protection & UMF_PROTECTION_READ) != 0 ? PROT_READ : 0) |
           ((protection & UMF_PROTECTION_WRITE) != 0 ? PROT_WRITE : 0) |
           ((protection & UMF_PROTECTION_EXEC) != 0 ? PROT_EXEC : 0);
}

size_t page_size() {
    return static_cast<size_t>(getpagesize());
}

size_t view_granularity() {
    return page_size();
}

Result<void*> map_private(size_t size, size_t alignment, Protection protection,
                          PreferredNode /*node*/) {
    return map_anonymous(size, alignment, native_protection(protection));
}

Result<void*> map_object(const Handle& object, const View& view) {
    int flags = view.copy_on_write ? MAP_PRIVATE : MAP_SHARED;
    if (view.synchronous) {
        flags = MAP_SHARED_VALIDATE | MAP_SYNC;
    }
    Mapping place;
    if (view.alignment > page_size()) {
        auto reserved = map_anonymous(view.size, view.alignment, PROT_NONE);
        UMF_TRY(reserved);
        place = Mapping(*reserved, view.size);
        flags |= MAP_FIXED;
    }
    void* address = mmap(place.address(), view.size, native_protection(view.protection), flags,
                         descriptor(object), static_cast<off_t>(view.offset));
    if (address == MAP_FAILED) {
        return fail_to_map(view.size);
    }
    place.release();
    return address;
}

umf_result_t unmap(void* address, size_t size) {
    if (munmap(address, size) != 0) {
        return fail_os(kInvalidArgument, "cannot unmap %zu bytes at %p", size, address);
    }
    return kOk;
}

umf_result_t purge_lazily(void* address, size_t size) {
    return advise(address, size, MADV_FREE);
}

umf_result_t purge_now(void* address, size_t size) {
    return advise(address, size, MADV_DONTNEED);
}

umf_result_t zero_pages(void* address, size_t size) {
    // Only private anonymous pages accept MADV_FREE. A bad address fails either way.
    if (madvise(address, size, MADV_FREE) == 0 || errno != EINVAL ||
        address_of(address) % page_size() != 0) {
        return purge_now(address, size);
    }
    return overwrite_with_zeros(address, size);
}

umf_result_t overwrite_with_zeros(void* address, size_t size) {
    if (size == 0) {
        return kOk;
    }
    // The kernel does the writing, so that a read-only page gives an error and not a signal.
    auto zeros = adopt(open("/dev/zero", O_RDONLY | O_CLOEXEC), kUnknown, "open /dev/zero");
    UMF_TRY(zeros);
    for (size_t done = 0; done < size;) {
        const ssize_t written = retry_interrupted([&] {
            return read(descriptor(*zeros), pointer_to(address_of(address) + done), size - done);
        });
        if (written <= 0) {
            return fail_os(kInvalidArgument, "cannot zero %zu bytes at %p", size, address);
        }
        done += static_cast<size_t>(written);
    }
    return kOk;
}

} // namespace umf::os
