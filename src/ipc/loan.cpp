#include "ipc/loan.hpp"

#include "ipc/pool_exports.hpp"

namespace umf::ipc {

constinit std::atomic<uint64_t> returned_loans{0};

void Loan::begin(PoolExports& exports, ExportedBlock& block) {
    block_ = &block;
    block.loans.push_back(*this);
    owner_has_it.store(true, std::memory_order_relaxed);
    sole.store(!block.shared, std::memory_order_relaxed);
    if (ends_with_pool_) {
        listed_in_ = &exports;
        exports.hand_overs.push_back(*this);
    }
}

void Loan::leave_pool() {
    if (listed_in_ != nullptr) {
        std::exchange(listed_in_, nullptr)->hand_overs.remove(*this);
    }
}

void Loan::end() {
    leave_pool();
    if (block_ != nullptr) {
        std::exchange(block_, nullptr)->loans.remove(*this);
    }
}

} // namespace umf::ipc
