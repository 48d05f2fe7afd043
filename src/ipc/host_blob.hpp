// The blob of the providers whose memory is a mapping of some object, and how it is opened.
#pragma once

#include "ipc/blob.hpp"
#include "ipc/peer_object.hpp"
#include "utils/os/memory.hpp"

#include <string_view>

namespace umf::ipc {

// Part of the handle format. It is followed by the terminated location, padded with zeros.
struct HostBlob {
    BlobHeader header;
    // With a location, only `object` and `secret` are set: they identify the backing.
    Route route;
    uint64_t offset = 0;
    uint64_t size = 0;
    // The backing is mapped in whole pages of this size.
    uint64_t page_size = 0;
    uint32_t protection = 0;
    uint16_t synchronous = 0;
    // Mapping more of the backing, even past its end, takes nothing but addresses.
    uint16_t may_map_ahead = 0;
};

// 0 for a kind that is not host memory.
size_t host_blob_size(BlobKind kind);

// `location` is a shared-memory name for the OS kind, or empty to use the route; for the other
// kinds, an absolute path.
umf_result_t write_host_blob(void* blob, BlobKind kind, const HostBlob& fields,
                             std::string_view location);

Result<HostBlob> read_host_blob(const void* blob, BlobKind kind);

// Visits the route of the backing, with the way to its descriptor. A file's path needs none.
umf_result_t visit_host_backing(const void* blob, BlobKind kind,
                                FunctionRef<umf_result_t(const Route&, PeerObject::Obtain)> visit);

// A failure to map or unmap is MEMORY_PROVIDER_SPECIFIC, with the cause in os::last_error().
Result<void*> map_host_blob(const void* blob, BlobKind kind, bool read_only = false);
umf_result_t unmap_host_blob(void* pointer);

} // namespace umf::ipc
