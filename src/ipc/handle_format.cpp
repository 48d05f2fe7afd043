#include "ipc/handle_format.hpp"

#include "ipc/table_layout.hpp"

namespace umf::ipc {
namespace {

umf_result_t fail_damaged(const char* part) {
    return fail(kInvalidArgument,
                "the IPC handle is damaged: its %s is wrong; send all of its "
                "bytes unchanged",
                part);
}

umf_result_t fail_cut_off(size_t available, size_t needed) {
    return fail(kInvalidArgument, "the IPC handle is cut off: %zu bytes of at least %zu", available,
                needed);
}

} // namespace

umf_result_t ParsedHandle::parse(const void* bytes, size_t available) {
    if (available < sizeof header) {
        return fail_cut_off(available, sizeof header);
    }
    std::memcpy(&header, bytes, sizeof header);
    if (std::memcmp(header.magic, HandleHeader::kMagic, sizeof header.magic) != 0) {
        return fail(kInvalidArgument, "this is no IPC handle of this library, or it is damaged; "
                                      "both processes must use this library");
    }
    if (header.version != HandleHeader::kVersion) {
        return fail(kInvalidArgument,
                    "the IPC handle has format version %u, not %u; use the same "
                    "release on both sides",
                    header.version, HandleHeader::kVersion);
    }
    if (header.header_checksum != header.expected_checksum()) {
        return fail_damaged("header's checksum");
    }
    const Range block{header.block_offset, header.block_size};
    if (header.length < sizeof header || header.length > HandleHeader::kLongestHandle ||
        header.block_slot >= table::kSlots || header.window_slot >= table::kSlots ||
        header.block_generation == 0 || header.window_generation == 0 ||
        !Range{0, header.window_size}.covers(block) || !block.contains(header.offset)) {
        return fail_damaged("geometry");
    }
    if (available < header.length) {
        return fail_cut_off(available, header.length);
    }
    blob = static_cast<const char*>(bytes) + sizeof header;
    return kOk;
}

umf_result_t ParsedHandle::check_blob() const {
    return checksum(blob, header.blob_size()) == header.blob_checksum
               ? kOk
               : fail_damaged("provider data's checksum");
}

Result<size_t> handle_size_for(size_t blob_size) {
    if (blob_size > SIZE_MAX - sizeof(HandleHeader)) {
        return fail(kInvalidArgument, "the provider's IPC data is too large: %zu bytes", blob_size);
    }
    return sizeof(HandleHeader) + blob_size;
}

} // namespace umf::ipc
