// The producer's side of pool-level IPC.
#pragma once

#include "ipc/source.hpp"

namespace umf::ipc {

struct NewHandle {
    void* bytes = nullptr;
    size_t size = 0;
};

// For any address in a live block. A client's pool has one block in each region.
Result<NewHandle> export_block(Pool& pool, const void* pointer);

// As export_block, for ways of sharing that make no plain handle. The loan is optional.
class Loan;
Result<Source> lend_block(Pool& pool, const void* pointer, Loan* loan);
// Of a live block that is lent.
Source source_of_loan(const Loan& loan, Pool& pool, const void* pointer);

Result<NewHandle> new_handle(size_t size);
void delete_handle(void* bytes);

struct Export {
    Range range;
    // Its owner has freed it, and it waits for its holders.
    bool freed;
    uint32_t slot;

    // Only during the visit that shows this export.
    void for_each_holder(FunctionRef<void(uint32_t process)> visit) const;
};

// The visitor runs under the exporter's lock, which is dropped between blocks, and must not call
// into the library.
void for_each_export(Pool& pool, FunctionRef<void(const Export&)> visit);

} // namespace umf::ipc
