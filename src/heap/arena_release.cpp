// How an arena gives memory back: by splitting it off and freeing it, or by purging its pages.
#include "heap/arena.hpp"
#include "utils/os/system.hpp"

namespace umf::heap {
namespace {

// A free run of this size is unmapped, or the system would count it against forks and overcommit.
// That waits until it has lain idle, unless it is very long.
constexpr size_t kLongRun = 64 * kMiB;

// A run that was needed again is kept. One of private memory beyond this size must have been needed
// several times, since a program that then stops freeing keeps it for good.
constexpr size_t kVastRun = kGiB;
constexpr size_t kUsesOfVastRun = 4;

// Less than this may wait for decay, even when use has collapsed.
constexpr size_t kHarmlessBytes = 24 * kMiB;

// Less is not worth a system call.
constexpr size_t kLeastPurge = 12 * kKiB;

} // namespace

void Arena::release_if_collapsed(size_t run) {
    if (spec_.keep_all || !spec_.release_idle ||
        (is_virtual_ && ranges_.free_bytes() < kHarmlessBytes)) {
        return;
    }
    const bool may_wait = is_virtual_ && policy_.is_swing(holding());
    if (const size_t idle = may_wait ? 0 : policy_.collapsed_bytes(holding())) {
        // Leaving small pieces alone keeps the provider's allocations few.
        release_idle(idle, spec_.granularity / 2);
    } else if (const bool vast = run > kVastRun && regions_.provider().traits().shared != true;
               is_virtual_ && run >= kVeryLongRun &&
               policy_.can_spare(vast ? kUsesOfVastRun * run : run)) {
        release_idle(run, kLongRun);
    }
}

void Arena::release_idle(size_t wanted, size_t smallest_piece) {
    const os::KeepLastError kept;
    auto released = release_free(wanted, smallest_piece);
    report_cleanup(released.code());
    policy_.note_released(holding(), released.value_or(0));
}

void Arena::decay(bool quiet) {
    if (spec_.keep_all || !spec_.release_idle) {
        return;
    }
    const Lock lock(mutex_);
    const size_t dirty = policy_.idle_dirty_bytes(holding(), quiet);
    const size_t dirty_before = ranges_.dirty_bytes();
    if (const size_t idle = policy_.idle_bytes(holding(), os::monotonic_milliseconds(), quiet)) {
        release_idle(idle, spec_.granularity / 2);
    }
    const size_t left =
        dirty - std::min(dirty, dirty_before - std::min(dirty_before, ranges_.dirty_bytes()));
    if (is_virtual_ && !regions_.provider().traits().purgeable) {
        release_idle(left, kLeastPurge);
    } else {
        purge_free(left);
    }
    const Piece* longest = ranges_.next_smaller_free(nullptr);
    if (is_virtual_ && longest != nullptr && longest->clean.size >= kLongRun) {
        release_idle(ranges_.free_bytes() - ranges_.dirty_bytes(), kLongRun);
    }
    policy_.start_period(holding());
}

// At the edge of a taken piece. It asks even at an extent's edge, since a fork in the midst of
// join_at leaves the child one region for two extents.
bool Arena::split_at(uintptr_t address) {
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = regions_.split_at(address);
    }
    split_unit_ = result == kNotSupported ? 0 : split_unit_;
    if (Piece* upper = ranges_.containing(address); upper != nullptr && result == kOk) {
        upper->starts_extent = true;
    }
    return result == kOk;
}

// Whole pages of a free piece, from its end, and no more than it takes to reach `wanted`.
Range Arena::releasable_part(const Piece& piece, size_t wanted) const {
    const bool ends_extent = RangeAllocator::ends_extent(piece);
    if (split_unit_ == 0 || regions_.observed()) {
        return piece.starts_extent && ends_extent ? piece.range : Range{};
    }
    const Range range = piece.range;
    const uintptr_t first = piece.starts_extent ? range.base : round_up(range.base, split_unit_);
    const uintptr_t end = ends_extent ? range.end() : round_down(range.end(), split_unit_);
    if (first >= end) {
        return {};
    }
    const bool leaves_little = wanted >= end - first || end - first - wanted < spec_.granularity;
    const uintptr_t start =
        leaves_little ? first : std::max(first, round_down(end - wanted, split_unit_));
    return {start, end - start};
}

// For free memory that was taken for the purpose. Gives 0 if it can't be split off.
Result<size_t> Arena::release_part(Piece& part) {
    const Range range = part.range;
    {
        const Reshaping turn(*this);
        if (!split_at(range.base) || !split_at(range.end())) {
            ranges_.give_back(part);
            return size_t{0};
        }
        ranges_.remove_extent(part);
    }
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        os::allow_access(range);
        result = regions_.free(range.pointer(), range.size);
    }
    if (result != kOk) {
        report_cleanup(add_extent(range, false));
        return result;
    }
    return range.size;
}

Result<size_t> Arena::release_free(size_t wanted, size_t smallest_piece) {
    List<Piece, &Piece::in_bin> leaving;
    size_t chosen = 0;
    for (Piece* piece = ranges_.next_smaller_free(nullptr);
         piece != nullptr && chosen < wanted && piece->range.size >= smallest_piece / 2;) {
        // What is left of this piece lands in a bin that is still to come, or in one that is past.
        Piece* next = ranges_.next_smaller_free(piece);
        const Range part = piece->range.size >= smallest_piece
                               ? releasable_part(*piece, wanted - chosen)
                               : Range{};
        if (Piece* taken =
                part.size ? ranges_.take_part(*piece, part).value_or(nullptr) : nullptr) {
            leaving.push_back(*taken);
            chosen += part.size;
        }
        piece = next;
    }
    umf_result_t result = kOk;
    size_t released = 0;
    while (Piece* part = leaving.pop_front()) {
        auto size = release_part(*part);
        keep_first_failure(result, size.code());
        released += size.value_or(0);
    }
    UMF_TRY(result);
    return released;
}

// Blocks are cut from the starts of pieces, so their ends have lain idle longest.
void Arena::purge_free(size_t wanted) {
    if (page_ == 0 || !regions_.may_purge()) {
        return;
    }
    List<Piece, &Piece::in_bin> chosen;
    for (Piece* piece = ranges_.next_smaller_free(nullptr);
         piece != nullptr && wanted >= kLeastPurge && piece->range.size >= kLeastPurge;) {
        Piece& free = *std::exchange(piece, ranges_.next_smaller_free(piece));
        const size_t dirty = std::min(wanted, free.range.size - free.clean.size);
        const size_t reach = std::min(dirty + free.clean.size, free.range.size);
        const uintptr_t first = round_up(free.range.end() - reach, page_);
        const uintptr_t end = round_down(free.range.end(), page_);
        if (dirty >= kLeastPurge && first < end && !free.clean.covers({first, end - first})) {
            if (Piece* taken = ranges_.take_part(free, {first, end - first}).value_or(nullptr)) {
                chosen.push_back(*taken);
                wanted -= dirty;
            }
        }
    }
    while (Piece* part = chosen.pop_front()) {
        const Range range = part->range;
        bool purged = false;
        {
            const Unlock unlocked(mutex_);
            purged = regions_.purge(range);
        }
        part->clean = purged ? range : part->clean;
        ranges_.give_back(*part);
    }
}

Result<size_t> Arena::trim(size_t keep) {
    const Lock lock(mutex_);
    auto released = release_free(ranges_.free_bytes() - std::min(keep, ranges_.free_bytes()), 0);
    purge_free(ranges_.dirty_bytes() - std::min(keep, ranges_.dirty_bytes()));
    return released;
}

} // namespace umf::heap
