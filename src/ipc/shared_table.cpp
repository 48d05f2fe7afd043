#include "ipc/shared_table.hpp"

#include "core/call_context.hpp"
#include "utils/os/system.hpp"

#include <bit>

namespace umf::ipc {

Result<Owned<SharedTable>> SharedTable::create() {
    auto table = make<SharedTable>();
    UMF_TRY(table);
    UMF_TRY((*table)->start());
    return table;
}

umf_result_t SharedTable::start() {
    auto object = os::create_growing_object("umf-exports", table::kLargestSize);
    UMF_TRY(object);
    UMF_TRY(os::grow_object(*object, table::kSmallestSize));
    UMF_TRY(os::Mapping::of(*object, {.size = table::kSmallestSize}).store(&header_page_));
    object_.reset(std::move(*object));
    UMF_TRY(view_.reach(object_, TableView::kHeader));
    UMF_TRY(offer_.publish(object_));
    header().nonce = route().nonce;
    header().lines_used = sizeof(table::Header) / table::kLineSize;
    return presence_.try_claim(object_.get(), route().secret, table::kExporter).code();
}

umf_result_t SharedTable::make_room(size_t slots) {
    constexpr size_t kFewestSlots = 256;
    if (slots <= generations_.words) {
        return kOk;
    }
    auto larger = view_.allocate(
        object_, static_cast<uint32_t>(std::bit_ceil(std::max(slots, kFewestSlots))));
    UMF_TRY(larger);
    const table::Array old = std::exchange(generations_, *larger);
    for (uint32_t slot = 0; slot < old.words; ++slot) {
        view_.words(generations_)[slot].store(view_.words(old)[slot], std::memory_order_relaxed);
    }
    header().generations = generations_;
    for (uint32_t slot = 0; slot < old.words; ++slot) {
        view_.words(old)[slot] = 0;
    }
    return kOk;
}

Result<table::Ticket> SharedTable::issue_ticket() {
    constexpr uint32_t kBatch = 64;
    if (vacant_tickets_.empty()) {
        // Room for every ticket, so that giving one back can't fail.
        UMF_TRY(vacant_tickets_.reserve(ticket_count_ + kBatch));
        auto words = view_.allocate(object_, kBatch);
        UMF_TRY(words);
        for (uint32_t word = 0; word < kBatch; ++word, ++ticket_count_) {
            UMF_TRY(vacant_tickets_.push_back({words->line, word}));
        }
    }
    table::Ticket ticket = vacant_tickets_.back();
    vacant_tickets_.pop_back();
    ticket.serial = ++last_serial_;
    ++header().hand_overs;
    view_.word_of(ticket) = ticket.serial;
    return ticket;
}

bool SharedTable::withdraw(const table::Ticket& ticket) {
    report_cleanup(vacant_tickets_.push_back(ticket));
    const bool was_open = view_.redeem(ticket);
    header().releases += was_open ? 1 : 0;
    return was_open;
}

// Glances come with every slow path, so they ask the system about a holder once in a clock tick.
bool SharedTable::lives(uint32_t holder) {
    const Sighting now{holder, os::monotonic_milliseconds()};
    Sighting& last = sightings_[mix(holder) % std::size(sightings_)];
    if (!call_context().glancing || last != now) {
        last = os::Presence::claimed(object_.get(), route().secret, holder) ? now : Sighting{};
    }
    return last == now;
}

Result<bool> SharedTable::holds(uint32_t holder, uint32_t slot) {
    const table::Array bits = view_.holder(holder).bits;
    if (slot / 64 >= bits.words) {
        return false;
    }
    UMF_TRY(view_.reach(object_, bits));
    const auto marked = [&] { return (view_.words(bits)[slot / 64] & table::hold_bit(slot)) != 0; };
    // A consumer clears its bit with no fence, so one that has just missed the revocation, and
    // counted no release, shows only at the second look.
    return marked() && lives(holder) && marked();
}

bool SharedTable::held(uint32_t slot) {
    constexpr int kSearches = 4;
    for (int search = 0; search < kSearches; ++search) {
        const uint64_t moves = header().hold_moves;
        auto holder = view_.find_holder(object_, [&](uint32_t line) { return holds(line, slot); });
        if (!holder || *holder != 0) {
            return true;
        }
        if (header().hold_moves == moves) {
            return false;
        }
    }
    return true;
}

void SharedTable::for_each_holder(uint32_t slot, FunctionRef<void(uint32_t)> visit) {
    const auto show = [&](uint32_t line) -> Result<bool> {
        if (holds(line, slot).value_or(false)) {
            visit(view_.holder(line).process);
        }
        return false;
    };
    report_cleanup(view_.find_holder(object_, show).code());
}

} // namespace umf::ipc
