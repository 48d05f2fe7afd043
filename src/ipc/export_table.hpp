#pragma once

#include "ipc/offer.hpp"
#include "ipc/table_layout.hpp"
#include "utils/function_ref.hpp"
#include "utils/os/memory.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc {

// The exporter's side of its table. It does no locking.
class ExportTable : public metadata::Object, Pinned {
public:
    struct Entry {
        uint32_t slot = 0;
        uint64_t generation = 0;
    };

    static Result<Owned<ExportTable>> create();

    // For the one table that the process keeps: it must never be unmapped afterwards.
    void show_life_sign();

    const Route& route() const { return offer_.route(); }
    Result<Entry> add();

    // No new hold can succeed afterwards.
    void revoke(uint32_t slot, bool is_window);

    // Errs towards true.
    bool held(uint32_t slot);
    void for_each_holder(uint32_t slot, FunctionRef<void(uint32_t process)> visit);

    // For a revoked slot. One that is still held is reused only when it no longer is.
    void remove(uint32_t slot);

private:
    umf_result_t start();
    table::Header& header() const { return table::header(front_.address()); }
    bool seat_holds(uint32_t seat, uint32_t slot);

    os::Handle object_;
    Offer offer_;
    os::Mapping front_;
    os::Presence presence_;
    Vector<os::Mapping> seats_;
    Vector<uint32_t> vacant_slots_;
    Vector<uint32_t> abandoned_slots_;
    uint32_t slots_used_ = 0;
    uint64_t last_generation_ = 0;
};

} // namespace umf::ipc
