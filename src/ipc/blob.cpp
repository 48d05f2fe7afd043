#include "ipc/blob.hpp"

#include "utils/hash.hpp"

namespace umf::ipc {
namespace {

constexpr uint32_t kMagic = 0x31424d55; // "UMB1"

uint64_t checksum_of(const void* blob, size_t size) {
    return checksum(static_cast<const char*>(blob) + sizeof(uint64_t), size - sizeof(uint64_t));
}

} // namespace

void seal_blob(void* blob, size_t size, BlobKind kind, bool mapping_pins_memory) {
    BlobHeader header{0, kMagic, static_cast<uint16_t>(size), kind, mapping_pins_memory};
    std::memcpy(blob, &header, sizeof header);
    header.checksum = checksum_of(blob, size);
    std::memcpy(blob, &header, sizeof header);
}

std::optional<BlobHeader> recognise_blob(const void* blob, size_t size) {
    BlobHeader header;
    if (size < sizeof header) {
        return std::nullopt;
    }
    std::memcpy(&header, blob, sizeof header);
    if (header.magic != kMagic || header.size != size ||
        header.checksum != checksum_of(blob, size)) {
        return std::nullopt;
    }
    return header;
}

umf_result_t check_blob(const void* blob, size_t size, BlobKind kind) {
    const auto header = recognise_blob(blob, size);
    if (!header || header->kind != kind) {
        return fail(kInvalidArgument, "the handle is damaged or for another kind of provider; "
                                      "open it with the kind that exported it");
    }
    return kOk;
}

} // namespace umf::ipc
