// The start of every built-in provider's IPC blob. A blob stands alone, and may lie at any
// alignment. All blobs of one kind have one size.
#pragma once

#include "utils/result.hpp"

#include <cstdint>
#include <optional>

namespace umf::ipc {

enum class BlobKind : uint8_t { Os = 1, File, DevDax, Cuda, LevelZero };

struct BlobHeader {
    // Of all the bytes after it.
    uint64_t checksum = 0;
    uint32_t magic = 0;
    uint16_t size = 0;
    BlobKind kind{};
    // The exporter must not free the memory while any mapping of it exists, even an idle one.
    uint8_t mapping_pins_memory = 0;
};

// Fills in the header, once the rest has been written, padding included.
void seal_blob(void* blob, size_t size, BlobKind kind, bool mapping_pins_memory = false);

// Refuses a blob that is damaged or of another kind. Reads only the header unless that fits.
umf_result_t check_blob(const void* blob, size_t size, BlobKind kind);

// The header, if these bytes are a whole built-in blob.
std::optional<BlobHeader> recognise_blob(const void* blob, size_t size);

} // namespace umf::ipc
