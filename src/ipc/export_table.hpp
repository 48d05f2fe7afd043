#pragma once

#include "ipc/shared_table.hpp"

namespace umf::ipc {

// The slots of a process's exports, and who holds them. It does no locking.
//
// If the program closes the shared table's descriptor, a new one takes over with the same slots and
// another route. The old one stays mapped for as long as its consumers can hold anything.
class ExportTable : public metadata::Object, Pinned {
public:
    struct Entry {
        uint32_t slot = 0;
        uint64_t generation = 0;
    };

    static Result<Owned<ExportTable>> create();

    // For the one table that the process keeps: only a forked child may destroy it afterwards.
    void show_life_sign();

    // Replaces the shared table if the program has closed its descriptor.
    umf_result_t refresh();
    SharedTable& present() const { return *tables_.back(); }

    // For what else keeps peers asking, after the block's own handles have gone stale.
    void begin_serving();
    void end_serving();

    // It may change with each add() and refresh().
    const Route& route() const { return tables_.back()->route(); }

    // Call serve_exports() before a handle of the entry leaves the library.
    Result<Entry> add();

    // No new hold can succeed afterwards.
    void revoke(uint32_t slot, bool is_window);

    bool is_live(Entry entry) const {
        return slots_[entry.slot].live != 0 && slots_[entry.slot].generation == entry.generation;
    }

    // Errs towards true.
    bool held(uint32_t slot);
    void for_each_holder(uint32_t slot, FunctionRef<void(uint32_t process)> visit);

    // Changes when a holder may have let go of a revoked slot, but not when one dies or execs, so
    // look at holds from time to time as well. Read it before looking.
    uint64_t release_count() const;

    // For a revoked slot. One that is still held is reused only when it no longer is.
    void remove(uint32_t slot);

private:
    struct Slot {
        uint64_t generation : 63 = 0;
        uint64_t live : 1 = 0;
    };

    bool is_shown_in(const SharedTable& table, uint32_t slot) const {
        return slots_[slot].generation <= table.last_generation;
    }

    umf_result_t add_shared_table();
    Result<uint32_t> find_vacant_slot();
    void end_use(uint32_t slot);

    // The last is the present one.
    Vector<Owned<SharedTable>> tables_;
    Vector<Slot> slots_;
    Vector<uint32_t> vacant_slots_;
    Vector<uint32_t> abandoned_slots_;
    size_t reasons_to_serve_ = 0;
    uint64_t last_generation_ = 0;
    uint64_t releases_of_dropped_tables_ = 0;
    uint64_t seen_handle_changes_ = 0;
};

} // namespace umf::ipc
