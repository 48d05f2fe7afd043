#include "ipc/export_table.hpp"

#include "utils/os/handle_service.hpp"

namespace umf::ipc {

Result<Owned<ExportTable>> ExportTable::create() {
    auto table = make<ExportTable>();
    UMF_TRY(table);
    UMF_TRY((*table)->start());
    return table;
}

umf_result_t ExportTable::start() {
    UMF_TRY(os::create_fixed_object("umf-exports", table::kObjectSize).store(&object_));
    UMF_TRY(os::Mapping::of(object_, {.size = table::kFrontSize}).store(&front_));
    UMF_TRY(offer_.publish(object_.native()));
    header().nonce = route().nonce;
    return presence_.claim(object_, route().secret, {table::kExporterPlace, 1}).code();
}

void ExportTable::show_life_sign() {
    os::publish_life_sign(header().life_sign);
}

Result<ExportTable::Entry> ExportTable::add() {
    uint32_t slot = 0;
    if (!vacant_slots_.empty()) {
        slot = vacant_slots_.back();
        vacant_slots_.pop_back();
    } else if (const size_t count = abandoned_slots_.size();
               count != 0 && !held(abandoned_slots_[last_generation_ % count])) {
        slot = std::exchange(abandoned_slots_[last_generation_ % count], abandoned_slots_.back());
        abandoned_slots_.pop_back();
    } else if (slots_used_ == table::kSlots) {
        return fail(kOutOfResources, "%u blocks and regions are exported already; free some",
                    table::kSlots);
    } else {
        // Room for every slot, so that giving one back can't fail.
        UMF_TRY(vacant_slots_.reserve(slots_used_ + 1));
        slot = slots_used_++;
        header().slots_used.store(slots_used_);
    }
    table::generation(front_.address(), slot).store(++last_generation_);
    return Entry{slot, last_generation_};
}

void ExportTable::revoke(uint32_t slot, bool is_window) {
    table::generation(front_.address(), slot).store(0);
    if (is_window) {
        header().window_revocations.fetch_add(1);
    }
}

bool ExportTable::seat_holds(uint32_t seat, uint32_t slot) {
    if (seat == seats_.size()) {
        auto mapping = os::Mapping::of(object_, {.offset = table::seat_offset(seat),
                                                 .size = table::kSeatSize,
                                                 .protection = UMF_PROTECTION_READ});
        if (!mapping || seats_.push_back(std::move(*mapping)) != kOk) {
            return true;
        }
    }
    return (table::hold_word(seats_[seat].address(), slot).load() & table::hold_bit(slot)) != 0 &&
           os::Presence::occupied(object_, route().secret, table::kFirstSeatPlace + seat);
}

bool ExportTable::held(uint32_t slot) {
    const uint32_t seats = std::min(header().seats_used.load(), table::kSeats);
    for (uint32_t seat = 0; seat < seats; ++seat) {
        if (seat_holds(seat, slot)) {
            return true;
        }
    }
    return false;
}

void ExportTable::for_each_holder(uint32_t slot, FunctionRef<void(uint32_t)> visit) {
    const uint32_t seats = std::min(header().seats_used.load(), table::kSeats);
    for (uint32_t seat = 0; seat < seats && seat <= seats_.size(); ++seat) {
        if (seat_holds(seat, slot)) {
            visit(header().seat_processes[seat].load());
        }
    }
}

void ExportTable::remove(uint32_t slot) {
    if (!held(slot) || abandoned_slots_.push_back(slot) != kOk) {
        report_cleanup(vacant_slots_.push_back(slot));
    }
}

} // namespace umf::ipc
