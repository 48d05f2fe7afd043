// Contents that tell one block from another, and one place in a block from another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace umf::test {

void fill_pattern(void* ptr, size_t size, uint64_t seed);
bool has_pattern(const void* ptr, size_t size, uint64_t seed);
bool is_zeroed(const void* ptr, size_t size);

/// How a test reaches a provider's memory.
struct MemoryAccess {
    using Copy = std::function<void(void* to, const void* from, size_t size)>;

    static MemoryAccess host() { return {.on_host = true}; }
    /// Through copies that are complete on return, as for a device.
    static MemoryAccess by_copy(Copy to_memory, Copy from_memory) {
        return {false, std::move(to_memory), std::move(from_memory)};
    }
    /// Not at all, as for inaccessible pages: tests go by addresses alone.
    static MemoryAccess none() { return {}; }

    bool has_contents() const { return on_host || write; }
    void fill(void* ptr, size_t size, uint64_t seed) const;
    /// True for memory without contents.
    bool holds(const void* ptr, size_t size, uint64_t seed) const;

    bool on_host = false;
    Copy write = {};
    Copy read = {};
};

} // namespace umf::test
