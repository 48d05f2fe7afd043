#include "ipc/pool_exports.hpp"

namespace umf::ipc {

constinit Mutex exports_mutex;

namespace {

// A wide window is the cells of this size that its first block touches, within its region.
constexpr size_t kWideCell = 64 * kMiB;

constinit Immortal<Owned<ExportTable>> the_table;
constinit ForkHandler fork_handler{.in_child = [] { the_table->reset(); }};

// A slow path must not wait for an export, and makes do with the previous answer.
uint64_t count_releases() {
    static constinit std::atomic<uint64_t> seen{0};
    if (!exports_mutex.is_held()) {
        const Lock lock(exports_mutex);
        seen.store(*the_table ? export_table().release_count() : 0, std::memory_order_relaxed);
    }
    return seen.load(std::memory_order_relaxed) + returned_loans.load(std::memory_order_relaxed);
}

// Loans come first, since a borrower takes its own hold before it ends one.
bool is_held(ExportedBlock& block) UMF_REQUIRES(exports_mutex) {
    for (Loan& loan : block.loans) {
        if (loan.outstanding()) {
            return true;
        }
        loan.end();
    }
    return export_table().held(block.header.block_slot);
}

// Consumers drop a revoked window's mapping, so that waits until no handle leads to it.
void settle(Window& window, PoolExports::Ended& ended) UMF_REQUIRES(exports_mutex) {
    if (!window.current && window.live_blocks == 0 && !std::exchange(window.revoked, true)) {
        export_table().revoke(window.entry.slot, true);
    }
    if (!window.current && window.users == 0) {
        export_table().remove(window.entry.slot);
        ended.push_back(window);
    }
}

// For a freed block.
void forget(AddressTree<ExportedBlock>& blocks, ExportedBlock& block, PoolExports::Ended& ended)
    UMF_REQUIRES(exports_mutex) {
    const Owned<ExportedBlock> record(&block);
    for (Loan& loan : block.loans) {
        loan.end();
    }
    blocks.remove(block);
    export_table().remove(block.header.block_slot);
    --block.window->users;
    settle(*block.window, ended);
}

} // namespace

umf_result_t provide_table() {
    on_fork(fork_handler);
    Owned<ExportTable> made;
    const Lock lock(exports_mutex);
    if (!*the_table) {
        const Unlock unlocked(exports_mutex);
        UMF_TRY(ExportTable::create().store(&made));
    }
    if (!*the_table) {
        *the_table = std::move(made);
        export_table().show_life_sign();
        count_ended_holds = count_releases;
    }
    return kOk;
}

ExportTable& export_table() {
    return **the_table;
}

Window::~Window() {
    if (!exported_in.inherited()) {
        report_cleanup(provider.put_ipc_blob(blob.data()));
    }
}

PoolExports::Ended::~Ended() {
    while (Window* window = pop_front()) {
        delete window;
    }
}

// Destroyed while pending, it leaves the block listed, and so the block's range is held in turn.
class PoolExports::BlockHolders final : public Fence {
public:
    BlockHolders(PoolExports& exports, uintptr_t address) : exports_(exports), address_(address) {}

    FenceStatus query() override {
        Ended ended;
        const Lock lock(exports_mutex);
        ExportedBlock* block = made_in_.inherited() ? nullptr : exports_.first_in({address_, 1});
        if (block != nullptr && is_held(*block)) {
            return FenceStatus::Pending;
        }
        if (block != nullptr) {
            forget(exports_.blocks_, *block, ended);
        }
        return FenceStatus::Complete;
    }

private:
    PoolExports& exports_;
    uintptr_t address_;
    ProcessStamp made_in_;
};

// What is left of the exports of a range that has left its pool.
class PoolExports::RangeHolders final : public Fence {
public:
    ~RangeHolders() override { forget_unheld(true); }

    // It stops at the first that is held, so a query costs little however many there are.
    FenceStatus query() override {
        return forget_unheld(false) ? FenceStatus::Complete : FenceStatus::Pending;
    }

    AddressTree<ExportedBlock> blocks;
    // One that is a whole region, which a consumer may hold for as long as it maps it.
    Window* window = nullptr;

private:
    bool forget_unheld(bool and_held) {
        if (made_in_.inherited()) {
            return true;
        }
        Ended ended;
        const Lock lock(exports_mutex);
        while (!blocks.empty() && (and_held || !is_held(*blocks.first()))) {
            forget(blocks, *blocks.first(), ended);
        }
        if (blocks.empty() && window != nullptr &&
            (and_held || !export_table().held(window->entry.slot))) {
            --window->users;
            settle(*std::exchange(window, nullptr), ended);
        }
        return blocks.empty() && window == nullptr;
    }

