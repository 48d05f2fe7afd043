#include "utils/os/disk.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace umf::os {

Result<Handle> create_scratch_file(const char* folder) {
    constexpr const char* kAction = "make a scratch file in ";
    const int nameless = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (nameless >= 0 || (errno != EOPNOTSUPP && errno != EISDIR)) {
        return adopt(nameless, kInvalidArgument, kAction, folder);
    }
    // This file system needs a name for a moment.
    auto unique = random_word();
    UMF_TRY(unique);
    Text<kLongestPath + 64> path(folder);
    path.append("/umf-scratch-%zx", *unique);
    auto file = adopt(open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600),
                      kInvalidArgument, kAction, folder);
    if (file && unlink(path.c_str()) != 0) {
        return fail_errno(kUnknown, "remove the name ", path.c_str());
    }
    return file;
}

bool is_in_memory(const Handle& file) {
    struct statfs status {};
    return fstatfs(descriptor(file), &status) != 0 || status.f_type == TMPFS_MAGIC ||
           status.f_type == HUGETLBFS_MAGIC;
}

umf_result_t write_back(const Handle& /*file*/, Range mapped) {
    const uintptr_t first = round_down(mapped.base, page_size());
    const auto sync = [&] { return msync(pointer_to(first), mapped.end() - first, MS_SYNC); };
    return retry_interrupted(sync) == 0 ? kOk : fail_errno(kUnknown, "write to the disk");
}

umf_result_t write_back_name(const FilePath& path) {
    const FilePath name(std::string_view(path.c_str(), path.view().rfind('/') + 1));
    const Handle folder(open(name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const bool done = folder ? fsync(descriptor(folder)) == 0 || errno == EINVAL : !is_shortage();
    return done ? kOk : fail_errno(kUnknown, "write to the disk the folder ", name.c_str());
}

umf_result_t flush_cache_lines([[maybe_unused]] Range mapped) {
#if defined(__x86_64__)
    // A virtual machine takes microseconds to answer.
    static constinit std::atomic<unsigned> known_features{0};
    unsigned features = known_features.load(std::memory_order_relaxed);
    if (unsigned unused = 0; features == 0) {
        __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
        known_features.store(features | 1, std::memory_order_relaxed);
    }
    for (uintptr_t line = round_down(mapped.base, 64); line < mapped.end(); line += 64) {
        if ((features & bit_CLWB) != 0) {
            asm volatile("clwb (%0)" : : "r"(line) : "memory");
        } else if ((features & bit_CLFLUSHOPT) != 0) {
            asm volatile("clflushopt (%0)" : : "r"(line) : "memory");
        } else {
            asm volatile("clflush (%0)" : : "r"(line) : "memory");
        }
    }
    asm volatile("sfence" : : : "memory");
    return kOk;
#elif defined(__aarch64__)
    uint64_t cache_type = 0;
    asm("mrs %0, ctr_el0" : "=r"(cache_type));
    const size_t step = size_t{4} << (cache_type >> 16 & 15);
    const bool reaches_persistence = (getauxval(AT_HWCAP) & HWCAP_DCPOP) != 0;
    for (uintptr_t line = round_down(mapped.base, step); line < mapped.end(); line += step) {
        if (reaches_persistence) {
            // dc cvap, which an assembler for Armv8.0 does not know.
            asm volatile("sys #3, c7, c12, #1, %0" : : "r"(line) : "memory");
        } else {
            asm volatile("dc cvac, %0" : : "r"(line) : "memory");
        }
    }
    asm volatile("dsb sy" : : : "memory");
    return kOk;
#else
    return fail(kNotSupported, "this processor's caches can't be flushed; use libpmem");
#endif
}

} // namespace umf::os
