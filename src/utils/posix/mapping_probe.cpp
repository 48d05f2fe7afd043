#include "utils/os/mapping_probe.hpp"

#include "utils/os/memory.hpp"
#include "utils/os/system.hpp"

#include <cstdlib>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::os {
namespace {

// A line starts "FIRST-END rwxs". The raw calls are no cancellation points.
std::optional<bool> ask_proc(uintptr_t address) {
    const Handle maps(syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC));
    char text[4096];
    char line[48] = {};
    size_t column = 0;
    long size = 0;
    while (maps && (size = syscall(SYS_read, maps.native(), text, sizeof text)) > 0) {
        for (const char letter : std::string_view(text, static_cast<size_t>(size))) {
            if (letter != '\n') {
                line[std::min(column++, sizeof line - 2)] = letter;
                continue;
            }
            column = 0;
            char* rest = nullptr;
            const uintptr_t first = std::strtoull(line, &rest, 16);
            if (address < std::strtoull(rest + 1, &rest, 16)) {
                return address >= first && rest[4] == 's';
            }
        }
    }
    return std::nullopt;
}

} // namespace

bool is_shared_mapping(const void* address) {
    const KeepLastError kept;
    if (const auto answer = ask_proc(address_of(address))) {
        return *answer;
    }
    // Only shared pages can be mapped a second time. The kernel logs the first refusal.
    void* page = pointer_to(round_down(address_of(address), page_size()));
    void* twin = mremap(page, 0, page_size(), MREMAP_MAYMOVE);
    const Mapping owner(twin, twin != MAP_FAILED ? page_size() : 0);
    return twin != MAP_FAILED;
}

// The kernel adds 0 to the word, atomically, and reports a fault as an error.
bool host_can_write(const void* address) {
    const KeepLastError kept;
    uint32_t unawaited = 0;
    return syscall(SYS_futex, &unawaited, FUTEX_WAKE_OP_PRIVATE, 0, nullptr,
                   round_down(address_of(address), sizeof unawaited),
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

} // namespace umf::os
