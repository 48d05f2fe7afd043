// Each side of a pair is a host: it forks the processes that a scenario needs, passes requests on
// to them, and stops or kills them. It never uses the library itself. The children of the two hosts
// are no kin to each other, like any two programs of one user.
#pragma once

#include "support/party.hpp"

namespace umf::test {

/// Proxy, disjoint and scalable pools over anonymous and named shared memory; then a pool each over
/// a file, an fsdax file and a DAX device, which all the processes of a pair share.
std::vector<Pairing> pair_pairings(uint64_t shm_number = 0);

/// Starts the name of every shared-memory object of this pair.
std::string pair_name_prefix();

class Host : public Party {
public:
    /// The verbs are `start` (pairing index, number for the shm name, process id wanted or 0), and
    /// `ID:VERB` for a child: `kill`, `exec`, `stop`, `continue`, `finish`, or one that the child
    /// answers.
    Reply ask(const Request& request) override;

private:
    Reply start(const Request& request);

    std::map<uint64_t, std::unique_ptr<Process>> children_;
};

/// The host at the other end of the launcher's pipes.
Party& far_host();

/// The life of a host's child.
void work(const Pairing& pairing, Channel& host);

} // namespace umf::test
