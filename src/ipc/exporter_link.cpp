#include "ipc/exporter_link.hpp"

#include "utils/os/system.hpp"

#include <bit>

namespace umf::ipc {

Result<Owned<ExporterLink>> ExporterLink::create(const Route& route, PeerObject object,
                                                 const os::WatchedHandle& table) {
    auto made = make<ExporterLink>();
    UMF_TRY(made);
    ExporterLink& link = **made;
    link.route_ = route;
    link.object_ = std::move(object);
    UMF_TRY(link.view_.reach(table, TableView::kHeader));
    if (link.view_.header().nonce != route.nonce) {
        return fail(kInvalidArgument, "process %u is not the one that made the handle",
                    route.process);
    }
    return made;
}

umf_result_t ExporterLink::follow_generations(const os::WatchedHandle& table) {
    const table::Array present = view_.header().generations;
    if (present != generations_) {
        if (present.words <= generations_.words) {
            return fail_damaged_table();
        }
        UMF_TRY(view_.reach(table, present));
        generations_ = present;
    }
    return kOk;
}

// The array may move between any two steps, but it doubles each time.
bool ExporterLink::is_live_after_move(uint32_t slot, uint64_t generation) {
    while (generations_moved() && follow_generations(object_.borrow_if_open().handle()) == kOk) {
        if (shows(slot, generation)) {
            return true;
        }
    }
    return false;
}

umf_result_t ExporterLink::hold(const os::WatchedHandle& table, uint32_t slot,
                                uint64_t generation) {
    do {
        UMF_TRY(follow_generations(table));
        if (shows(slot, generation)) {
            UMF_TRY(prepare_to_hold(table, slot));
            if (try_hold(slot, generation)) {
                return kOk;
            }
        }
    } while (generations_moved());
    return fail_stale();
}

umf_result_t ExporterLink::join_hold(const os::WatchedHandle& table, uint32_t slot) {
    if (slot >= ready_slots_) {
        UMF_TRY(follow_generations(table));
        UMF_TRY(slot < generations_.words ? prepare_to_hold(table, slot) : fail_damaged_table());
    }
    mark(slot);
    // A search of the holders may have passed our record, and be about to miss the other's.
    ++view_.header().hold_moves;
    return kOk;
}

umf_result_t ExporterLink::join_hold(uint32_t slot) {
    const PeerObject::Loan table =
        slot >= ready_slots_ ? object_.borrow_if_open() : PeerObject::Loan();
    return join_hold(table.handle(), slot);
}

Result<os::Handle> ExporterLink::claim_with_token(const os::WatchedHandle& table) {
    os::Handle token;
    UMF_TRY(move_to_own_record(table, &token));
    return token;
}

umf_result_t ExporterLink::prepare_to_hold(const os::WatchedHandle& table, uint32_t slot) {
    constexpr size_t kSlotsOfALine = 8 * table::kLineSize;
    if (slot >= hold_counts_.size()) {
        UMF_TRY(hold_counts_.resize(std::max(std::bit_ceil(size_t{slot} + 1), kSlotsOfALine)));
    }
    if (record_ == 0 || record_is_shared_) {
        UMF_TRY(move_to_own_record(table));
    } else if (bits_.words < hold_counts_.size() / 64) {
        UMF_TRY(write_holds(table, record_).store(&bits_));
    }
    ready_slots_ = std::min<size_t>(hold_counts_.size(), generations_.words);
    return kOk;
}

Result<uint32_t> ExporterLink::claim_record(const os::WatchedHandle& table, os::Presence& presence,
                                            os::Handle* token) {
    const os::Handle& object = table.get();
    auto vacant = view_.find_holder(table, [&](uint32_t line) -> Result<bool> {
        if (os::Presence::claimed(object, route_.secret, line)) {
            return false;
        }
        return presence.try_claim(object, route_.secret, line, token);
    });
    if (!vacant || *vacant != 0) {
        return vacant;
    }
    auto fresh = view_.allocate(table, TableView::kHolderWords);
    UMF_TRY(fresh);
    auto claimed = presence.try_claim(object, route_.secret, fresh->line, token);
    UMF_TRY(claimed);
    if (!*claimed) {
        return fail_damaged_table();
    }
    uint32_t first = view_.header().first_holder;
    do {
        view_.holder(fresh->line).next = first;
    } while (!view_.header().first_holder.compare_exchange_weak(first, fresh->line));
    return fresh->line;
}

Result<table::Array> ExporterLink::write_holds(const os::WatchedHandle& table, uint32_t record) {
    const auto needed = static_cast<uint32_t>(hold_counts_.size() / 64);
    table::Array bits = view_.holder(record).bits;
    UMF_TRY(bits.words < needed ? view_.allocate(table, needed).store(&bits)
                                : view_.reach(table, bits));
    for (uint32_t index = 0; index < bits.words; ++index) {
        uint64_t word = 0;
        for (uint32_t slot = 64 * index; index < needed && slot < 64 * (index + 1); ++slot) {
            word |= hold_counts_[slot] != 0 ? table::hold_bit(slot) : 0;
        }
        view_.words(bits)[index].store(word, std::memory_order_relaxed);
    }
    view_.holder(record).bits = bits;
    return bits;
}

umf_result_t ExporterLink::move_to_own_record(const os::WatchedHandle& table, os::Handle* token) {
    os::Presence presence;
    auto record = claim_record(table, presence, token);
    UMF_TRY(record);
    view_.holder(*record).process = os::process_id();
    UMF_TRY(write_holds(table, *record).store(&bits_));
    if (held_slots_ != 0) {
        ++view_.header().hold_moves;
    }
    presence_ = std::move(presence);
    record_ = *record;
    record_is_shared_ = false;
    // The bits of the record that was left are gone, and so are a previous claimant's.
    ++view_.header().releases;
    return kOk;
}

void ExporterLink::leave_record_if_unused() {
    if (held_slots_ == 0) {
        presence_.leave();
        record_ = 0;
        record_is_shared_ = false;
        ++view_.header().releases;
    }
}

void ExporterLink::before_fork() {
    if (held_slots_ != 0) {
        report_cleanup(presence_.share_with_children());
        record_is_shared_ = true;
        ready_slots_ = 0;
    }
}

void ExporterLink::forget_holds() {
    if (held_slots_ != 0) {
        std::fill(hold_counts_.begin(), hold_counts_.end(), 0);
    }
    held_slots_ = 0;
    ready_slots_ = 0;
    record_ = record_is_shared_ ? record_ : 0;
}

void ExporterLink::after_fork() {
    if (!record_is_shared_) {
        return;
    }
    leave_record_if_unused();
    if (held_slots_ != 0 && !seen_dead) {
        if (const PeerObject::Loan table = object_.borrow_if_open(); table.handle().assigned()) {
            report_cleanup(move_to_own_record(table.handle()));
        }
    }
}

os::LifeSign ExporterLink::ask_system_about_exporter() const {
    const PeerObject::Loan table = object_.borrow_if_open();
    if (!table.handle().assigned()) {
        return seen_dead ? os::LifeSign::Dead : os::LifeSign::Unknown;
    }
    return os::Presence::claimed(table.handle().get(), route_.secret, table::kExporter)
               ? os::LifeSign::Alive
               : os::LifeSign::Dead;
}

bool ExporterLink::has_revoked_windows() {
    const uint64_t revocations = view_.header().window_revocations;
    return std::exchange(seen_revocations_, revocations) != revocations;
}

umf_result_t ExporterLink::fail_stale() const {
    return fail(kInvalidArgument, "the IPC handle is stale: process %u %s; ask for a new handle",
                route_.process,
                exporter_state() == os::LifeSign::Dead ? "has exited" : "has freed its block");
}

} // namespace umf::ipc
