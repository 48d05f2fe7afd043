#include "utils/os/memory_checker.hpp"

#include "utils/os/system.hpp"

#include <cerrno>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifdef UMF_WITH_VALGRIND
#include <valgrind/memcheck.h>
#endif

// Present only in a program that has AddressSanitizer's runtime.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-redundant-declaration)
extern "C" __attribute__((weak, visibility("default"))) void
__asan_poison_memory_region(const volatile void* address, size_t size);
extern "C" __attribute__((weak, visibility("default"))) void
__asan_unpoison_memory_region(const volatile void* address, size_t size);
// NOLINTEND(bugprone-reserved-identifier,readability-redundant-declaration)

namespace umf::os {
namespace {

// The kernel tries, so that a device's address gives an error and not a signal.
bool host_can_read(Range range, bool if_unknown) {
    const KeepLastError kept;
    char bytes[2];
    iovec into{bytes, sizeof bytes};
    iovec ends[] = {{range.pointer(), 1}, {pointer_to(range.last()), 1}};
    const long count = syscall(SYS_process_vm_readv, getpid(), &into, 1UL, ends, 2UL, 0UL);
    return count < 0 && errno == ENOMEM ? if_unknown : count == sizeof bytes;
}

void set_access(Range range, bool allowed) {
    // In doubt, a missed report is better than a false one.
    if (!under_memory_checker() || range.size == 0 || !host_can_read(range, allowed)) {
        return;
    }
    if (__asan_poison_memory_region != nullptr) {
        (allowed ? __asan_unpoison_memory_region : __asan_poison_memory_region)(range.pointer(),
                                                                                range.size);
    }
#ifdef UMF_WITH_VALGRIND
    // Defined, since a peer or a device may write the bytes without valgrind seeing it.
    if (allowed) {
        VALGRIND_MAKE_MEM_DEFINED(range.pointer(), range.size);
    } else {
        VALGRIND_MAKE_MEM_NOACCESS(range.pointer(), range.size);
    }
#endif
}

} // namespace

bool under_memory_checker() {
#ifdef UMF_WITH_VALGRIND
    // Of valgrind's tools only memcheck answers this; its profilers must see the fast path.
    char probe = 0;
    if (VALGRIND_MAKE_MEM_DEFINED(&probe, sizeof probe) != 0) {
        return true;
    }
#endif
    return __asan_poison_memory_region != nullptr;
}

void forbid_access(Range range) {
    set_access(range, false);
}

void allow_access(Range range) {
    set_access(range, true);
}

} // namespace umf::os
