#pragma once

#include "ipc/peer_object.hpp"
#include "ipc/table_view.hpp"
#include "utils/os/handle_service.hpp"

namespace umf::ipc {

// A consumer's side of one exporter's table: its holds, which are counted. It does no locking.
//
// At a fork, parent and child come to share one record, which neither may write. Each then moves
// its holds to a record of its own: at once if it has the table's descriptor, else at its next
// hold.
class ExporterLink : public metadata::Object, Pinned {
public:
    static Result<Owned<ExporterLink>> create(const Route& route, PeerObject object,
                                              const os::WatchedHandle& table);

    // Fails if the export is no longer live.
    umf_result_t hold(const os::WatchedHandle& table, uint32_t slot, uint64_t generation);

    // With no need of the descriptor. After false, hold() may succeed, or else tells why not.
    UMF_INLINE bool try_hold(uint32_t slot, uint64_t generation) {
        if (slot >= ready_slots_) [[unlikely]] {
            return false;
        }
        mark(slot);
        if (view_.words(generations_)[slot] != generation ||
            exporter_state() != os::LifeSign::Alive) [[unlikely]] {
            let_go(slot);
            return false;
        }
        return true;
    }

    // Holds an export that another keeps from reuse, even if it is freed or its exporter is dead.
    // The hold counts if that other is seen to keep it still, after this call.
    umf_result_t join_hold(const os::WatchedHandle& table, uint32_t slot);
    umf_result_t join_hold(uint32_t slot);

    // Before the first hold: the holds then last while any process has a copy of the token.
    Result<os::Handle> claim_with_token(const os::WatchedHandle& table);

    bool shows_live(uint32_t slot, uint64_t generation) {
        return is_live(slot, generation) && exporter_state() == os::LifeSign::Alive;
    }
    umf_result_t reach(const table::Ticket& ticket) {
        return view_.reach(object_.borrow_if_open().handle(), {ticket.line, ticket.word + 1});
    }
    const TableView& view() const { return view_; }

    UMF_INLINE void let_go(uint32_t slot) {
        if (--hold_counts_[slot] != 0) {
            return;
        }
        --held_slots_;
        if (record_is_shared_) [[unlikely]] {
            leave_record_if_unused();
            return;
        }
        table::Word& word = view_.words(bits_)[slot / 64];
        word.store(word.load(std::memory_order_relaxed) & ~table::hold_bit(slot),
                   std::memory_order_release);
        if (view_.words(generations_)[slot] == 0) [[unlikely]] {
            ++view_.header().releases;
        }
    }

    // False also where it can't be told without fetching the descriptor.
    UMF_INLINE bool is_live(uint32_t slot, uint64_t generation) {
        return shows(slot, generation) || is_live_after_move(slot, generation);
    }

    UMF_INLINE os::LifeSign life_sign() const {
        return os::read_life_sign(view_.header().life_sign);
    }

    // System calls only if the exporter shows no life sign. Unknown where it then can't be told
    // without fetching the descriptor.
    UMF_INLINE os::LifeSign exporter_state() const {
        const os::LifeSign sign = life_sign();
        return sign != os::LifeSign::Unknown ? sign : ask_system_about_exporter();
    }

    // Since the previous call.
    bool has_revoked_windows();

    void before_fork();
    // In the child, first forget the holds, and then count those that it keeps.
    void forget_holds();
    UMF_INLINE bool count_hold(uint32_t slot) {
        const bool first = hold_counts_[slot]++ == 0;
        held_slots_ += first ? 1 : 0;
        return first;
    }
    void after_fork();

    umf_result_t fail_stale() const;
    const Route& route() const { return route_; }

    // For the importer.
    HashKey key;
    ExporterLink* next_in_bucket = nullptr;
    Link<ExporterLink> link;
    size_t users = 0;
    bool seen_dead = false;

private:
    bool shows(uint32_t slot, uint64_t generation) const {
        return slot < generations_.words && view_.words(generations_)[slot] == generation;
    }
    UMF_INLINE void mark(uint32_t slot) {
        if (count_hold(slot)) {
            table::Word& word = view_.words(bits_)[slot / 64];
            word.store(word.load(std::memory_order_relaxed) | table::hold_bit(slot));
        }
    }
    bool generations_moved() const { return view_.header().generations.load() != generations_; }

    bool is_live_after_move(uint32_t slot, uint64_t generation);
    os::LifeSign ask_system_about_exporter() const;
    umf_result_t follow_generations(const os::WatchedHandle& table);
    umf_result_t prepare_to_hold(const os::WatchedHandle& table, uint32_t slot);
    Result<uint32_t> claim_record(const os::WatchedHandle& table, os::Presence& presence,
                                  os::Handle* token);
    Result<table::Array> write_holds(const os::WatchedHandle& table, uint32_t record);
    umf_result_t move_to_own_record(const os::WatchedHandle& table, os::Handle* token = nullptr);
    void leave_record_if_unused();

    TableView view_;
    table::Array generations_;
    table::Array bits_;
    // Slots below this have a generation, a count, and a bit that this process may write.
    size_t ready_slots_ = 0;
    size_t held_slots_ = 0;
    Vector<uint32_t> hold_counts_;
    bool record_is_shared_ = false;
    // A line, or 0.
    uint32_t record_ = 0;
    os::Presence presence_;
    Route route_;
    PeerObject object_;
    uint64_t seen_revocations_ = 0;
};

} // namespace umf::ipc
