#include "support/system.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace umf::test {

size_t page_size() {
    return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

uint32_t process_id() {
    return static_cast<uint32_t>(getpid());
}

std::string program_path() {
    return std::filesystem::read_symlink("/proc/self/exe");
}

std::shared_ptr<void> map_pages(size_t size, Access access) {
    const int protection =
        (access != Access::kNone ? PROT_READ : 0) | (access == Access::kReadWrite ? PROT_WRITE : 0);
    void* pages =
        mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
        ADD_FAILURE() << "cannot map " << size << " bytes";
        return nullptr;
    }
    return {pages, [size](void* start) { munmap(start, size); }};
}

Access access_at(const void* ptr) {
    const auto address = reinterpret_cast<uintptr_t>(ptr);
    std::ifstream maps("/proc/self/maps");
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::string rights;
    std::string rest;
    while (maps >> std::hex >> start >> dash >> end >> rights && std::getline(maps, rest)) {
        if (start <= address && address < end && rights[0] == 'r') {
            return rights[1] == 'w' ? Access::kReadWrite : Access::kRead;
        }
    }
    return Access::kNone;
}

void set_environment(const char* name, const char* value) {
    EXPECT_EQ(value != nullptr ? setenv(name, value, 1) : unsetenv(name), 0);
}

void* find_symbol(const char* library, const char* name) {
    const std::unique_ptr<void, int (*)(void*)> loaded(dlopen(library, RTLD_LAZY | RTLD_NOLOAD),
                                                       dlclose);
    return loaded ? dlsym(loaded.get(), name) : nullptr;
}

Resources resources_in_use() {
    Resources used;
    used.descriptors = static_cast<size_t>(
        std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        ++used.mappings;
    }
    // Unlike statm, this walks the page tables and so is exact. Pages of program files don't count.
    std::ifstream totals("/proc/self/smaps_rollup");
    for (std::string word; totals >> word;) {
        size_t kib = 0;
        if ((word == "Anonymous:" || word == "Pss_Shmem:") && totals >> kib) {
            used.resident_bytes += kib * 1024;
        }
    }
    EXPECT_GT(used.resident_bytes, 0U) << "cannot read /proc/self/smaps_rollup";
    return used;
}

} // namespace umf::test