    ProcessStamp made_in_;
};

PoolExports::~PoolExports() {
    constexpr Range kEverything{0, SIZE_MAX};
    revoke(kEverything);
    report_cleanup(detach(kEverything).code());
}

void PoolExports::forget_if_inherited() {
    if (!made_in_.inherited()) [[likely]] {
        return;
    }
    for (ExportedBlock& block : blocks_) {
        if (--block.window->users == 0 && !block.window->current) {
            delete block.window;
        }
    }
    blocks_.delete_all();
    windows_.delete_all();
    live_ = {};
    hand_overs = {};
    totals_ = {};
    made_in_ = {};
}

const ExportedBlock* PoolExports::first_from(uintptr_t address) {
    return first_in({address, SIZE_MAX - address});
}

// No block lies across the start of any range that is asked for.
ExportedBlock* PoolExports::first_in(Range range) {
    forget_if_inherited();
    ExportedBlock* block = blocks_.at_or_before(range.base);
    if (block == nullptr || block->range.base != range.base) {
        block = block != nullptr ? AddressTree<ExportedBlock>::next(*block) : blocks_.first();
    }
    return block != nullptr && range.contains(block->range.base) ? block : nullptr;
}

void PoolExports::retire(Window& window, Ended& ended) {
    windows_.remove(window);
    window.current = false;
    settle(window, ended);
}

void PoolExports::revoke_block(ExportedBlock& block, Ended& ended) {
    if (std::exchange(block.freed, true)) {
        return;
    }
    live_.remove(block);
    for (Loan& loan : block.loans) {
        loan.owner_has_it = false;
    }
    --totals_.blocks;
    totals_.bytes -= block.range.size;
    export_table().revoke(block.header.block_slot, false);
    Window& window = *block.window;
    // A narrow window keeps its pages alive in consumers, so it goes with its last block.
    if (--window.live_blocks == 0 && window.current && granule_ != 0 && !wide_) {
        retire(window, ended);
    } else {
        settle(window, ended);
    }
}

Result<Owned<Fence>> PoolExports::end_block(uintptr_t address) {
    Ended ended;
    const Lock lock(exports_mutex);
    ExportedBlock* block = made_in_.inherited() ? nullptr : live_.find(address);
    if (block == nullptr) {
        return Owned<Fence>();
    }
    auto holders = make<BlockHolders>(*this, address);
    UMF_TRY(holders);
    revoke_block(*block, ended);
    if (is_held(*block)) {
        return Owned<Fence>(std::move(*holders));
    }
    forget(blocks_, *block, ended);
    return Owned<Fence>();
}

bool PoolExports::allows_reshaping(Range region, uintptr_t address) {
    Ended ended;
    const Lock lock(exports_mutex);
    if (granule_ != 0) {
        forget_if_inherited();
        const ExportedBlock* block = blocks_.containing(address);
        return block == nullptr || block->range.base == address;
    }
    if (first_in(region) != nullptr) {
        return false;
    }
    Window* window = windows_.starting_at(region.base);
    if (window != nullptr && !std::exchange(window->revoked, true)) {
        export_table().revoke(window->entry.slot, true);
    }
    if (window != nullptr && export_table().held(window->entry.slot)) {
        return false;
    }
    if (window != nullptr) {
        retire(*window, ended);
    }
    return true;
}

void PoolExports::revoke(Range range) {
    Ended ended;
    const Lock lock(exports_mutex);
    for (ExportedBlock* block = first_in(range); block && range.contains(block->range.base);
         block = AddressTree<ExportedBlock>::next(*block)) {
        revoke_block(*block, ended);
    }
    Window* window = windows_.at_or_before(range.last());
    while (window != nullptr && (range.contains(window->range.base) ||
                                 range.base - window->range.base < longest_window_)) {
        Window& passed = *std::exchange(window, AddressTree<Window>::previous(*window));
        if (passed.range.last() < range.base) {
            continue;
        }
        if (granule_ != 0) {
            retire(passed, ended);
        } else if (!std::exchange(passed.revoked, true)) {
            export_table().revoke(passed.entry.slot, true);
        }
    }
}

Exports::Stretch PoolExports::first_stretch(Range range) {
    Ended ended;
    const Lock lock(exports_mutex);
    const size_t unit = granule_ != 0 ? granule_ : range.size;
    size_t held_end = 0;
    for (ExportedBlock* next = first_in(range); next && range.contains(next->range.base);) {
        ExportedBlock& block = *std::exchange(next, AddressTree<ExportedBlock>::next(*next));
        const size_t offset = block.range.base - range.base;
        if (held_end != 0 && (round_down(offset, unit) > held_end || held_end == range.size)) {
            break;
        }
        if (!is_held(block)) {
            forget(blocks_, block, ended);
        } else if (held_end == 0 && offset >= unit) {
            return {round_down(offset, unit), false};
        } else {
            held_end = std::min(round_up(offset + block.range.size, unit), range.size);
        }
    }
    const Window* window = granule_ == 0 ? windows_.starting_at(range.base) : nullptr;
    return held_end != 0 ? Stretch{held_end, true}
                         : Stretch{range.size, window && export_table().held(window->entry.slot)};
}

Result<Owned<Fence>> PoolExports::detach(Range range) {
    Owned<RangeHolders> holders;
    {
        Ended ended;
        const Lock lock(exports_mutex);
        forget_if_inherited();
        Window* window = windows_.starting_at(range.base);
        // What nobody holds must go back even when bookkeeping memory has run out.
        if (first_in(range) == nullptr && !(window && export_table().held(window->entry.slot))) {
            if (window != nullptr) {
                retire(*window, ended);
            }
            return Owned<Fence>();
        }
        UMF_TRY(make<RangeHolders>().store(&holders));
        while (ExportedBlock* block = first_in(range)) {
            blocks_.remove(*block);
            holders->blocks.insert(*block);
        }
        if (window != nullptr) {
            ++window->users;
            holders->window = window;
            retire(*window, ended);
        }
    }
    return Owned<Fence>(holders->query() == FenceStatus::Pending ? holders.release() : nullptr);
}

Exports::Totals PoolExports::totals() {
    const Lock lock(exports_mutex);
    forget_if_inherited();
    Totals totals = totals_;
    for (Loan& loan : hand_overs) {
        totals.unopened_hand_overs += loan.outstanding() ? 1 : 0;
    }
    return totals;
}

Range PoolExports::window_bounds(Range block, Range region) const {
    if (granule_ == 0) {
        return region;
    }
    const size_t unit = wide_ ? round_up(kWideCell, granule_) : granule_;
    const uintptr_t first = std::max(round_down(block.base, unit), region.base);
    return {first, std::min(round_up(block.end(), unit), region.end()) - first};
}

Window* PoolExports::find_window(Range block, Range bounds) {
    forget_if_inherited();
    Window* window = windows_.at_or_before(block.base);
    const bool fits = window != nullptr && !window->revoked && !is_outdated(*window) &&
                      (wide_ ? window->range.covers(block) : window->range == bounds);
    return fits ? window : nullptr;
}

Result<Window*> PoolExports::add_window(Owned<Window>& window, Ended& ended) {
    UMF_TRY(export_table().add().store(&window->entry));
    // The search for a block's window must meet this one first.
    const uintptr_t last = wide_ ? window->range.last() : window->range.base;
    for (Window* old = windows_.at_or_before(last);
         old != nullptr && old->range.base >= window->range.base;) {
        Window& passed = *std::exchange(old, AddressTree<Window>::previous(*old));
        if (passed.range.base == window->range.base || window->range.covers(passed.range)) {
            retire(passed, ended);
        }
    }
    window->table_secret = export_table().route().secret;
    window->current = true;
    longest_window_ = std::max(longest_window_, window->range.size);
    windows_.insert(*window);
    return window.release();
}

void PoolExports::renew(ExportedBlock& block, Window& window, Ended& ended) {
    HandleHeader& header = block.header;
    header.length = static_cast<uint32_t>(sizeof header + window.blob.size());
    header.window_slot = window.entry.slot;
    header.table = export_table().route();
    header.window_generation = window.entry.generation;
    header.window_size = window.range.size;
    header.offset = header.block_offset = block.range.base - window.range.base;
    header.block_size = block.range.size;
    header.blob_checksum = window.blob_checksum;
    header.header_checksum = header.expected_checksum();
    block.checked_at = os::WatchedHandle::changes();
    ++window.live_blocks;
    ++window.users;
    if (Window* previous = std::exchange(block.window, &window)) {
        --previous->live_blocks;
        --previous->users;
        settle(*previous, ended);
    }
}

Result<ExportedBlock*> PoolExports::add_block(Range range, Window& window, Ended& ended) {
    auto made = make<ExportedBlock>();
    auto entry = made ? export_table().add() : made.code();
    if (!entry) {
        if (window.live_blocks == 0 && granule_ != 0) {
            retire(window, ended);
        }
        return entry.code();
    }
    ExportedBlock& block = *made->release();
    block.range = range;
    block.key = range.base;
    block.header.block_slot = entry->slot;
    block.header.block_generation = entry->generation;
    renew(block, window, ended);
    blocks_.insert(block);
    live_.insert(block);
    ++totals_.blocks;
    totals_.bytes += range.size;
    return &block;
}

} // namespace umf::ipc
