// What files and devices have in common as Storage.
#include "provider/host/range_provider.hpp"
#include "utils/os/cancellation.hpp"
#include "utils/os/disk.hpp"

namespace umf {
namespace {

bool is_claimable(const heap::Piece* piece, uint8_t old_tag) {
    return piece != nullptr && (piece->free || piece->tag == old_tag);
}

umf_result_t fail_in_use() {
    return fail(kInvalidArgument, "this provider has given out a page of those bytes already; "
                                  "create all of its pools, then claim, and only then allocate");
}

} // namespace

Result<uint64_t> PathProvider::offset_at(uintptr_t address) {
    const Lock lock(mutex_);
    if (ranges_.containing(address) == nullptr) {
        return fail(kInvalidArgument, "%p is not in %s", pointer_to(address), path_.c_str());
    }
    return offset_of(address);
}

std::optional<uintptr_t> PathProvider::address_at(Range offsets) {
    const Lock lock(mutex_);
    return address_of_offsets(offsets);
}

Result<Range> PathProvider::find_claimable(Range offsets, uint64_t from, size_t unit) {
    const os::NoCancellation no_cancellation;
    const Lock one_at_a_time(claim_mutex_);
    const Lock lock(mutex_);
    UMF_TRY(prepare_claim(offsets));
    const auto start = address_of_offsets(offsets);
    const uintptr_t origin = start.value_or(0) - offsets.base;
    const heap::Piece* piece = start ? ranges_.containing(origin + from) : nullptr;
    if (!is_claimable(piece, kOld)) {
        return fail_in_use();
    }
    const uint64_t first = round_down(from, unit);
    const Range pages =
        freed_pages({origin + first, round_up(offsets.end(), unit) - first}, piece->range);
    return pages.contains(origin + from) ? Result<Range>(pages) : fail_in_use();
}

Result<heap::Piece*> PathProvider::take_exactly(heap::Piece& piece, Range part) {
    if (piece.free) {
        return ranges_.take_part(piece, part);
    }
    if (part.end() != piece.range.end()) {
        UMF_TRY(ranges_.divide(piece, part.end() - piece.range.base));
    }
    return part.base != piece.range.base ? ranges_.divide(piece, part.base - piece.range.base)
                                         : &piece;
}

Result<bool> PathProvider::claim(Range addresses) {
    const os::NoCancellation no_cancellation;
    const Lock one_at_a_time(claim_mutex_);
    const Lock lock(mutex_);
    heap::Piece* piece = ranges_.containing(addresses.base);
    if (!is_claimable(piece, kOld) || !piece->range.covers(addresses)) {
        return fail_in_use();
    }
    const bool was_free = piece->free;
    UMF_TRY(take_exactly(*piece, addresses).store(&piece));
    piece->tag = kKept;
    const umf_result_t secured = secure_claim(addresses);
    piece->tag = secured == kOk ? 0 : kOld;
    if (secured != kOk && was_free) {
        ranges_.give_back(*piece);
    }
    UMF_TRY(secured);
    return !was_free || free_bytes_are_old();
}

umf_result_t PathProvider::release_old() {
    const os::NoCancellation no_cancellation;
    const Lock one_at_a_time(claim_mutex_);
    const Lock lock(mutex_);
    return release_old_bytes();
}

umf_result_t PathProvider::persist(Range addresses) {
    const os::NoCancellation no_cancellation;
    if (!os::allows_read_and_write(access_.protection)) {
        return fail(kNotSupported, "the provider's memory is not both readable and writable");
    }
    UMF_TRY(access_.synchronous ? os::flush_cache_lines(addresses) : kOk);
    return write_back(addresses);
}

} // namespace umf
