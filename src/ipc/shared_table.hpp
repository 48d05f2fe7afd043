#pragma once

#include "ipc/offer.hpp"
#include "ipc/table_view.hpp"

namespace umf::ipc {

// The exporter's side of one shared object that is laid out as an export table. It does no locking.
class SharedTable : public metadata::Object, Pinned {
public:
    static Result<Owned<SharedTable>> create();

    const Route& route() const { return offer_.route(); }
    bool lost() const { return object_.lost(); }

    // Its address never changes.
    table::Header& header() const { return *static_cast<table::Header*>(header_page_.address()); }

    umf_result_t make_room(size_t slots);
    void set_generation(uint32_t slot, uint64_t generation) {
        view_.words(generations_)[slot].store(generation);
    }

    // Errs towards true.
    bool held(uint32_t slot);
    void for_each_holder(uint32_t slot, FunctionRef<void(uint32_t process)> visit);

    Result<table::Ticket> issue_ticket();
    bool is_open(const table::Ticket& ticket) const {
        return view_.word_of(ticket) == ticket.serial;
    }
    // True if nobody had redeemed it.
    bool withdraw(const table::Ticket& ticket);
    bool has_tickets() const { return vacant_tickets_.size() != ticket_count_; }

    // For ExportTable, once it has replaced this one: the last generation that was shown here, and
    // how many slots are still in use with one of those.
    uint64_t last_generation = UINT64_MAX;
    size_t slots_in_use = 0;

private:
    // A holder's line, which is never 0, and when it was last seen alive.
    using Sighting = std::pair<uint32_t, uint64_t>;

    umf_result_t start();
    bool lives(uint32_t holder);
    Result<bool> holds(uint32_t holder, uint32_t slot);

    os::WatchedHandle object_;
    Offer offer_{Offer::Of::ExportTable};
    os::Mapping header_page_;
    TableView view_;
    table::Array generations_;
    os::Presence presence_;
    Vector<table::Ticket> vacant_tickets_;
    size_t ticket_count_ = 0;
    uint64_t last_serial_ = 0;
    Sighting sightings_[64];
};

} // namespace umf::ipc
