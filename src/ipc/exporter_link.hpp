#pragma once

#include "ipc/offer.hpp"
#include "ipc/table_layout.hpp"
#include "utils/fork.hpp"
#include "utils/os/handle_service.hpp"
#include "utils/os/memory.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc {

// A consumer's side of one exporter's table. It does no locking.
class ExporterLink : public metadata::Object, Pinned {
public:
    // May wait for the exporter, for a bounded time.
    static Result<Owned<ExporterLink>> connect(const Route& route);

    // Fails if the export is no longer live. Holds are counted.
    UMF_INLINE umf_result_t hold(uint32_t slot, uint64_t generation) {
        if (slot >= hold_counts_.size()) [[unlikely]] {
            UMF_TRY(prepare_to_hold(slot, generation));
        }
        if (hold_counts_[slot]++ == 0) {
            table::Word& word = table::hold_word(seat_.address(), slot);
            word.store(word.load(std::memory_order_relaxed) | table::hold_bit(slot));
        }
        if (!is_live(slot, generation) || !exporter_alive()) [[unlikely]] {
            let_go(slot);
            return fail_stale();
        }
        return kOk;
    }

    UMF_INLINE void let_go(uint32_t slot) {
        if (--hold_counts_[slot] == 0) {
            table::Word& word = table::hold_word(seat_.address(), slot);
            word.store(word.load(std::memory_order_relaxed) & ~table::hold_bit(slot),
                       std::memory_order_release);
        }
    }

    bool is_live(uint32_t slot, uint64_t generation) const {
        return table::generation(front_.address(), slot).load() == generation;
    }

    // A system call only if the exporter shows no life sign.
    bool exporter_alive() const {
        const os::LifeSign sign = os::read_life_sign(header().life_sign);
        return sign == os::LifeSign::Alive ||
               (sign == os::LifeSign::Unknown &&
                os::Presence::occupied(object_, route_.secret, table::kExporterPlace));
    }

    // True if a window was revoked since the previous call.
    bool take_news();

    // For a forked child: the seat and its holds are the parent's.
    void forget_seat();

    umf_result_t fail_stale() const;
    const Route& route() const { return route_; }

    // For the importer.
    HashKey key;
    ExporterLink* next_in_bucket = nullptr;
    Link<ExporterLink> link;
    size_t users = 0;
    bool seen_dead = false;

private:
    table::Header& header() const { return table::header(front_.address()); }
    umf_result_t prepare_to_hold(uint32_t slot, uint64_t generation);
    umf_result_t take_seat();

    Route route_;
    os::Handle object_;
    os::Mapping front_;
    os::Mapping seat_;
    os::Presence presence_;
    // Empty while there is no seat.
    Vector<uint64_t> hold_counts_;
    uint64_t seen_revocations_ = 0;
};

} // namespace umf::ipc
