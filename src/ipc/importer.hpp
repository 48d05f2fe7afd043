// The consumer's side of pool-level IPC: mappings, which are cached, and the open blocks in them.
#pragma once

#include "ipc/source.hpp"

#include <optional>

namespace umf::ipc {

// Who maps a handle's memory: a pool's provider, or with no pool, the library itself.
struct Opener {
    Pool* pool = nullptr;
    bool read_only = false;
};

// Gives the exported address, and the bytes from there to the end of the block.
Result<Range> open_block(Opener opener, const void* handle, size_t available);
umf_result_t close_block(const void* pointer);

class ExporterLink;

// Opens a block that another keeps from reuse, even if it is freed or its exporter is dead.
// `still_kept` is asked last, under the importer's lock, with our own hold in place. It is shown
// the link to the block's exporter, and the one to `giver`.
using Voucher = FunctionRef<umf_result_t(ExporterLink& exporter, ExporterLink& giver)>;
Result<Range> open_vouched(Opener opener, const ParsedHandle& handle, const Route& giver,
                           Voucher still_kept);

// Stands in for a hold, while a sender keeps the block from reuse until it hears from us.
class Receipt {
public:
    // A hold has been taken as well, by us or by someone to whom we pass the block on.
    virtual void note_held() = 0;
    virtual void end() = 0;

protected:
    ~Receipt() = default;
};

// On success the block's close ends the receipt. The handle's header need not be sealed.
Result<Range> open_with_receipt(Opener opener, const ParsedHandle& handle, Receipt& receipt);

// As close_block, but gives the receipt to end, or does nothing and gives NULL if there is none.
Result<Receipt*> take_receipt(const void* pointer);

// Waits for a device's work, in a context that the function knows how to read.
struct DeviceWait {
    umf_result_t (*call)(void* context) = nullptr;
    void* context = nullptr;
};

// For an open block that a device may use after its close: its mapping then goes only after the
// wait.
void wait_before_unmapping(const void* pointer, DeviceWait wait);

// Of a block that the caller has open, and is about to pass on.
Result<Source> source_of_open_block(const void* pointer);

// Device memory's descriptors are in no cache. This keeps them, if it can, for as long as the open
// block's mapping exists.
void keep_for_passing_on(const void* pointer);

// For a fork handler that must run after the importer's.
void prepare_imports_for_fork();

// One more hold on a block that is open. It needs no mapping, so it outlasts the opener's pool.
class ExtraHold : Pinned {
public:
    ~ExtraHold() { reset(); }
    umf_result_t take(const void* pointer);
    void reset();

    ExporterLink* exporter = nullptr;
    uint32_t slot = 0;
    Link<ExtraHold> link;
};

// NULL if no mapping contains the address.
Properties* find_mapping(const void* pointer);

// The blocks that are open through a pool.
struct Imported {
    size_t blocks = 0;
    size_t bytes = 0;
};
Imported imported_by(const Pool& pool);

// Closes the pool's mappings, open or not.
umf_result_t close_mappings_of(Pool& pool);

// Closes idle mappings: those of freed regions, or all.
void drop_dead_mappings();
umf_result_t drop_idle_mappings();

// For every IPC call: exporters may be waiting for idle mappings that pin their memory.
void drop_dead_mappings_if_pinning();

// A limit on all mappings, 0 meaning none; or else the default bound on idle ones.
void set_mapping_limit(std::optional<size_t> limit);

} // namespace umf::ipc
