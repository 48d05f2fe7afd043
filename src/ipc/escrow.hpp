// Holds on blocks that we pass on, which outlast this process while a keeper has their token. Those
// on one exporter's blocks share a token.
#pragma once

#include "ipc/notes.hpp"

namespace umf::ipc {

struct Escrow;

class EscrowHold : Pinned {
public:
    ~EscrowHold();

    // While the caller holds the block. `table` is its exporter's.
    umf_result_t take(const Source& source, const os::WatchedHandle& table);
    explicit operator bool() const { return escrow_ != nullptr; }

    // Once for each keeper and era. The note's body is the secret of the exporter's table.
    Result<Posted> post_token(Courier& courier, uint64_t keeper, NoteHeader header) const;

private:
    Escrow* escrow_ = nullptr;
    uint32_t slot_ = 0;
};

// Ends those that have had no hold for a second, and tells whether any is left.
bool drop_idle_escrows();

} // namespace umf::ipc
