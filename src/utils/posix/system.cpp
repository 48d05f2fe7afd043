#include "utils/os/system.hpp"

#include "utils/posix/descriptor.hpp"

#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

// The C++ runtime would supply this, and we do not link it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" UMF_HIDDEN __attribute__((weak)) void __cxa_pure_virtual() {
    std::abort();
}

namespace umf::os {
namespace {

// The C library's write is a cancellation point, which malloc and free must not be.
void write_all(int file, std::string_view text) {
    transfer({0, text.size()}, [&](off_t done, size_t left) {
        return syscall(SYS_write, file, text.data() + done, left);
    });
}

} // namespace

uint32_t process_id() {
    return static_cast<uint32_t>(getpid());
}

uint32_t thread_id() {
    return static_cast<uint32_t>(gettid());
}

unsigned online_cpu_count() {
    return static_cast<unsigned>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

size_t cache_line_size() {
    const long size = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
    return size > 0 ? static_cast<size_t>(size) : kCacheLine;
}

const char* environment(const char* name) {
    return secure_getenv(name);
}

uint64_t monotonic_milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return static_cast<uint64_t>(now.tv_sec) * 1000 + static_cast<uint64_t>(now.tv_nsec) / 1000000;
}

Text<31> local_time_text() {
    const time_t now = time(nullptr);
    tm local{};
    char text[32] = {};
    const size_t length =
        localtime_r(&now, &local) ? strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &local) : 0;
    return Text<31>({text, length});
}

Result<uint64_t> random_word() {
    uint64_t word = 0;
    if (retry_interrupted([&] { return syscall(SYS_getrandom, &word, sizeof word, 0); }) !=
        sizeof word) {
        return fail_errno(kUnknown, "get random bytes");
    }
    return word;
}

const int kInvalidParameterError = EINVAL;
const int kNoMemoryError = ENOMEM;

int last_error() {
    return errno;
}

void set_last_error(int code) {
    errno = code;
}

// Not strerror, whose translation opens files and allocates: a failing malloc comes here.
Text<127> error_text(int code) {
    const char* description = strerrordesc_np(code);
    Text<127> text(description != nullptr ? description : "");
    if (text.empty()) {
        text.append("Unknown error %d", code);
    }
    return text;
}

Shortage shortage_in(int code) {
    if (code == ENOMEM || code == ENOSPC || code == EDQUOT || code == EFBIG || code == EAGAIN) {
        return Shortage::Room;
    }
    return code == EMFILE || code == ENFILE ? Shortage::Handles : Shortage::None;
}

Result<Handle> open_for_reading(const char* path) {
    return adopt(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), kInvalidArgument, "open ", path);
}

Result<size_t> read_some(const Handle& file, void* buffer, size_t size) {
    const ssize_t count = retry_interrupted([&] { return read(descriptor(file), buffer, size); });
    if (count < 0) {
        return fail_errno(kInvalidArgument, "read the file");
    }
    return static_cast<size_t>(count);
}

Result<Handle> open_for_append(const char* path) {
    return adopt(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), kInvalidArgument,
                 "append to ", path);
}

void write_text(const Handle& file, std::string_view text) {
    write_all(descriptor(file), text);
}

void write_text(Stream stream, std::string_view text) {
    write_all(stream == Stream::Output ? STDOUT_FILENO : STDERR_FILENO, text);
}

} // namespace umf::os
