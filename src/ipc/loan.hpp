#pragma once

#include "utils/list.hpp"
#include "utils/mutex.hpp"

namespace umf::ipc {

// Guards the table of exports, the pools' records of exports, and loans.
extern constinit Mutex exports_mutex;

// Raised by whoever sees that a loan is over, so that pools look at their freed blocks again.
extern constinit std::atomic<uint64_t> returned_loans;

class PoolExports;
struct ExportedBlock;

// A hold that the exporter keeps on its own block, for a peer that has none yet: a hand-over until
// it is opened, or a message until it is released. The block does not own its loans.
class Loan : Pinned {
public:
    void begin(PoolExports& exports, ExportedBlock& block) UMF_REQUIRES(exports_mutex);
    // Does nothing the second time.
    void end() UMF_REQUIRES(exports_mutex);
    const ExportedBlock* block() const UMF_REQUIRES(exports_mutex) { return block_; }

    // Once false, it is ended.
    virtual bool outstanding() UMF_REQUIRES(exports_mutex) = 0;

    // The block is not freed, and its pool not destroyed.
    std::atomic<bool> owner_has_it{false};
    // No handle and no other loan has been made of the block.
    std::atomic<bool> sole{false};
    Link<Loan> in_block;
    Link<Loan> in_pool;

protected:
    explicit Loan(bool ends_with_pool = false) : ends_with_pool_(ends_with_pool) {}
    ~Loan() = default;

    // Lets it outlast the pool.
    void leave_pool() UMF_REQUIRES(exports_mutex);

private:
    const bool ends_with_pool_;
    ExportedBlock* block_ = nullptr;
    PoolExports* listed_in_ = nullptr;
};

} // namespace umf::ipc
