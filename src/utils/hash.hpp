#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace umf {

// Multiplying by this carries every bit of a value into the top bits of the product.
inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// A bijection that spreads every input bit over the output.
constexpr uint64_t mix(uint64_t value) {
    value = (value ^ (value >> 32)) * kGoldenRatio;
    value = (value ^ (value >> 29)) * kGoldenRatio;
    return value ^ (value >> 32);
}

// Detects accidents, not forgery. Each step is a bijection of the word that it takes in and of
// the running value, so a change confined to one 8-byte word always changes the result.
inline uint64_t checksum(const void* data, size_t size) {
    constexpr uint64_t kOdd = 0xd6e8feb86659fd93;
    const auto* bytes = static_cast<const unsigned char*>(data);
    uint64_t sum = size + 1;
    size_t done = 0;
    for (uint64_t word = 0; size - done >= sizeof word; done += sizeof word) {
        std::memcpy(&word, bytes + done, sizeof word);
        sum = std::rotl(sum, 23) + word * kOdd;
    }
    for (; done < size; ++done) {
        sum = (sum ^ bytes[done]) * kOdd;
    }
    return sum;
}

} // namespace umf
