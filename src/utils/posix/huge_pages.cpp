#include "utils/os/huge_pages.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <linux/mman.h>
#include <sys/mman.h>

namespace umf::os {

Result<size_t> transparent_huge_page_size() {
    auto size = read_kernel_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    if (size && *size == 0) {
        return fail(kNotSupported, "this kernel has no transparent huge pages");
    }
    return size;
}

Result<size_t> explicit_huge_page_size() {
    auto kibibytes = read_kernel_number("/proc/meminfo", "Hugepagesize:");
    UMF_TRY(kibibytes);
    if (*kibibytes == 0) {
        return fail(kNotSupported, "this kernel has no explicit huge pages");
    }
    return *kibibytes * kKiB;
}

bool transparent_huge_pages_enabled(bool shared) {
    auto setting = read_kernel_text(shared ? "/sys/kernel/mm/transparent_hugepage/shmem_enabled"
                                           : "/sys/kernel/mm/transparent_hugepage/enabled");
    return std::strstr(setting->c_str(), "[never]") == nullptr &&
           std::strstr(setting->c_str(), "[deny]") == nullptr;
}

umf_result_t request_transparent_huge_pages(Range pages) {
    return madvise(pages.pointer(), pages.size, MADV_HUGEPAGE) == 0
               ? kOk
               : fail_os(kOutOfMemory, "cannot ask for transparent huge pages");
}

void advise_huge_pages(Range pages, bool wanted) {
    const KeepLastError kept;
    madvise(pages.pointer(), pages.size, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

// The kernel ignores its settings for this request, but wants one small page in each huge one.
void collapse_into_huge_pages(Range pages) {
    constexpr int kCollapse = 25;
    const size_t huge = transparent_huge_page_size().value_or(0);
    for (uintptr_t page = huge != 0 ? round_up(pages.base, huge) : pages.end();
         page < pages.end() && pages.end() - page >= huge; page += huge) {
        if (madvise(pointer_to(page), page_size(), MADV_POPULATE_WRITE) != 0 ||
            (madvise(pointer_to(page), huge, kCollapse) != 0 && errno != EAGAIN)) {
            return;
        }
    }
}

Result<void*> map_private_huge(size_t size, size_t alignment, Protection protection) {
    auto reserved = map_private(size, alignment, UMF_PROTECTION_NONE);
    UMF_TRY(reserved);
    // A failed MAP_FIXED may or may not have freed the addresses, so the pages are mapped
    // elsewhere, at the system's own alignment, unless that falls short.
    Mapping place(*reserved, size);
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB;
    void* address = mmap(nullptr, size, native_protection(protection), kFlags, -1, 0);
    if (address != MAP_FAILED && address_of(address) % alignment != 0) {
        UMF_TRY(unmap(address, size));
        address = mmap(*reserved, size, native_protection(protection), kFlags | MAP_FIXED, -1, 0);
        place.release();
    }
    return address != MAP_FAILED ? Result(address) : fail_to_map(size);
}

Result<Handle> create_huge_object(const char* label) {
    return adopt(memfd_create(label, MFD_CLOEXEC | MFD_HUGETLB), kUnknown,
                 "create shared memory of huge pages");
}

// Reading is enough: these mappings have no shared page of zeros.
umf_result_t populate(Range pages, Protection protection) {
    const auto take = [&] { return madvise(pages.pointer(), pages.size, MADV_POPULATE_READ); };
    // Kernels before 5.14 answer EINVAL; there, the mapping's own reservation has to do.
    if ((protection & UMF_PROTECTION_READ) == 0 || retry_interrupted(take) == 0 ||
        errno == EINVAL) {
        return kOk;
    }
    errno = errno == EFAULT ? ENOMEM : errno;
    return fail_os(kOutOfMemory, "cannot take %zu bytes of pages", pages.size);
}

} // namespace umf::os
