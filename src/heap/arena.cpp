#include "heap/arena.hpp"

#include "utils/os/system.hpp"

#include <algorithm>
#include <bit>

namespace umf::heap {
namespace {

// Sizes are rounded to this, so that the next block is as well aligned as a GPU wants it.
constexpr size_t kBlockGranule = 256;
constexpr size_t kLeastAlignment = 16;

// Where there is room, big blocks lie on a coarse grid. The first pages of blocks, which are the
// ones most often touched, are then the same few over and over, and stay resident and in the TLB.
constexpr size_t kGrid = 32 * kKiB;
constexpr size_t kLeastOnGrid = 2 * kMiB;

// A piece that is taken but not a block, such as a slab, has the status Free.
BlockStatus status_of(const Piece& piece) {
    return piece.free ? BlockStatus::Free : static_cast<BlockStatus>(piece.tag);
}

void set_status(Piece& piece, BlockStatus status) {
    piece.tag = static_cast<uint8_t>(status);
}

} // namespace

// Make and destroy it with the lock held.
class [[nodiscard]] Arena::Reshaping : Pinned {
public:
    explicit Reshaping(Arena& arena) UMF_UNCHECKED_LOCKS : arena_(arena) {
        while (arena_.reshaping_) {
            arena_.reshaping_ended_.wait(arena_.mutex_);
        }
        arena_.reshaping_.set();
    }
    ~Reshaping() {
        arena_.reshaping_.clear();
        arena_.reshaping_ended_.notify_all();
    }

private:
    Arena& arena_;
};

Arena::Arena(Regions& regions, const ArenaSpec& spec)
    : regions_(regions), spec_(spec), split_unit_(regions.provider().min_page_size_or_zero()),
      provider_alignment_(std::max(alignment_of(split_unit_), kSlabAlignment)),
      sheds_(!spec.keep_all && !regions.provider().traits().prefers_growth) {
    if (regions.provider().has_split_and_merge()) {
        regions.expect_reshaping();
    } else {
        split_unit_ = 0;
    }
}

bool Arena::join_at(uintptr_t address) {
    const Reshaping turn(*this);
    const Piece* upper = ranges_.containing(address);
    if (split_unit_ == 0 || upper == nullptr || !upper->starts_extent ||
        upper->range.base != address || ranges_.containing(address - 1) == nullptr) {
        return false;
    }
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = regions_.merge_at(address);
    }
    split_unit_ = result == kNotSupported ? 0 : split_unit_;
    if (result == kOk) {
        ranges_.join_extents(*ranges_.containing(address));
    }
    return result == kOk;
}

umf_result_t Arena::add_extent(Range range) {
    UMF_TRY(ranges_.add_extent(range));
    os::forbid_access(range);
    const bool is_last = ranges_.pieces().last()->range == range;
    join_at(range.end());
    grows_in_place_ = join_at(range.base) && is_last;
    return kOk;
}

Result<Range> Arena::grow(size_t least, size_t extra) {
    if (spec_.granularity > kLargestRequest) {
        return fail(kOutOfMemory, "a granularity of %zu is more than any memory",
                    spec_.granularity);
    }
    const size_t needed = round_up(least, spec_.granularity);
    const size_t to_fill_a_hole =
        left_odd_holes_ && split_unit_ != 0 ? round_up(least, split_unit_) : needed;
    size_t size = needed + round_down(extra, spec_.granularity);
    void* memory = nullptr;
    {
        const Unlock unlocked(mutex_);
        umf_result_t result = regions_.alloc(size, spec_.request_alignment, &memory);
        for (const size_t smaller : {needed, to_fill_a_hole}) {
            if (result != kOk && smaller < size) {
                size = smaller;
                result = regions_.alloc(size, spec_.request_alignment, &memory);
            }
        }
        UMF_TRY(result);
    }
    if (memory == nullptr) {
        return fail(kOutOfMemory, "the provider gave NULL for %zu bytes", size);
    }
    const Range range{address_of(memory), size};
    provider_alignment_ = std::min(provider_alignment_, alignment_of(range.base));
    if (const umf_result_t added = add_extent(range); added != kOk) {
        const Unlock unlocked(mutex_);
        report_cleanup(regions_.free(memory, size));
        return added;
    }
    policy_.note_growth(size);
    return range;
}

