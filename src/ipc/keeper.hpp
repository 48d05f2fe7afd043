// A keeper is a process that keeps the descriptors behind other processes' hand-overs, so that
// these still open after their givers have exited.
#pragma once

#include "ipc/escrow.hpp"

namespace umf::ipc {

// Calls nest. Forked children use this process's keeper.
Result<uint64_t> start_keeper();
umf_result_t stop_keeper();

// 0 for none.
void use_keeper(uint64_t id);
uint64_t keeper_in_use();

// For a hand-over that has its ticket. A keeper that has gone is no failure.
umf_result_t send_to_keeper(const Source& source, const Route& giver, const EscrowHold& escrow);

// All that the keeper has from that giver.
Result<KeptObjects> fetch_from_keeper(uint64_t id, const Route& giver);

} // namespace umf::ipc
