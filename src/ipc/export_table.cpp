#include "ipc/export_table.hpp"

#include "utils/os/handle_service.hpp"

namespace umf::ipc {

Result<Owned<ExportTable>> ExportTable::create() {
    auto table = make<ExportTable>();
    UMF_TRY(table);
    UMF_TRY((*table)->add_shared_table());
    return table;
}

umf_result_t ExportTable::add_shared_table() {
    UMF_TRY(tables_.reserve(tables_.size() + 1));
    auto table = SharedTable::create();
    UMF_TRY(table);
    UMF_TRY((*table)->make_room(slots_.size()));
    for (uint32_t slot = 0; slot < slots_.size(); ++slot) {
        (*table)->set_generation(slot, slots_[slot].live != 0 ? slots_[slot].generation : 0);
    }
    if (!tables_.empty()) {
        tables_.back()->last_generation = last_generation_;
        tables_.back()->slots_in_use = slots_.size() - vacant_slots_.size();
    }
    return tables_.push_back(std::move(*table));
}

void ExportTable::show_life_sign() {
    os::publish_life_sign(tables_.back()->header().life_sign);
}

Result<uint32_t> ExportTable::find_vacant_slot() {
    if (!vacant_slots_.empty()) {
        const uint32_t slot = vacant_slots_.back();
        vacant_slots_.pop_back();
        return slot;
    }
    if (const size_t count = abandoned_slots_.size();
        count != 0 && !held(abandoned_slots_[last_generation_ % count])) {
        const uint32_t slot =
            std::exchange(abandoned_slots_[last_generation_ % count], abandoned_slots_.back());
        abandoned_slots_.pop_back();
        end_use(slot);
        return slot;
    }
    const auto slot = static_cast<uint32_t>(slots_.size());
    if (slot == table::kSlots) {
        return fail(kOutOfResources, "%u blocks and regions are exported already; free some",
                    table::kSlots);
    }
    // Room for every slot, so that giving one back can't fail.
    UMF_TRY(vacant_slots_.reserve(slot + 1));
    UMF_TRY(tables_.back()->make_room(slot + 1));
    UMF_TRY(slots_.push_back({}));
    return slot;
}

umf_result_t ExportTable::refresh() {
    if (const uint64_t changes = os::WatchedHandle::changes(); changes != seen_handle_changes_) {
        if (tables_.back()->lost()) {
            UMF_TRY(add_shared_table());
            show_life_sign();
        }
        seen_handle_changes_ = changes;
    }
    return kOk;
}

void ExportTable::begin_serving() {
    if (reasons_to_serve_++ == 0) {
        set_exports_live(true);
    }
}

void ExportTable::end_serving() {
    if (--reasons_to_serve_ == 0) {
        set_exports_live(false);
    }
}

Result<ExportTable::Entry> ExportTable::add() {
    UMF_TRY(refresh());
    auto slot = find_vacant_slot();
    UMF_TRY(slot);
    slots_[*slot].generation = ++last_generation_ & INT64_MAX;
    slots_[*slot].live = 1;
    tables_.back()->set_generation(*slot, last_generation_);
    begin_serving();
    return Entry{*slot, last_generation_};
}

void ExportTable::revoke(uint32_t slot, bool is_window) {
    for (const Owned<SharedTable>& table : tables_) {
        if (is_shown_in(*table, slot)) {
            table->set_generation(slot, 0);
            if (is_window) {
                ++table->header().window_revocations;
            }
        }
    }
    if (slots_[slot].live != 0) {
        end_serving();
    }
    slots_[slot].live = 0;
}

bool ExportTable::held(uint32_t slot) {
    return std::any_of(tables_.begin(), tables_.end(), [&](const Owned<SharedTable>& table) {
        return is_shown_in(*table, slot) && table->held(slot);
    });
}

void ExportTable::for_each_holder(uint32_t slot, FunctionRef<void(uint32_t)> visit) {
    for (const Owned<SharedTable>& table : tables_) {
        if (is_shown_in(*table, slot)) {
            table->for_each_holder(slot, visit);
        }
    }
}

uint64_t ExportTable::release_count() const {
    uint64_t count = releases_of_dropped_tables_;
    for (const Owned<SharedTable>& table : tables_) {
        count += table->header().releases;
    }
    return count;
}

void ExportTable::end_use(uint32_t slot) {
    for (size_t index = tables_.size() - 1; index-- != 0;) {
        SharedTable& old = *tables_[index];
        old.slots_in_use -= old.slots_in_use != 0 && is_shown_in(old, slot) ? 1 : 0;
        if (old.slots_in_use == 0 && !old.has_tickets()) {
            releases_of_dropped_tables_ += old.header().releases;
            tables_.erase(&tables_[index]);
        }
    }
}

void ExportTable::remove(uint32_t slot) {
    if (!held(slot) || abandoned_slots_.push_back(slot) != kOk) {
        end_use(slot);
        report_cleanup(vacant_slots_.push_back(slot));
    }
}

} // namespace umf::ipc