// The free bytes, fewer than `wanted`, that new memory is expected to join. If it does not, the
// next round asks for all.
size_t Arena::free_tail(size_t wanted) const {
    const Piece* last = ranges_.pieces().last();
    return grows_in_place_ && last != nullptr && last->free ? std::min(last->range.size, wanted - 1)
                                                            : 0;
}

Result<Piece*> Arena::take(size_t size, size_t alignment, bool may_overshoot, Range& fresh) {
    const size_t grid =
        may_overshoot && size >= kLeastOnGrid && alignment <= kGrid ? kGrid : alignment;
    const size_t size_on_grid = grid == alignment ? size : round_up(size, grid);
    while (true) {
        auto piece = ranges_.take(size_on_grid, grid);
        if (piece && *piece == nullptr && grid > alignment) {
            piece = ranges_.take(size, alignment);
        }
        if (!piece || *piece != nullptr) {
            policy_.note_taken(holding(), size);
            return piece;
        }
        // If the new memory is worse aligned than any before, the next round asks for more.
        const size_t least = size + alignment - std::min(alignment, provider_alignment_);
        const auto plan = policy_.plan_growth(holding(), least - free_tail(least));
        if (plan.shed != 0 && sheds_) {
            report_cleanup(release_free(plan.shed, spec_.granularity).code());
        }
        UMF_TRY(grow(least - free_tail(least), may_overshoot ? plan.extra : 0).store(&fresh));
    }
}

Result<Arena::Allocation> Arena::allocate(size_t size, size_t alignment) {
    if (size > kLargestRequest || alignment > kLargestRequest) {
        return fail(kOutOfMemory, "%zu bytes aligned to %zu are more than any memory", size,
                    alignment);
    }
    size = round_up(size, std::clamp(alignment, kBlockGranule, kSlabAlignment));
    Allocation allocation;
    const Lock lock(mutex_);
    auto piece = take(size, std::max(alignment, kLeastAlignment), size > spec_.granularity / 32,
                      allocation.fresh);
    UMF_TRY(piece);
    set_status(**piece, BlockStatus::Live);
    ++block_count_;
    block_bytes_ += (*piece)->range.size;
    allocation.range = (*piece)->range;
    if (checked_) [[unlikely]] {
        os::allow_access(allocation.range);
    }
    return allocation;
}

Result<uintptr_t> Arena::acquire_slab(size_t size) {
    return acquire_range(size, kSlabAlignment);
}

Result<uintptr_t> Arena::acquire_range(size_t size, size_t alignment) {
    Range fresh;
    const Lock lock(mutex_);
    auto piece = take(size, alignment, false, fresh);
    UMF_TRY(piece);
    return (*piece)->range.base;
}

umf_result_t Arena::divide_range(uintptr_t base, size_t lower_size) {
    const Lock lock(mutex_);
    return ranges_.divide(*ranges_.taken_at(base), lower_size).code();
}

std::optional<BlockStatus> Arena::status_at(uintptr_t address) {
    const Lock lock(mutex_);
    const Piece* piece = ranges_.containing(address);
    return piece != nullptr ? std::optional(status_of(*piece)) : std::nullopt;
}

void Arena::give_back(Piece& piece) {
    ranges_.give_back(piece);
    if (spec_.keep_all || !spec_.release_idle || !policy_.may_have_idle(holding())) {
        return;
    }
    if (const size_t idle = policy_.idle_bytes(holding(), os::monotonic_milliseconds())) {
        const os::KeepLastError kept;
        // Leaving small pieces alone keeps the provider's allocations few.
        auto released = release_free(idle, spec_.granularity / 2);
        report_cleanup(released.code());
        policy_.note_released(holding(), released.value_or(0));
    }
}

