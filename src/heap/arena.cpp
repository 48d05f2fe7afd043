#include "heap/arena.hpp"

#include "utils/os/huge_pages.hpp"
#include "utils/os/system.hpp"

#include <algorithm>
#include <bit>

namespace umf::heap {
namespace {

constexpr size_t kLeastAlignment = 16;

// Where there is room, big blocks lie on a coarse grid. The first pages of blocks, which are the
// ones most often touched, are then the same few over and over, and stay resident and in the TLB.
constexpr size_t kGrid = 32 * kKiB;
constexpr size_t kLeastOnGrid = 2 * kMiB;

// Slabs are soon written to all over, so beyond this many bytes of them, huge pages waste little.
constexpr size_t kSlabBytesBeforeHugePages = 6 * kMiB;

// The lock is crowded if it is found taken so often within that time.
constexpr uint32_t kCrowdedWaits = 256;
constexpr uint64_t kCrowdedMs = 8;

// Before it grows, an arena of the system's memory returns dirty pieces beyond this many bytes, and
// beyond as many as are in use.
constexpr size_t kDirtyBeforeShedding = 128 * kMiB;

// A block grows into clean pages only while dirty ones are fewer than this many times its size.
constexpr size_t kDirtyBeforeMoving = 4;

// The regions of several arenas lie between each other and can't join, so each must be long.
constexpr size_t kCrowdedStep = 64 * kMiB;
constexpr size_t kCrowdedSlack = 8 * kMiB;

// A piece that is taken but not a block, such as a slab, has the status Free.
BlockStatus status_of(const Piece& piece) {
    return piece.free ? BlockStatus::Free : static_cast<BlockStatus>(piece.tag);
}

void set_status(Piece& piece, BlockStatus status) {
    piece.tag = static_cast<uint8_t>(status);
}

} // namespace

Arena::Arena(Regions& regions, const ArenaSpec& spec, bool crowded)
    : regions_(regions), spec_(spec), page_(regions.provider().min_page_size_or_zero()),
      is_virtual_(regions.provider().traits().zeroed),
      sheds_(!spec.keep_all && !regions.provider().traits().prefers_growth), crowded_(crowded),
      live_total_(crowded ? own_live_ : regions.live_blocks),
      split_unit_(regions.provider().has_split_and_merge() ? page_ : 0),
      provider_alignment_(std::max(alignment_of(page_), kSlabAlignment)),
      grows_in_place_(is_virtual_) {
    if (regions.provider().has_split_and_merge()) {
        regions.expect_reshaping();
    }
    own_live_.become_part_of(regions.live_blocks, kCrowdedSlack);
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

umf_result_t Arena::add_extent(Range range, bool clean) {
    const bool is_first = ranges_.total_bytes() == 0;
    UMF_TRY(ranges_.add_extent(range, clean));
    os::forbid_access(range);
    const bool is_last = ranges_.pieces().last()->range == range;
    join_at(range.end());
    grows_in_place_ = (join_at(range.base) && is_last) || (is_first && is_virtual_);
    return kOk;
}

umf_result_t Arena::grow(size_t least, size_t extra) {
    if (spec_.granularity > kLargestRequest) {
        return fail(kOutOfMemory, "a granularity of %zu is more than any memory",
                    spec_.granularity);
    }
    const size_t needed = round_up(least, spec_.granularity);
    size_t size = needed + round_down(extra, spec_.granularity);
    void* memory = nullptr;
    {
        const Unlock unlocked(mutex_);
        umf_result_t result = regions_.alloc(size, spec_.request_alignment, &memory);
        // The last pages of a buffer or a budget need not make a granule.
        for (const size_t smaller : {needed, page_ != 0 ? round_up(least, page_) : needed}) {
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
    provider_alignment_ = std::min(provider_alignment_, alignment_of(address_of(memory)));
    if (const umf_result_t added = add_extent({address_of(memory), size}, is_virtual_);
        added != kOk) {
        const Unlock unlocked(mutex_);
        report_cleanup(regions_.free(memory, size));
        return added;
    }
    policy_.note_growth(size);
    return kOk;
}

// The free bytes, fewer than `wanted`, that new memory is expected to join. If it does not, the
// next round asks for all.
size_t Arena::free_tail(size_t wanted) const {
    const Piece* last = ranges_.pieces().last();
    return grows_in_place_ && last != nullptr && last->free ? std::min(last->range.size, wanted - 1)
                                                            : 0;
}

UMF_INLINE Result<Piece*> Arena::take(size_t size, size_t alignment, bool is_block) {
    const bool on_grid = is_virtual_ && is_block && size >= kLeastOnGrid && alignment < kGrid;
    for (umf_result_t grown = kOk;;) {
        auto piece = on_grid ? ranges_.take_quickly(round_up(size, kGrid), kGrid) : nullptr;
        if (piece && *piece == nullptr) {
            piece = grown == kOk ? ranges_.take_quickly(size, alignment)
                                 : ranges_.take(size, alignment);
        }
        if (!piece || *piece != nullptr) [[likely]] {
            policy_.note_taken(holding(), size);
            return piece;
        }
        UMF_TRY(grown);
        // If the new memory is worse aligned than any before, the next round asks for more.
        const size_t least = size + alignment - std::min(alignment, provider_alignment_);
        const auto plan = policy_.plan_growth(holding(), least - free_tail(least));
        const size_t tolerated =
            std::min(holding().dirty, std::max(holding().used(), kDirtyBeforeShedding));
        if (const size_t shed = is_virtual_ ? holding().dirty - tolerated : plan.shed;
            shed != 0 && sheds_) {
            report_cleanup(release_free(shed, spec_.granularity).code());
        }
        // Each new mapping stalls every thread's page faults, so the system is asked seldom.
        const bool may_overshoot = is_virtual_ || (is_block && size > spec_.granularity / 32);
        const size_t extra = std::max(may_overshoot ? plan.extra : 0, crowded() ? kCrowdedStep : 0);
        grown = grow(least - free_tail(least), extra);
    }
}

// More arenas would hold more of a device's or a file's memory, where the system's costs nothing.
void Arena::note_wait() {
    if (++waits_ == kCrowdedWaits) {
        const uint64_t now = os::monotonic_milliseconds();
        crowded_ =
            crowded() || (now - std::exchange(waits_since_ms_, now) <= kCrowdedMs && is_virtual_);
        waits_ = 0;
    }
}

Result<Arena::Allocation> Arena::allocate(size_t size, size_t alignment) {
    if (size > kLargestRequest || alignment > kLargestRequest) {
        return fail(kOutOfMemory, "%zu bytes aligned to %zu are more than any memory", size,
                    alignment);
    }
    size = round_up(size, std::clamp(alignment, kBlockGranule, kSlabAlignment));
    const bool waits = mutex_.is_held();
    const Lock lock(mutex_);
    if (waits) [[unlikely]] {
        note_wait();
    }
    auto piece = take(size, std::max(alignment, kLeastAlignment), true);
    UMF_TRY(piece);
    set_status(**piece, BlockStatus::Live);
    ++block_count_;
    block_bytes_ += (*piece)->range.size;
    live_.add(live_total_, (*piece)->range.size);
    const Allocation allocation{(*piece)->range, std::exchange((*piece)->clean, {})};
    if (checked_) [[unlikely]] {
        os::allow_access(allocation.range);
    }
    return allocation;
}

Result<uintptr_t> Arena::acquire_slab(size_t size) {
    return acquire_range(size, kSlabAlignment, true);
}

Result<uintptr_t> Arena::acquire_range(size_t size, size_t alignment, bool dense) {
    const bool waits = mutex_.is_held();
    const Lock lock(mutex_);
    if (waits) [[unlikely]] {
        note_wait();
    }
    auto piece = take(size, alignment, false);
    UMF_TRY(piece);
    const Range range = (*piece)->range;
    const Range clean = std::exchange((*piece)->clean, {});
    const uintptr_t first = round_down(range.last(), os::kUsualHugePage);
    const size_t slab_bytes = holding().used() - block_bytes_;
    // The slab is the first to reach into a huge page that is clean.
    if (const Piece* next = (*piece)->in_order.next;
        dense && is_virtual_ && clean.contains(first) && !dense_.contains(first) &&
        !RangeAllocator::ends_extent(**piece) && next->free && next->clean.base == range.end() &&
        next->clean.end() >= first + os::kUsualHugePage &&
        slab_bytes >= kSlabBytesBeforeHugePages) {
        const size_t size =
            std::min(next->clean.end() - first, std::max(slab_bytes / 4, os::kUsualHugePage));
        const Range huge{first, round_down(size, os::kUsualHugePage)};
        const bool follows = std::exchange(dense_, huge).end() == huge.base;
        const Unlock unlocked(mutex_);
        regions_.expect_dense_use(huge, follows);
    }
    return range.base;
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

bool Arena::release_slab(Range memory) {
    const Lock lock(mutex_);
    Piece* piece = ranges_.taken_at(memory.base);
    if (piece != nullptr) {
        give_back(*piece);
    }
    return piece != nullptr;
}

UMF_INLINE void Arena::end_block(Piece& piece) {
    --block_count_;
    block_bytes_ -= piece.range.size;
    live_.subtract(live_total_, piece.range.size);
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
    if (size > kLargestRequest) {
        return false;
    }
    size = round_up(size, kBlockGranule);
    const Lock lock(mutex_);
    Piece& piece = *static_cast<Piece*>(block.record);
    // Growing into new pages would leave ever more of the used ones idle.
    const Piece* next = piece.in_order.next;
    if (is_virtual_ && size > piece.range.size &&
        ranges_.dirty_bytes() / kDirtyBeforeMoving > size &&
        (next == nullptr || (next->free && (next->clean.contains(piece.range.base + size - 1) ||
                                            next->range.end() < piece.range.base + size)))) {
        return false;
    }
    if (!ranges_.resize_in_place(piece, size)) {
        // At the arena's top, new memory may follow the block.
        const Piece* last = ranges_.pieces().last();
        const bool on_top = last == &piece || (last == piece.in_order.next && last->free);
        if (!on_top || !grows_in_place_ || last->range.end() - piece.range.base >= size) {
            return false;
        }
        const size_t least = size - (last->range.end() - piece.range.base);
        if (grow(least, policy_.plan_growth(holding(), least).extra) != kOk ||
            !ranges_.resize_in_place(piece, size)) {
            return false;
        }
    }
    piece.clean = {};
    if (checked_) [[unlikely]] {
        os::forbid_access(block.range);
        os::allow_access(piece.range);
    }
    block_bytes_ += piece.range.size - block.range.size;
    live_.subtract(live_total_, block.range.size);
    live_.add(live_total_, piece.range.size);
    policy_.note_taken(holding(), 0);
    return true;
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
