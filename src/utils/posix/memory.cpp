#include "utils/os/memory.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <atomic>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace umf::os {
namespace {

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

// NULL if the pages are to be mapped without the hint.
void* map_at_hint(const View& view, int flags, int file) {
    if (view.hint == nullptr) {
        return nullptr;
    }
    void* address = mmap(view.hint, view.size, native_protection(view.protection), flags, file,
                         static_cast<off_t>(view.offset));
    if (address != MAP_FAILED && address_of(address) % std::max<size_t>(view.alignment, 1) != 0) {
        report_cleanup(unmap(address, view.size));
        return nullptr;
    }
    return address;
}

Result<void*> checked(void* address, size_t size) {
    return address != MAP_FAILED ? Result(address) : fail_to_map(size);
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

// The system works away from the place of its first mappings: downwards, or in the legacy layout
// upwards. An eighth of the addresses below, some way off, is clear of the program and its heap.
Range spare_addresses() {
    static constinit std::atomic<uintptr_t> landmark{0};
    if (uintptr_t unknown = 0; landmark == unknown) {
        const KeepLastError kept;
        void* page = mmap(nullptr, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) {
            return {};
        }
        report_cleanup(unmap(page, page_size()));
        landmark.compare_exchange_strong(unknown, address_of(page));
    }
    const uintptr_t top = landmark;
    return {top - top / 512 - top / 8, top / 8};
}

Result<bool> overcommit_is_strict() {
    auto mode = read_kernel_number("/proc/sys/vm/overcommit_memory");
    UMF_TRY(mode);
    return *mode == 2;
}

Result<void*> map_private(size_t size, size_t alignment, Protection protection,
                          PreferredNode /*node*/, void* hint) {
    const View view{.size = size, .alignment = alignment, .protection = protection, .hint = hint};
    if (void* address = map_at_hint(view, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {
        return checked(address, size);
    }
    return map_anonymous(size, alignment, native_protection(protection));
}

bool idle_mappings_are_free() {
    static constinit std::atomic<uint64_t> free_at{0};
    const uint64_t now = monotonic_milliseconds();
    if (free_at.load(std::memory_order_relaxed) == now) {
        return true;
    }
    rlimit limit{};
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) {
        return false;
    }
    // After mlockall(MCL_FUTURE) a new page is locked, and so refuses to be dropped.
    auto page = map_anonymous(page_size(), 0, PROT_NONE);
    const Mapping owner = page ? Mapping(*page, page_size()) : Mapping();
    if (!page || madvise(*page, page_size(), MADV_DONTNEED) != 0) {
        return false;
    }
    free_at.store(now, std::memory_order_relaxed);
    return true;
}

Result<void*> map_object(const Handle& object, const View& view) {
    int flags = view.copy_on_write ? MAP_PRIVATE : MAP_SHARED;
    if (view.synchronous) {
        flags = MAP_SHARED_VALIDATE | MAP_SYNC;
    }
    flags |= view.untouched ? MAP_NORESERVE : 0;
    if (void* address = map_at_hint(view, flags, descriptor(object))) {
        return checked(address, view.size);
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

umf_result_t discard_pages(Range pages) {
    return advise(pages.pointer(), pages.size, MADV_REMOVE);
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
    const auto fill = [&](off_t done, size_t left) {
        return read(descriptor(*zeros), static_cast<char*>(address) + done, left);
    };
    return transfer({0, size}, fill)
               ? kOk
               : fail_os(kInvalidArgument, "cannot zero %zu bytes at %p", size, address);
}

} // namespace umf::os