void Arena::release_slab(Range memory) {
    const Lock lock(mutex_);
    give_back(*ranges_.taken_at(memory.base));
}

void Arena::end_block(Piece& piece) {
    --block_count_;
    block_bytes_ -= piece.range.size;
    if (checked_) [[unlikely]] {
        os::forbid_access(piece.range);
    }
    give_back(piece);
}

umf_result_t Arena::release(const Block& block) {
    const Lock lock(mutex_);
    end_block(*static_cast<Piece*>(block.record));
    return kOk;
}

bool Arena::try_free(uintptr_t address) {
    const Lock lock(mutex_);
    Piece* piece = ranges_.taken_at(address);
    if (piece == nullptr || status_of(*piece) != BlockStatus::Live) {
        return false;
    }
    end_block(*piece);
    return true;
}

bool Arena::resize_in_place(const Block& block, size_t size) {
    const Lock lock(mutex_);
    Piece& piece = *static_cast<Piece*>(block.record);
    if (size > kLargestRequest || !ranges_.resize_in_place(piece, round_up(size, kBlockGranule))) {
        return false;
    }
    os::forbid_access(block.range);
    os::allow_access(piece.range);
    block_bytes_ += piece.range.size - block.range.size;
    policy_.note_taken(holding(), 0);
    return true;
}

// At the edge of a taken piece.
bool Arena::split_at(uintptr_t address) {
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = regions_.split_at(address);
    }
    split_unit_ = result == kNotSupported ? 0 : split_unit_;
    if (result == kOk) {
        ranges_.containing(address)->starts_extent = true;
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
        if (!(part.starts_extent || split_at(range.base)) ||
            !(RangeAllocator::ends_extent(part) || split_at(range.end()))) {
            ranges_.give_back(part);
            return size_t{0};
        }
        ranges_.remove_extent(part);
    }
    left_odd_holes_ = left_odd_holes_ || range.size % spec_.granularity != 0;
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        os::allow_access(range);
        result = regions_.free(range.pointer(), range.size);
    }
    if (result != kOk) {
        report_cleanup(add_extent(range));
        return result;
    }
    return range.size;
}

Result<size_t> Arena::release_free(size_t wanted, size_t smallest_piece) {
    List<Piece, &Piece::in_bin> leaving;
    size_t chosen = 0;
    for (Piece* piece = ranges_.next_smaller_free(nullptr);
         piece != nullptr && chosen < wanted && piece->range.size >= smallest_piece;) {
        // What is left of this piece lands in a bin that is still to come, or in one that is past.
        Piece* next = ranges_.next_smaller_free(piece);
        const Range part = releasable_part(*piece, wanted - chosen);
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

Result<size_t> Arena::trim(size_t keep) {
    const Lock lock(mutex_);
    return release_free(ranges_.free_bytes() - std::min(keep, ranges_.free_bytes()), 0);
}

Result<Block> Arena::access(uintptr_t address, Access access) {
    const Lock lock(mutex_);
    Piece* piece = ranges_.containing(address);
    if (piece == nullptr) {
        return fail_not_live(address, access);
    }
    const Block block{piece->range, piece, false, status_of(*piece)};
    auto next = status_after(block, address, access);
    UMF_TRY(next);
    set_status(*piece, *next);
    return block;
}

void Arena::restore(const Block& block) {
    const Lock lock(mutex_);
    set_status(*static_cast<Piece*>(block.record), block.status);
}

PoolUsage Arena::usage() {
    const Lock lock(mutex_);
    return {.live_blocks = block_count_, .live_bytes = block_bytes_};
}

void Arena::for_each_live_block(FunctionRef<void(Range)> visit) {
    const Lock lock(mutex_);
    for (const Piece& piece : ranges_.pieces()) {
        if (is_live(status_of(piece))) {
            visit(piece.range);
        }
    }
}

} // namespace umf::heap
