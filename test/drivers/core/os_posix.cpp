#include "os.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>

namespace test_driver::os {
namespace {

std::byte* or_null(void* mapping) {
    return mapping == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapping);
}

} // namespace

uint32_t process_id() {
    return static_cast<uint32_t>(getpid());
}

Handle create_object(size_t size) {
    const int object = memfd_create("test-driver", MFD_CLOEXEC);
    if (object >= 0 && ftruncate(object, static_cast<off_t>(size)) != 0) {
        ::close(object);
        return kNoHandle;
    }
    return object;
}

Handle duplicate(Handle object) {
    return fcntl(static_cast<int>(object), F_DUPFD_CLOEXEC, 0);
}

Handle duplicate_from(uint32_t process, Handle object) {
    const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(object);
    return open(path.c_str(), O_RDWR | O_CLOEXEC);
}

void close(Handle object) {
    ::close(static_cast<int>(object));
}

std::byte* map(Handle object, size_t* size) {
    const int descriptor = static_cast<int>(object);
    struct stat status {};
    if (fstat(descriptor, &status) != 0) {
        return nullptr;
    }
    *size = static_cast<size_t>(status.st_size);
    return or_null(mmap(nullptr, *size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
}

void unmap(std::byte* view, size_t size) {
    munmap(view, size);
}

std::byte* reserve(size_t size) {
    return or_null(
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

void unreserve(std::byte* range, size_t size) {
    munmap(range, size);
}

} // namespace test_driver::os
