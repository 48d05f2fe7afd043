#pragma once

#include "ipc/exporter_link.hpp"
#include "ipc/handle_format.hpp"
#include "ipc/importer.hpp"
#include "utils/address_tree.hpp"

namespace umf::ipc {

struct PoolImports;

// One window of an exporter, as one opener has mapped it. The range is set while it is mapped.
struct Mapping : TreeNode, metadata::Object {
    // The thread that is opening or closing it works without the importer's lock.
    enum class Phase : uint8_t { Opening, Ready, Closing };

    static HashKey key_for(Opener opener, const HandleHeader& header) {
        return {header.table.secret + header.window_generation,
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

    UMF_INLINE bool is_dead() const {
        return exporter->seen_dead || !exporter->is_live(slot, generation);
    }

    HashKey key;
    Mapping* next_in_bucket = nullptr;
    Phase phase = Phase::Opening;
    // No code of a client's maps it.
    bool builtin = false;
    bool host = false;
    // While it is idle, it could keep memory that no call of this program would give back.
    bool watched = false;
    // It must hold the window for as long as it exists, in the process that mapped it.
    bool pins = false;
    ProcessStamp pinned_by = ProcessStamp::none();
    uint32_t slot = 0;
    uint64_t generation = 0;
    size_t size = 0;
    size_t open_blocks = 0;
    uint64_t last_opened = 0;
    ExporterLink* exporter = nullptr;
    PoolImports* imports = nullptr;
    Opener opener;
    Vector<char> blob;
    // Where no cache has the descriptors behind it, and a holder may want to pass it on.
    KeptObjects objects;
    DeviceWait last_use;
    ProcessStamp mapped_in;
    Link<Mapping> in_all;
    Link<Mapping> in_pool;
    Link<Mapping> in_queue;
    Properties properties;
};

} // namespace umf::ipc
