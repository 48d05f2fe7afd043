#include "provider/host/address_space.hpp"

#include "utils/os/memory.hpp"
#include "utils/os/system.hpp"

#include <bit>

namespace umf {
namespace {

// A sixteenth of the mappings that Linux allows by default.
constexpr size_t kPlentifulRuns = 4096;
// A filler counts against fork and overcommit.
constexpr size_t kLargestFiller = 64 * kMiB - 1;
// A lane needs page tables of its own, which a few small allocations are not worth.
constexpr size_t kSmallAllocation = 256 * kKiB;
constexpr size_t kSmallTotal = 4 * kMiB;

// Of all providers, since the limit is the process's.
constinit std::atomic<size_t> mapped_runs{0};

bool mappings_are_short() {
    return mapped_runs.load(std::memory_order_relaxed) >= kPlentifulRuns;
}

} // namespace

AddressSpace::~AddressSpace() {
    mapped_runs -= mapped_.run_count();
}

void AddressSpace::start(uint64_t first_offset, bool joinable) {
    first_offset_ = first_offset;
    joinable_ = joinable && os::spare_addresses().size != 0;
}

void AddressSpace::note_mapped(Range pages) {
    const size_t before = mapped_.run_count();
    mapped_.add(pages);
    mapped_runs += mapped_.run_count() - before;
}

void AddressSpace::note_unmapped(Range pages) {
    const size_t before = mapped_.run_count();
    mapped_.remove(pages);
    fillers_.remove(pages);
    mapped_runs += mapped_.run_count() - before;
}

bool AddressSpace::steers(size_t alignment) const {
    return joinable_ && is_zero_or_power_of_two(alignment) &&
           alignment <= AddressLanes::kAlignment && lanes_.usable();
}

Result<Range> AddressSpace::take_offsets(size_t size, size_t alignment) {
    const Lock lock(mutex_);
    if (offsets_.total_bytes() == 0) {
        UMF_TRY(offsets_.add_extent({first_offset_, kOffsetLimit - first_offset_}));
    }
    // A huge page, too, needs its offset aligned like its address.
    const bool aligned = steers(alignment) || (std::has_single_bit(alignment) && alignment <= size);
    Result<heap::Piece*> piece = nullptr;
    if (size != 0) {
        piece = offsets_.take(size, std::max(aligned ? alignment : 0, os::view_granularity()));
    }
    UMF_TRY(piece);
    if (*piece == nullptr) {
        os::set_last_error(size == 0 ? os::kInvalidParameterError : os::kNoMemoryError);
        return fail_os(kProviderSpecific, "cannot map %zu bytes", size);
    }
    // Any part can be given back, so one record does for a whole run.
    const Range taken = (*piece)->range;
    if (heap::Piece* previous = (*piece)->in_order.previous; previous && !previous->free) {
        offsets_.unite(*previous, **piece);
    }
    return taken;
}

void AddressSpace::give_back_offsets(Range offsets) {
    const Lock lock(mutex_);
    for (uint64_t next = offsets.base; next < offsets.end();) {
        Result<heap::Piece*> piece = offsets_.containing(next);
        if (*piece == nullptr) {
            return;
        }
        const Range whole = (*piece)->range;
        if (!(*piece)->free) {
            umf_result_t cut = kOk;
            if (whole.end() > offsets.end()) {
                cut = offsets_.divide(**piece, offsets.end() - whole.base).code();
            }
            if (cut == kOk && whole.base < next) {
                piece = offsets_.divide(**piece, next - whole.base);
                cut = piece.code();
            }
            if (cut == kOk) {
                offsets_.give_back(**piece);
            }
            report_cleanup(cut);
        }
        next = whole.end();
    }
}

void AddressSpace::evict_fillers(Range place) {
    for (Range part; (part = fillers_.overlap(place)).size != 0;) {
        note_unmapped(part);
        const Unlock unlocked(mutex_);
        report_cleanup(os::unmap(part.pointer(), part.size));
    }
}

// Alignment leaves gaps too.
void AddressSpace::fill_gap_before(Range offsets, uintptr_t address, size_t alignment,
                                   Mapper mapper) {
    const uintptr_t start = mapped_.run_at_or_before(address - 1).end();
    const Range gap{start, address - start};
    if (start >= address || gap.size >= alignment || gap.size > offsets.base) {
        return;
    }
    os::Mapping filler;
    {
        const Unlock unlocked(mutex_);
        auto mapped = mapper({offsets.base - gap.size, gap.size}, 0, gap.pointer());
        os::Mapping pages(mapped.value_or(nullptr), mapped ? gap.size : 0);
        if (pages.address() != gap.pointer()) {
            return;
        }
        filler = std::move(pages);
    }
    if (fillers_.add(gap)) {
        note_mapped(gap);
        filler.release();
    }
}

Result<void*> AddressSpace::map(Range offsets, size_t alignment, Mapper mapper) {
    if (!joinable_) {
        return mapper(offsets, alignment, nullptr);
    }
    uintptr_t hint = 0;
    {
        const Lock lock(mutex_);
        if (offsets.base < kOffsetLimit && steers(alignment)) {
            hint = lanes_.address_for(offsets.base);
        }
        if (hint != 0) {
            evict_fillers({hint, offsets.size});
        }
    }
    auto address = mapper(offsets, alignment, pointer_to(hint));
    UMF_TRY(address);
    const Lock lock(mutex_);
    note_mapped({address_of(*address), offsets.size});
    if (hint != 0) {
        const bool is_new_ground = offsets.end() > frontier_;
        frontier_ = std::max<uint64_t>(frontier_, offsets.end());
        if (address_of(*address) != hint && is_new_ground) {
            lanes_.change_lane(offsets.base);
        } else if (address_of(*address) == hint && mappings_are_short()) {
            fill_gap_before(offsets, hint, alignment, mapper);
        }
    }
    return address;
}

umf_result_t AddressSpace::unmap(Range pages) {
    if (!joinable_ || pages.base % os::page_size() != 0 || pages.end() <= pages.base) {
        return os::unmap(pages.pointer(), pages.size);
    }
    const bool may_stay = mappings_are_short() && pages.size <= kLargestFiller &&
                          os::purge_now(pages.pointer(), pages.size) == kOk;
    Range gap = pages;
    {
        const Lock lock(mutex_);
        const Range below = fillers_.run_at(pages.base - 1);
        const uintptr_t end = std::max(pages.end(), fillers_.run_at(pages.end()).end());
        gap.base = below.size != 0 ? below.base : pages.base;
        gap.size = end - gap.base;
        if (may_stay && gap.size <= kLargestFiller &&
            mapped_.run_at(gap.base - 1).covers({gap.base, gap.size + 1}) && fillers_.add(pages)) {
            return kOk;
        }
        note_unmapped(gap);
    }
    const umf_result_t result = os::unmap(gap.pointer(), gap.size);
    if (result != kOk) {
        const os::KeepLastError kept;
        const Lock lock(mutex_);
        note_mapped(gap);
        fillers_.add(gap);
        fillers_.remove(pages);
    }
    return result;
}

// Offsets whose addresses turn out to be someone else's stay taken, and so are not tried again.
Result<void*> AddressSpace::map_private(size_t size, size_t alignment, Mapper mapper) {
    bool in_lane = false;
    if (joinable_) {
        const Lock lock(mutex_);
        in_lane = (size >= kSmallAllocation || mapped_.bytes() >= kSmallTotal) && steers(alignment);
    }
    if (!in_lane) {
        return map({kOffsetLimit, size}, alignment, mapper);
    }
    auto offsets = take_offsets(size, alignment);
    UMF_TRY(offsets);
    auto address = map(*offsets, alignment, mapper);
    if (!address) {
        const os::KeepLastError kept;
        give_back_offsets(*offsets);
    }
    return address;
}

umf_result_t AddressSpace::unmap_private(Range pages) {
    UMF_TRY(unmap(pages));
    Range offsets;
    if (joinable_) {
        const Lock lock(mutex_);
        offsets = lanes_.offsets_of(pages);
    }
    give_back_offsets(offsets);
    return kOk;
}

size_t AddressSpace::filler_size_at(uintptr_t address) {
    const Lock lock(mutex_);
    return fillers_.run_at(address).size;
}

} // namespace umf
