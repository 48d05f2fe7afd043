// What it takes to give a block to another process, whether the block is ours or one that we hold.
#pragma once

#include "core/pool.hpp"
#include "ipc/handle_format.hpp"
#include "ipc/peer_object.hpp"

#include <umf/ext/error.h>

namespace umf::ipc {

using KeptObjects = Vector<PeerObject::Kept>;

// An exporter offers on demand what it has too many of to keep, and so would a holder.
enum class Keep { All, AsTheExporter };

// Where a copy of another process's descriptor can be had. Part of the handle format.
struct Relay {
    Route original;
    Route copy;
};

// Good while the caller has the block.
struct Source {
    // Its checksums may be wrong.
    HandleHeader header;
    std::span<const char> blob;
    // NULL for host memory that was opened with no pool.
    Provider* provider = nullptr;
    // NULL for a block that we only hold.
    Pool* owner = nullptr;
    // The pool through which such a block is open, if any.
    Pool* opener = nullptr;

    size_t bytes_left() const { return header.block_offset + header.block_size - header.offset; }

    // Writes a plain handle, of header.length bytes, at any alignment.
    void write_handle(char* to) const;

    // The table's descriptor, and those of the memory.
    Result<KeptObjects> keep_objects(Keep which = Keep::All) const;
};

class Loan;

// For any address in a live block of ours, which the loan then keeps, or in an open one. `pointer`
// may be changed to another address of the same byte.
Result<Source> find_source(const void*& pointer, Loan* loan);

umf_result_t check_size(const Source& source, size_t size);

// Whether the library maps such a blob by itself.
bool is_host_blob(std::span<const char> blob);

// For any other blob.
inline umf_result_t refuse_without_opener() {
    return refuse(UMFX_RESULT_NEEDS_OPENER,
                  "the block is not host memory; give an opener, which is "
                  "a pool over the same kind of provider");
}

// Offers the objects, and writes a Relay for each, at any alignment.
umf_result_t write_relays(const KeptObjects& objects, char* to);

// Fetches each from its relay, or else from its exporter.
Result<KeptObjects> follow_relays(std::span<const char> relays);

} // namespace umf::ipc
