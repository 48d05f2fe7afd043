#include "ipc/mapping.hpp"

#include "ipc/host_blob.hpp"

namespace umf::ipc {
namespace {

Result<void*> map_without_provider(const Vector<char>& blob, bool read_only) {
    const auto header = recognise_blob(blob.data(), blob.size());
    if (!header || host_blob_size(header->kind) != blob.size()) {
        return fail(kInvalidArgument, "the handle is not for host memory of a built-in provider; "
                                      "open it through a pool over its kind of provider");
    }
    auto address = map_host_blob(blob.data(), header->kind, read_only);
    return address.code() == kProviderSpecific ? kOutOfMemory : address;
}

// A provider may write to the blob that it is given.
Result<void*> map_through(Provider& provider, const Vector<char>& blob) {
    Vector<char> copy;
    UMF_TRY(copy.assign({blob.data(), blob.size()}));
    void* address = nullptr;
    UMF_TRY(provider.open_ipc_blob(copy.data(), &address));
    if (address == nullptr) {
        return fail(kUnknown, "the provider opened the handle at NULL");
    }
    return address;
}

} // namespace

Result<Owned<Mapping>> Mapping::prepare(Opener opener, const ParsedHandle& handle) {
    UMF_TRY(handle.check_blob());
    auto made = make<Mapping>();
    UMF_TRY(made);
    Mapping& mapping = **made;
    const HandleHeader& header = handle.header;
    UMF_TRY(mapping.blob.assign({handle.blob, header.blob_size()}));
    const auto builtin = recognise_blob(handle.blob, header.blob_size());
    mapping.pins = builtin && builtin->mapping_pins_memory != 0 && !is_this_process(header.table);
    mapping.builtin = opener.pool == nullptr || opener.pool->provider().builtin() != nullptr;
    mapping.host = builtin && host_blob_size(builtin->kind) != 0;
    mapping.watched = opener.pool == nullptr || !is_this_process(header.table);
    mapping.key = key_for(opener, header);
    mapping.slot = header.window_slot;
    mapping.generation = header.window_generation;
    mapping.size = header.window_size;
    mapping.opener = opener;
    return made;
}

Result<Range> Mapping::map() {
    Provider* provider = opener.pool != nullptr ? &opener.pool->provider() : nullptr;
    auto address =
        provider ? map_through(*provider, blob) : map_without_provider(blob, opener.read_only);
    UMF_TRY(address);
    properties.describe(provider, *address, size);
    return Range{address_of(*address), size};
}

umf_result_t Mapping::unmap() {
    report_cleanup(
        last_use.call != nullptr && !mapped_in.inherited() ? last_use.call(last_use.context) : kOk);
    return opener.pool != nullptr ? opener.pool->provider().close_ipc_mapping(range.pointer(), size)
                                  : unmap_host_blob(range.pointer());
}

} // namespace umf::ipc
