#include "support/pattern.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace umf::test {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

uint64_t word_at(size_t offset, uint64_t seed) {
    const uint64_t mixed = ((seed + 1) * 0x9e3779b97f4a7c15U + offset) * 0xbf58476d1ce4e5b9U;
    return mixed ^ (mixed >> 32U);
}

} // namespace

void fill_pattern(void* ptr, size_t size, uint64_t seed) {
    auto* bytes = static_cast<char*>(ptr);
    size_t offset = 0;
    for (; offset + kWord <= size; offset += kWord) {
        const uint64_t word = word_at(offset, seed);
        std::memcpy(bytes + offset, &word, kWord);
    }
    const uint64_t last = word_at(offset, seed);
    std::memcpy(bytes + offset, &last, size % kWord);
}

bool has_pattern(const void* ptr, size_t size, uint64_t seed) {
    const auto* bytes = static_cast<const char*>(ptr);
    size_t offset = 0;
    for (; offset + kWord <= size; offset += kWord) {
        uint64_t word = 0;
        std::memcpy(&word, bytes + offset, kWord);
        if (word != word_at(offset, seed)) {
            return false;
        }
    }
    const uint64_t last = word_at(offset, seed);
    return std::memcmp(bytes + offset, &last, size % kWord) == 0;
}

bool is_zeroed(const void* ptr, size_t size) {
    const auto* bytes = static_cast<const char*>(ptr);
    return std::all_of(bytes, bytes + size, [](char byte) { return byte == 0; });
}

void MemoryAccess::fill(void* ptr, size_t size, uint64_t seed) const {
    if (on_host) {
        fill_pattern(ptr, size, seed);
    } else if (write) {
        std::vector<char> staged(size);
        fill_pattern(staged.data(), size, seed);
        write(ptr, staged.data(), size);
    }
}

bool MemoryAccess::holds(const void* ptr, size_t size, uint64_t seed) const {
    if (on_host) {
        return has_pattern(ptr, size, seed);
    }
    if (!read) {
        return true;
    }
    std::vector<char> staged(size);
    read(staged.data(), ptr, size);
    return has_pattern(staged.data(), size, seed);
}

} // namespace umf::test
