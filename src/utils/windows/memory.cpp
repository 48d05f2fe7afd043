// Private pages, and the calls that take pages of any kind. Windows frees a reservation only as a
// whole, so a page of ours is in use while it is committed, and the reservation goes with the last.
#include "utils/mutex.hpp"
#include "utils/os/mapping_probe.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/windows/pages.hpp"

namespace umf::os {
namespace {

using Region = MEMORY_BASIC_INFORMATION;

// Held from looking at which pages of a reservation are committed until acting on the answer.
constinit Mutex commit_mutex;

umf_result_t fail_on_pages(const char* action, Range pages) {
    return fail_os(kInvalidArgument, "cannot %s %zu bytes at %p", action, pages.size,
                   pages.pointer());
}

umf_result_t refuse_pages(const char* action, Range pages) {
    SetLastError(ERROR_INVALID_ADDRESS);
    return fail_on_pages(action, pages);
}

// No call may cross from one reservation into the next, so `act` gets each run of like pages.
template <class Act>
umf_result_t for_each_run(const char* action, void* address, size_t size, Act act) {
    const size_t page = page_size();
    if (address_of(address) % page != 0 || rounding_overflows(size, page) ||
        round_up(size, page) > UINTPTR_MAX - address_of(address)) {
        SetLastError(ERROR_INVALID_PARAMETER);
        return fail_on_pages(action, {address_of(address), size});
    }
    const uintptr_t end = address_of(address) + round_up(size, page);
    // The far end first: a range that leaves the address space must fail before it does harm.
    Region region;
    if (size != 0 && VirtualQuery(pointer_to(end - page), &region, sizeof region) == 0) {
        return fail_on_pages(action, {address_of(address), size});
    }
    for (Range run{address_of(address), 0}; run.base != end; run.base += run.size) {
        if (VirtualQuery(run.pointer(), &region, sizeof region) == 0) {
            return fail_on_pages(action, {run.base, end - run.base});
        }
        run.size = std::min<size_t>(region.RegionSize, end - run.base);
        UMF_TRY(act(run, region));
    }
    return kOk;
}

bool others_in_use(void* reservation, Range leaving) {
    Region region;
    for (uintptr_t at = address_of(reservation);
         VirtualQuery(pointer_to(at), &region, sizeof region) != 0 &&
         region.AllocationBase == reservation;
         at += region.RegionSize) {
        if (region.State == MEM_COMMIT && !leaving.covers({at, region.RegionSize})) {
            return true;
        }
    }
    return false;
}

umf_result_t unmap_private_pages(Range run, void* reservation) {
    const Lock lock(commit_mutex);
    const bool freed = others_in_use(reservation, run)
                           ? VirtualFree(run.pointer(), run.size, MEM_DECOMMIT)
                           : VirtualFree(reservation, 0, MEM_RELEASE);
    return freed ? kOk : fail_on_pages("unmap", run);
}

umf_result_t renew_private_pages(Range run, DWORD protection) {
    const Lock lock(commit_mutex);
    if (!VirtualFree(run.pointer(), run.size, MEM_DECOMMIT)) {
        return fail_on_pages("purge", run);
    }
    // Another process may have taken the commit charge in between; the system then needs a moment
    // to enlarge the paging file.
    constexpr int kAttempts = 100;
    for (int attempt = 1; !VirtualAlloc(run.pointer(), run.size, MEM_COMMIT, protection);
         ++attempt) {
        if (attempt == kAttempts) {
            return fail_on_pages("commit again the purged", run);
        }
        sleep_microseconds(10'000);
    }
    return kOk;
}

bool is_writable(const Region& region) {
    constexpr DWORD kWritable =
        PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    return region.State == MEM_COMMIT && (region.Protect & kWritable) != 0 &&
           (region.Protect & PAGE_GUARD) == 0;
}

// Unlocking pages that are not locked takes them out of the working set, and reports a failure.
void leave_working_set(Range run) {
    const KeepLastError kept;
    VirtualUnlock(run.pointer(), run.size);
}

SYSTEM_INFO system_info() {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info;
}

} // namespace

size_t page_size() {
    static constinit std::atomic<size_t> known{0};
    if (known.load(std::memory_order_relaxed) == 0) {
        known = system_info().dwPageSize;
    }
    return known.load(std::memory_order_relaxed);
}

size_t view_granularity() {
    return system_info().dwAllocationGranularity;
}

// A view can't be unmapped in parts, nor reach beyond its object.
bool idle_mappings_are_free() {
    return false;
}

DWORD page_protection(Protection protection) {
    const bool runs = (protection & UMF_PROTECTION_EXEC) != 0;
    if ((protection & UMF_PROTECTION_WRITE) != 0) {
        return runs ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
    }
    if ((protection & UMF_PROTECTION_READ) != 0) {
        return runs ? PAGE_EXECUTE_READ : PAGE_READONLY;
    }
    return runs ? PAGE_EXECUTE : PAGE_NOACCESS;
}

Result<Reservation> reserve_aligned(size_t size, size_t alignment, PreferredNode node) {
    const size_t unit = std::max(alignment, page_size());
    const size_t slack = view_granularity() % unit == 0 ? 0 : unit - page_size();
    constexpr size_t kBeyondAnyAddressSpace = size_t{1} << 60;
    if (size == 0 || size > kBeyondAnyAddressSpace || slack > kBeyondAnyAddressSpace) {
        SetLastError(size == 0 ? ERROR_INVALID_PARAMETER : ERROR_NOT_ENOUGH_MEMORY);
        return fail_to_map(size);
    }
    void* start = node ? VirtualAllocExNuma(GetCurrentProcess(), nullptr, size + slack, MEM_RESERVE,
                                            PAGE_NOACCESS, node_number(node))
                       : VirtualAlloc(nullptr, size + slack, MEM_RESERVE, PAGE_NOACCESS);
    if (start == nullptr) {
        return fail_to_map(size);
    }
    return Reservation{start, pointer_to(round_up(address_of(start), unit))};
}

void release_reservation(void* start) {
    const KeepLastError kept;
    if (!VirtualFree(start, 0, MEM_RELEASE)) {
        report_cleanup(fail_win32(kUnknown, "release address space"));
    }
}

void clear(Range pages) {
    const size_t page = page_size();
    for (size_t done = 0; done < pages.size; done += page) {
        auto* start = static_cast<char*>(pointer_to(pages.base + done));
        const size_t size = std::min(page, pages.size - done);
        if (start[0] != 0 || std::memcmp(start, start + 1, size - 1) != 0) {
            std::memset(start, 0, size);
        }
    }
}

Range spare_addresses() {
    return {};
}

// A section is charged when it is mapped.
Result<bool> overcommit_is_strict() {
    return false;
}

Result<void*> map_private(size_t size, size_t alignment, Protection protection, PreferredNode node,
                          void* /*hint*/) {
    auto reserved = reserve_aligned(size, alignment, node);
    UMF_TRY(reserved);
    if (!VirtualAlloc(reserved->aligned, size, MEM_COMMIT, page_protection(protection))) {
        release_reservation(reserved->start);
        return fail_to_map(size);
    }
    return reserved->aligned;
}

umf_result_t unmap(void* address, size_t size) {
    if (size == 0) {
        SetLastError(ERROR_INVALID_PARAMETER);
        return fail_on_pages("unmap", {address_of(address), size});
    }
    return for_each_run("unmap", address, size, [](Range run, const Region& region) {
        if (region.State != MEM_COMMIT) {
            return kOk;
        }
        return region.Type == MEM_PRIVATE ? unmap_private_pages(run, region.AllocationBase)
                                          : unmap_view_pages(run);
    });
}

umf_result_t purge_lazily(void* address, size_t size) {
    return for_each_run("purge", address, size, [](Range run, const Region& region) {
        if (region.State != MEM_COMMIT) {
            return refuse_pages("purge", run);
        }
        if (!VirtualAlloc(run.pointer(), run.size, MEM_RESET, PAGE_NOACCESS)) {
            return fail_on_pages("purge", run);
        }
        leave_working_set(run);
        return kOk;
    });
}

umf_result_t purge_now(void* address, size_t size) {
    return for_each_run("purge", address, size, [](Range run, const Region& region) {
        if (region.State != MEM_COMMIT) {
            return refuse_pages("purge", run);
        }
        if (region.Type == MEM_PRIVATE) {
            return renew_private_pages(run, region.Protect);
        }
        if ((region.AllocationProtect & (PAGE_WRITECOPY | PAGE_EXECUTE_WRITECOPY)) != 0 &&
            is_writable(region)) {
            clear(run);
        }
        leave_working_set(run);
        return kOk;
    });
}

// The pages may be a client's, locked or part of a heap, so they are not decommitted if they can
// be written.
umf_result_t zero_pages(void* address, size_t size) {
    const uintptr_t end = address_of(address) + size;
    return for_each_run("zero", address, size, [end](Range run, const Region& region) {
        if (is_writable(region)) {
            std::memset(run.pointer(), 0, std::min(run.size, end - run.base));
            return kOk;
        }
        return region.State == MEM_COMMIT && region.Type == MEM_PRIVATE
                   ? renew_private_pages(run, region.Protect)
                   : refuse_pages("zero", run);
    });
}

umf_result_t discard_pages(Range pages) {
    return zero_pages(pages.pointer(), pages.size);
}

umf_result_t overwrite_with_zeros(void* address, size_t size) {
    const Range bytes{address_of(address), size};
    const uintptr_t start = round_down(bytes.base, page_size());
    const auto check = [](Range run, const Region& region) {
        return is_writable(region) ? kOk : refuse_pages("zero", run);
    };
    if (size != 0) {
        UMF_TRY(for_each_run("zero", pointer_to(start), bytes.end() - start, check));
        std::memset(address, 0, size);
    }
    return kOk;
}

// There is no fork.
bool is_shared_mapping(const void* /*address*/) {
    return false;
}

bool host_can_write(const void* address) {
    Region region;
    return VirtualQuery(address, &region, sizeof region) != 0 && is_writable(region);
}

} // namespace umf::os
