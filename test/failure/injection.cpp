#include "injection.hpp"

#include "utils/os/memory.hpp"

#include <cerrno>
#include <cstring>
#include <sys/mman.h>

namespace umf::test::injection {
namespace {

thread_local bool in_scope = false;
// The chunks that bookkeeping memory is cut from are kept for good, and are no leak.
thread_local bool in_bookkeeping = false;
// So are the nodes of the address indexes, whose number depends on where the system maps things.
constexpr size_t kIndexNodeSize = 513 * sizeof(void*);
constexpr size_t kPageMapLeafSize = 1 * kMiB;
size_t calls_left = 0;
const char* failed = nullptr;
Balance taken;

void count_mapped(size_t size, int sign) {
    if (in_scope && !in_bookkeeping) {
        taken.mapped_bytes += sign * static_cast<int64_t>(round_up(size, os::page_size()));
    }
}

} // namespace

void fail_call(size_t nth) {
    calls_left = nth;
    failed = nullptr;
    taken = {};
}

const char* failed_call() {
    return failed;
}

bool fails_now(const char* call) {
    if (!in_scope || calls_left == 0 || --calls_left != 0) {
        return false;
    }
    failed = call;
    errno = ENOMEM;
    return true;
}

const char* cause() {
    // hwloc promises no errno for these, which can fail in only one way.
    const bool of_bitmap = failed != nullptr && std::strstr(failed, "hwloc_bitmap") != nullptr;
    return of_bitmap ? "hwloc has no memory" : std::strerror(ENOMEM);
}

Scope::Scope() {
    in_scope = true;
}

Scope::~Scope() {
    in_scope = false;
}

Balance balance() {
    return taken;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
extern "C" {

// All of these take integers and pointers alone, so one signature passes on any of their arguments.
#define UMF_WRAP(name, failure)                                                                    \
    long __real_##name(long, long, long, long, long, long, long);                                  \
    long __wrap_##name(long a, long b, long c, long d, long e, long f, long g) {                   \
        return fails_now(#name) ? failure : __real_##name(a, b, c, d, e, f, g);                    \
    }
#include "wrapped_calls.inc"

void* __real_mmap(void*, size_t, int, int, int, off_t);
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
    void* mapped = fails_now("mmap") ? MAP_FAILED
                                     : __real_mmap(address, size, protection, flags, file, offset);
    if (mapped != MAP_FAILED && (flags & MAP_FIXED) == 0) {
        count_mapped(size, 1);
    }
    return mapped;
}

int __real_munmap(void*, size_t);
int __wrap_munmap(void* address, size_t size) {
    const int result = fails_now("munmap") ? -1 : __real_munmap(address, size);
    count_mapped(result == 0 ? size : 0, -1);
    return result;
}

// Linux releases the descriptor even when it reports an error.
int __real_close(int);
int __wrap_close(int file) {
    const int result = __real_close(file);
    return fails_now("close") ? -1 : result;
}

// umf::metadata::allocate and release.
void* __real__ZN3umf8metadata8allocateEm(size_t);
void* __wrap__ZN3umf8metadata8allocateEm(size_t size) {
    in_bookkeeping = true;
    void* memory = __real__ZN3umf8metadata8allocateEm(fails_now("bookkeeping") ? SIZE_MAX : size);
    in_bookkeeping = false;
    if (in_scope && memory != nullptr && size != kIndexNodeSize && size != kPageMapLeafSize) {
        taken.bookkeeping_bytes += static_cast<int64_t>(size);
    }
    return memory;
}

void __real__ZN3umf8metadata7releaseEPvm(void*, size_t);
void __wrap__ZN3umf8metadata7releaseEPvm(void* memory, size_t size) {
    in_bookkeeping = true;
    __real__ZN3umf8metadata7releaseEPvm(memory, size);
    in_bookkeeping = false;
    if (in_scope && memory != nullptr) {
        taken.bookkeeping_bytes -= static_cast<int64_t>(size);
    }
}
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

} // namespace umf::test::injection
