// The bytes of a pool-level IPC handle: this header, then the provider's blob.
#pragma once

#include "ipc/offer.hpp"

#include <bit>
#include <utility>

namespace umf::ipc {

static_assert(std::endian::native == std::endian::little, "fields are stored as they lie");

// A window is what the provider exported: as a rule, a whole region. Offsets count from its start.
struct HandleHeader {
    static constexpr char kMagic[3] = {'U', 'M', 'F'};
    static constexpr uint8_t kVersion = 4;
    static constexpr size_t kLongestHandle = size_t{1} << 30;

    char magic[3] = {kMagic[0], kMagic[1], kMagic[2]};
    uint8_t version = kVersion;
    uint32_t length = 0;
    uint32_t block_slot = 0;
    uint32_t window_slot = 0;
    Route table;
    uint64_t block_generation = 0;
    uint64_t window_generation = 0;
    uint64_t window_size = 0;
    uint64_t block_offset = 0;
    uint64_t block_size = 0;
    uint64_t offset = 0;
    uint64_t blob_checksum = 0;
    uint64_t header_checksum = 0;

    // As with checksum(), a change confined to one word always shows. Every open waits for this
    // sum, so no term depends on another. Each word has a factor and a rotation of its own, or
    // small changes to two of them would often cancel.
    UMF_INLINE uint64_t expected_checksum() const {
        return sum_of(std::make_index_sequence<sizeof *this / sizeof(uint64_t) - 1>());
    }
    size_t blob_size() const { return length - sizeof *this; }

private:
    template <size_t... kIndex>
    UMF_INLINE uint64_t sum_of(std::index_sequence<kIndex...> /*indices*/) const {
        return (1 + ... + term<kIndex>());
    }

    template <size_t kIndex>
    UMF_INLINE uint64_t term() const {
        // Odd, and short enough to be part of an instruction. Only its low bits act on a word's top
        // bits, so those are chosen to differ from the neighbours'.
        constexpr uint64_t kFactor = (mix(kIndex + 1) >> 39 << 6) + 21 + kIndex % 2 * 2;
        uint64_t word = 0;
        std::memcpy(&word, reinterpret_cast<const char*>(this) + kIndex * sizeof word, sizeof word);
        return std::rotl(word * kFactor, 4 * kIndex);
    }
};

static_assert(sizeof(HandleHeader) == 128 &&
              std::has_unique_object_representations_v<HandleHeader>);

// A handle whose header has been checked.
struct ParsedHandle {
    // Reads nothing beyond the header, nor beyond `available` bytes.
    umf_result_t parse(const void* bytes, size_t available);
    umf_result_t check_blob() const;

    // NOLINTNEXTLINE(modernize-use-equals-default): clearing the header costs as much as checking
    // it.
    ParsedHandle() {}

    union {
        HandleHeader header;
    };
    const char* blob = nullptr;
};

Result<size_t> handle_size_for(size_t blob_size);

} // namespace umf::ipc
