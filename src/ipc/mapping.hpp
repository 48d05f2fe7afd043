#pragma once

#include "ipc/exporter_link.hpp"
#include "ipc/handle_format.hpp"
#include "ipc/importer.hpp"
#include "utils/address_tree.hpp"

namespace umf::ipc {

// One window of an exporter, as one opener has mapped it. The range is set while it is mapped.
struct Mapping : TreeNode, metadata::Object {
    // The thread that is opening or closing it works without the importer's lock.
    enum class Phase : uint8_t { Opening, Ready, Closing };

    static HashKey key_for(Opener opener, const HandleHeader& header) {
        return {header.table.nonce + header.window_generation,
                opener.pool != nullptr ? address_of(opener.pool) : uint64_t{opener.read_only}};
    }

    // Checks the blob, and keeps a copy.
    static Result<Owned<Mapping>> prepare(Opener opener, const ParsedHandle& handle);

    Result<Range> map();
    umf_result_t unmap();

    // The header's checksum does not cover the blob, and comparing is quicker than summing.
    bool matches(const ParsedHandle& handle) const {
        return handle.header.window_size == size && handle.header.blob_size() == blob.size() &&
               std::memcmp(handle.blob, blob.data(), blob.size()) == 0;
    }

    HashKey key;
    Mapping* next_in_bucket = nullptr;
    Phase phase = Phase::Opening;
    // It must hold the window for as long as it exists; `pin_epoch` tells whether it does.
    bool pins = false;
    std::optional<uint32_t> pin_epoch;
    uint32_t slot = 0;
    uint64_t generation = 0;
    size_t size = 0;
    size_t open_blocks = 0;
    uint64_t last_opened = 0;
    ExporterLink* exporter = nullptr;
    Opener opener;
    Vector<char> blob;
    Link<Mapping> in_all;
    Link<Mapping> in_queue;
    Properties properties;
};

} // namespace umf::ipc
