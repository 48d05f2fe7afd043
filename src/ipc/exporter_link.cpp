#include "ipc/exporter_link.hpp"

#include "utils/os/system.hpp"

namespace umf::ipc {

Result<Owned<ExporterLink>> ExporterLink::connect(const Route& route) {
    auto made = make<ExporterLink>();
    UMF_TRY(made);
    ExporterLink& link = **made;
    link.route_ = route;
    UMF_TRY(fetch(route).store(&link.object_));
    auto size = os::object_size(link.object_);
    UMF_TRY(size);
    if (*size == table::kObjectSize) {
        UMF_TRY(os::Mapping::of(link.object_, {.size = table::kFrontSize}).store(&link.front_));
        if (link.header().nonce == route.nonce) {
            return made;
        }
    }
    return fail(kInvalidArgument, "process %u is not the one that made the handle", route.process);
}

umf_result_t ExporterLink::take_seat() {
    auto place = presence_.claim(object_, route_.secret, {table::kFirstSeatPlace, table::kSeats});
    UMF_TRY(place);
    const uint32_t seat = *place - table::kFirstSeatPlace;
    auto mapping =
        os::Mapping::of(object_, {.offset = table::seat_offset(seat), .size = table::kSeatSize});
    if (!mapping) {
        presence_.leave();
        return mapping.code();
    }
    seat_ = std::move(*mapping);
    const uint32_t slots = std::min(header().slots_used.load(), table::kSlots);
    for (uint32_t slot = 0; slot < slots; slot += 64) {
        table::hold_word(seat_.address(), slot).store(0, std::memory_order_relaxed);
    }
    header().seat_processes[seat].store(os::process_id());
    uint32_t used = header().seats_used.load();
    while (used <= seat && !header().seats_used.compare_exchange_weak(used, seat + 1)) {
    }
    return kOk;
}

umf_result_t ExporterLink::prepare_to_hold(uint32_t slot, uint64_t generation) {
    if (!is_live(slot, generation)) {
        return fail_stale();
    }
    if (seat_.address() == nullptr) {
        UMF_TRY(take_seat());
    }
    return hold_counts_.resize(slot + 1);
}

bool ExporterLink::take_news() {
    const uint64_t revocations = header().window_revocations.load();
    return std::exchange(seen_revocations_, revocations) != revocations;
}

void ExporterLink::forget_seat() {
    hold_counts_.clear();
    seat_ = {};
}

umf_result_t ExporterLink::fail_stale() const {
    return fail(kInvalidArgument, "the IPC handle is stale: process %u %s; ask for a new handle",
                route_.process, exporter_alive() ? "has freed its block" : "has exited");
}

} // namespace umf::ipc
