#include "heap/claimed_blocks.hpp"

#include "core/call_context.hpp"
#include "core/storage.hpp"

#include <bit>

namespace umf::heap {
namespace {

// The tag of an entry that is no block; those of the others are their BlockStatus.
constexpr auto kOld = static_cast<uint8_t>(BlockStatus::Free);
constexpr auto kLive = static_cast<uint8_t>(BlockStatus::Live);
constexpr auto kWithdrawn = static_cast<uint8_t>(BlockStatus::Withdrawn);

// What heaps ask their providers for. A shorter gap would lie unused there, and the file would
// grow.
constexpr size_t kUsualRegion = 2 * kMiB;
constexpr size_t kLeastAlignment = 16;

// Eight bins to each doubling.
size_t bin_of(size_t size) {
    const auto shift = static_cast<size_t>(std::bit_width(size | 15)) - 4;
    return 8 * shift + (size >> shift);
}

size_t least_size_in(size_t bin) {
    return bin < 16 ? bin : (8 + bin % 8) << (bin / 8 - 1);
}

Range between(uintptr_t base, uintptr_t end) {
    return base < end ? Range{base, end - base} : Range{};
}

Range usable_part(Range gap) {
    return between(round_up(gap.base, kLeastAlignment), gap.end());
}

} // namespace

// Make and destroy it with the lock held.
class [[nodiscard]] ClaimedBlocks::Turn : Pinned {
public:
    explicit Turn(ClaimedBlocks& blocks) UMF_UNCHECKED_LOCKS : blocks_(blocks) {
        while (blocks_.reshaping_) {
            blocks_.reshaping_ended_.wait(blocks_.mutex_);
        }
        blocks_.reshaping_.set();
    }
    ~Turn() {
        blocks_.reshaping_.clear();
        blocks_.reshaping_ended_.notify_all();
    }

private:
    ClaimedBlocks& blocks_;
};

ClaimedBlocks::ClaimedBlocks(Regions& regions, bool shares_provider)
    : regions_(regions), page_(std::max<size_t>(regions.provider().min_page_size_or_zero(), 1)),
      unit_(shares_provider ? page_ : round_up(kUsualRegion, page_)) {
    regions.expect_reshaping();
}

Result<void*> ClaimedBlocks::claim(Range offsets) {
    Storage& storage = *regions_.provider().storage();
    const Lock lock(mutex_);
    std::optional<Turn> turn;
    for (;;) {
        const auto address = storage.address_at(offsets);
        const Range block{address.value_or(0), offsets.size};
        const Span* span = address ? spans_.containing(block.base) : nullptr;
        if (span != nullptr && span->range.covers(block) && (turn || !reshaping_)) [[likely]] {
            const umf_result_t result = carve(block);
            if (result == kInvalidArgument) {
                return fail(result, "the %zu bytes at offset %zu overlap a live block",
                            offsets.size, offsets.base);
            }
            UMF_TRY(result);
            return block.pointer();
        }
        if (turn) {
            UMF_TRY(extend_towards(offsets));
        } else {
            turn.emplace(*this);
        }
    }
}

// One step towards a region that has all of the offsets.
umf_result_t ClaimedBlocks::extend_towards(Range offsets) {
    const auto address = regions_.provider().storage()->address_at(offsets);
    const Span* span = address ? spans_.containing(*address) : nullptr;
    if (span != nullptr && spans_.containing(span->range.end()) != nullptr) {
        return join_at(span->range.end()) == kOk
                   ? kOk
                   : fail(kNotSupported,
                          "the block lies across two regions that can't be joined, "
                          "since %s; claim before adding observers or exporting",
                          ErrorText(last_error_text()).c_str());
    }
    const uint64_t from = offsets.base + (span != nullptr ? span->range.end() - *address : 0);
    const umf_result_t result = add_region(offsets, from, unit_);
    // The last pages of a budget or a disk need not make a whole unit.
    return result == kOutOfMemory && unit_ != page_ ? add_region(offsets, from, page_) : result;
}

umf_result_t ClaimedBlocks::add_region(Range offsets, uint64_t from, size_t unit) {
    Provider& provider = regions_.provider();
    auto span = make<Span>();
    UMF_TRY(span);
    Range range;
    bool old = false;
    {
        const Unlock unlocked(mutex_);
        UMF_TRY(provider.storage()->find_claimable(offsets, from, unit).store(&range));
        UMF_TRY(provider.claim(range).store(&old));
        if (const umf_result_t adopted = regions_.adopt(range, false); adopted != kOk) {
            const KeepContents unclaimed(old);
            report_cleanup(provider.free(range.pointer(), range.size));
            return adopted;
        }
    }
    if (const umf_result_t listed = old ? table_.insert(range, kOld) : kOk; listed != kOk) {
        const Unlock unlocked(mutex_);
        const KeepContents unclaimed;
        report_cleanup(regions_.free(range.pointer(), range.size));
        return listed;
    }
    (*span)->range = range;
    spans_.insert(*span->release());
    // Where these fail, only a claim that lies across needs to know.
    join_at(range.end());
    join_at(range.base);
    list_gap(gap_at(range.base));
    return kOk;
}

umf_result_t ClaimedBlocks::join_at(uintptr_t address) {
    Span* lower = spans_.containing(address - 1);
    Span* upper = spans_.starting_at(address);
    if (lower == nullptr || upper == nullptr) {
        return kInvalidArgument;
    }
    {
        const Unlock unlocked(mutex_);
        UMF_TRY(regions_.merge_at(address));
    }
    spans_.remove(*upper);
    lower->range.size += Owned<Span>(upper)->range.size;
    list_gaps_beside({address, 0});
    return kOk;
}

umf_result_t ClaimedBlocks::split_at(uintptr_t address) {
    Span* lower = spans_.containing(address);
    if (lower == nullptr || lower->range.base == address) {
        return kOk;
    }
    auto upper = make<Span>();
    UMF_TRY(upper);
    {
        const Unlock unlocked(mutex_);
        UMF_TRY(regions_.split_at(address));
    }
    (*upper)->range = between(address, lower->range.end());
    lower->range = between(lower->range.base, address);
    spans_.insert_after(lower, *upper->release());
    return kOk;
}

umf_result_t ClaimedBlocks::cut_old_at(uintptr_t address) {
    const RangeTable::Entry* entry = table_.containing(address);
    if (entry == nullptr || entry->base == address) {
        return kOk;
    }
    return table_.retag(between(address, entry->range().end()), kOld, kOld).code();
}

umf_result_t ClaimedBlocks::carve(Range block) {
    auto was_old = table_.retag(block, kOld, kLive);
    UMF_TRY(was_old);
    if (*was_old) [[likely]] {
        count(block);
        return kOk;
    }
    for (const RangeTable::Entry* entry = table_.at_or_before(block.last());
         entry != nullptr && entry->range().end() > block.base;
         entry = entry->base > block.base ? table_.at_or_before(entry->base - 1) : nullptr) {
        if (entry->tag() != kOld) {
            return kInvalidArgument;
        }
    }
    UMF_TRY(cut_old_at(block.end()));
    UMF_TRY(cut_old_at(block.base));
    RangeTable::Entry* first = table_.containing(block.base);
    if (first != nullptr) {
        *first = {block, kLive};
    } else {
        UMF_TRY(table_.insert(block, kLive));
    }
    for (const RangeTable::Entry* next = nullptr;
         (next = table_.after(block.base)) != nullptr && block.contains(next->base);) {
        table_.remove(next->base);
    }
    count(block);
    list_gaps_beside(block);
    return kOk;
}

void ClaimedBlocks::count(Range block) {
    ++usage_.live_blocks;
    usage_.live_bytes += block.size;
    live_.add(regions_.live_blocks, block.size);
}

// Empty unless the address is in one.
Range ClaimedBlocks::gap_at(uintptr_t address) {
    const Span* span = spans_.containing(address);
    const RangeTable::Entry* lower = table_.at_or_before(address);
    if (span == nullptr || (lower != nullptr && lower->range().contains(address))) {
        return {};
    }
    const RangeTable::Entry* upper = table_.after(address);
    return between(std::max(span->range.base, lower != nullptr ? lower->range().end() : 0),
                   std::min(span->range.end(), upper != nullptr ? upper->base : UINTPTR_MAX));
}

void ClaimedBlocks::for_each_gap(FunctionRef<void(Range)> visit) {
    const Span* span = spans_.first();
    uintptr_t done = 0;
    const auto advance = [&](Range taken) {
        for (; span != nullptr; span = AddressTree<Span>::next(*span)) {
            const Range gap =
                between(std::max(done, span->range.base), std::min(taken.base, span->range.end()));
            if (gap.size != 0) {
                visit(gap);
            }
            if (span->range.end() > taken.base) {
                break;
            }
        }
        done = taken.end();
    };
    table_.for_each([&](const RangeTable::Entry& entry) { advance(entry.range()); });
    advance({UINTPTR_MAX, 0});
}

// With no memory for the list, the gap lies unused until it changes.
void ClaimedBlocks::list_gap(Range gap) {
    has_free_pages_ |= round_up(gap.base, page_) + page_ <= gap.end();
    const Range usable = usable_part(gap);
    const size_t bin = bin_of(usable.size);
    if (usable.size >= kLeastAlignment && bins_[bin].push_back(usable.base) == kOk) {
        ++listed_gaps_;
        gap_bound_.store(std::max(gap_bound_.load(), least_size_in(bin + 1)),
                         std::memory_order_relaxed);
    }
}

void ClaimedBlocks::list_gaps_beside(Range range) {
    list_gap(gap_at(range.base - 1));
    list_gap(gap_at(range.end()));
}

void ClaimedBlocks::list_gaps_afresh() {
    for (Vector<uintptr_t>& bin : bins_) {
        bin.clear();
    }
    listed_gaps_ = 0;
    gap_bound_ = 0;
    for_each_gap([&](Range gap) UMF_UNCHECKED_LOCKS { list_gap(gap); });
}

void* ClaimedBlocks::allocate(size_t size, size_t alignment) {
    const Lock lock(mutex_);
    size_t bound = std::min(gap_bound_.load(), least_size_in(bin_of(size)));
    for (size_t bin = bin_of(size); may_fit(least_size_in(bin)); ++bin) {
        for (Vector<uintptr_t>& starts = bins_[bin]; !starts.empty(); --listed_gaps_) {
            const Range gap = usable_part(gap_at(starts.back()));
            if (gap.base != starts.back() || bin_of(gap.size) != bin) {
                starts.pop_back();
                continue;
            }
            const Range block{round_up(gap.base, std::max(alignment, kLeastAlignment)), size};
            if (!gap.covers(block) || table_.insert(block, kLive) != kOk) {
                bound = least_size_in(bin + 1);
                break;
            }
            starts.pop_back();
            --listed_gaps_;
            count(block);
            list_gap(between(gap.base, block.base));
            list_gap(between(block.end(), gap.end()));
            return block.pointer();
        }
    }
    gap_bound_.store(bound, std::memory_order_relaxed);
    return nullptr;
}

// A whole region, or at least that many bytes of whole pages; else empty.
Range ClaimedBlocks::returnable_at(uintptr_t address, size_t least) {
    const Range gap = gap_at(address);
    const Range pages = between(round_up(gap.base, page_), round_down(gap.end(), page_));
    return pages.size >= least || (gap.size != 0 && gap == spans_.containing(address)->range)
               ? pages
               : Range{};
}

bool ClaimedBlocks::give_back(uintptr_t address, size_t least) {
    if (returnable_at(address, least).size == 0) {
        return false;
    }
    const Turn turn(*this);
    const Range pages = returnable_at(address, least);
    // The entry keeps allocations out meanwhile.
    if (pages.size == 0 || table_.insert(pages, kWithdrawn) != kOk) {
        return false;
    }
    const bool is_apart = split_at(pages.base) == kOk && split_at(pages.end()) == kOk;
    table_.remove(pages.base);
    if (is_apart) {
        // It leaves first: once freed, its address may at once be a large block's.
        const Owned<Span> span(spans_.starting_at(pages.base));
        spans_.remove(*span);
        list_gaps_beside(pages);
        const Unlock unlocked(mutex_);
        report_cleanup(regions_.free(pages.pointer(), pages.size));
    } else {
        list_gap(gap_at(pages.base));
        list_gaps_beside(pages);
    }
    return is_apart;
}

bool ClaimedBlocks::give_back_all(size_t least) {
    Vector<uintptr_t> starts;
    for_each_gap(
        [&](Range gap) { report_cleanup(gap.size >= page_ ? starts.push_back(gap.base) : kOk); });
    bool any = false;
    for (const uintptr_t start : starts) {
        any |= give_back(start, least);
    }
    return any;
}

umf_result_t ClaimedBlocks::release_old() {
    const Lock lock(mutex_);
    table_.remove_tagged(kOld);
    list_gaps_afresh();
    give_back_all(kUsualRegion);
    return kOk;
}

bool ClaimedBlocks::trim() {
    const Lock lock(mutex_);
    return std::exchange(has_free_pages_, false) &&
           regions_.provider().check_not_parents() == kOk && give_back_all(page_);
}

bool ClaimedBlocks::covers(uintptr_t address) {
    const Lock lock(mutex_);
    return spans_.containing(address) != nullptr;
}

Result<Block> ClaimedBlocks::access(uintptr_t address, Access access) {
    const Lock lock(mutex_);
    RangeTable::Entry* entry = table_.containing(address);
    if (entry == nullptr) {
        return fail_not_live(address, access);
    }
    const Block block{.range = entry->range(),
                      .status = static_cast<BlockStatus>(entry->tag()),
                      .among_claims = true};
    auto next = status_after(block, address, access);
    UMF_TRY(next);
    *entry = {block.range, static_cast<uint8_t>(*next)};
    return block;
}

void ClaimedBlocks::restore(const Block& block) {
    const Lock lock(mutex_);
    *table_.containing(block.range.base) = {block.range, static_cast<uint8_t>(block.status)};
}

umf_result_t ClaimedBlocks::release(const Block& block) {
    constexpr size_t kSpareListings = 1024;
    const Lock lock(mutex_);
    table_.remove(block.range.base);
    --usage_.live_blocks;
    usage_.live_bytes -= block.range.size;
    live_.subtract(regions_.live_blocks, block.range.size);
    const Range gap = gap_at(block.range.base);
    list_gap(gap);
    if (listed_gaps_ > 3 * (table_.size() + regions_.bytes() / page_) + kSpareListings) {
        list_gaps_afresh();
    }
    if (gap.size >= page_ && regions_.provider().check_not_parents() == kOk) {
        give_back(gap.base, kUsualRegion);
    }
    return kOk;
}

PoolUsage ClaimedBlocks::usage() {
    const Lock lock(mutex_);
    return usage_;
}

void ClaimedBlocks::for_each_live_block(FunctionRef<void(Range)> visit) {
    const Lock lock(mutex_);
    table_.for_each([&](const RangeTable::Entry& entry) {
        if (is_live(static_cast<BlockStatus>(entry.tag()))) {
            visit(entry.range());
        }
    });
}

// Old bytes must stay even where no block is live.
umf_result_t ClaimedBlocks::finish() {
    umf_result_t result = kOk;
    for (const Span& span : spans_) {
        const KeepContents in_use(gap_at(span.range.base) != span.range);
        keep_first_failure(result, regions_.free(span.range.pointer(), span.range.size));
    }
    spans_.delete_all();
    return result;
}

} // namespace umf::heap
