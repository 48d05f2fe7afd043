#include "ipc/source.hpp"

#include "core/builtin_provider.hpp"
#include "ipc/exporter.hpp"
#include "ipc/fork_holds.hpp"
#include "ipc/host_blob.hpp"
#include "ipc/importer.hpp"

namespace umf::ipc {

void Source::write_handle(char* to) const {
    HandleHeader sealed = header;
    sealed.blob_checksum = checksum(blob.data(), blob.size());
    sealed.header_checksum = sealed.expected_checksum();
    std::memcpy(to, &sealed, sizeof sealed);
    std::copy(blob.begin(), blob.end(), to + sizeof sealed);
}

Result<KeptObjects> Source::keep_objects(Keep which) const {
    KeptObjects objects;
    const auto keep = [&](const Route& route, PeerObject::Obtain obtain) {
        auto kept = PeerObject::keep(route, obtain);
        UMF_TRY(kept);
        return objects.push_back(std::move(*kept));
    };
    const auto keep_offered = [&](const Route& route) {
        const bool left_out = which == Keep::AsTheExporter && route.handle == Route::kOnDemand;
        return left_out ? kOk : keep(route, [&] { return fetch(route); });
    };
    UMF_TRY(keep_offered(header.table));
    if (is_host_blob(blob)) {
        UMF_TRY(
            visit_host_backing(blob.data(), recognise_blob(blob.data(), blob.size())->kind, keep));
    } else if (provider != nullptr && provider->builtin() != nullptr) {
        UMF_TRY(provider->builtin()->for_each_ipc_route(blob.data(), keep_offered));
    }
    return objects;
}

Result<Source> find_source(const void*& pointer, Loan* loan) {
    if (const void* opened = find_inherited(pointer)) [[unlikely]] {
        pointer = opened;
    }
    umf_memory_pool_t* pool = find_pool(pointer);
    // On the cuIpc route, our own block opens where it lies; it is ours all the same.
    return pool != nullptr ? lend_block(*Pool::from(pool), pointer, loan)
                           : source_of_open_block(pointer);
}

umf_result_t check_size(const Source& source, size_t size) {
    return size <= source.bytes_left()
               ? kOk
               : fail(kInvalidArgument, "the block has only %zu bytes from that address, not %zu",
                      source.bytes_left(), size);
}

bool is_host_blob(std::span<const char> blob) {
    const auto header = recognise_blob(blob.data(), blob.size());
    return header && host_blob_size(header->kind) == blob.size();
}

umf_result_t write_relays(const KeptObjects& objects, char* to) {
    for (const PeerObject::Kept& object : objects) {
        Relay relay{object.route(), {}};
        UMF_TRY(object.relay().store(&relay.copy));
        std::memcpy(to, &relay, sizeof relay);
        to += sizeof relay;
    }
    return kOk;
}

Result<KeptObjects> follow_relays(std::span<const char> relays) {
    KeptObjects objects;
    for (size_t done = 0; relays.size() - done >= sizeof(Relay); done += sizeof(Relay)) {
        Relay relay;
        std::memcpy(&relay, relays.data() + done, sizeof relay);
        auto kept = PeerObject::keep(relay.original, [&] {
            auto copy = fetch(relay.copy);
            return copy || copy.code() != kInvalidArgument || relay.original.nonce == 0
                       ? std::move(copy)
                       : fetch(relay.original);
        });
        UMF_TRY(kept);
        UMF_TRY(objects.push_back(std::move(*kept)));
    }
    return objects;
}

} // namespace umf::ipc
