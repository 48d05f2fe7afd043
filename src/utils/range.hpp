// Arithmetic on addresses and sizes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace umf {

static_assert(sizeof(void*) == 8, "only 64-bit targets are supported");

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

inline uintptr_t address_of(const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
}

inline void* pointer_to(uintptr_t address) {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

struct Range {
    uintptr_t base = 0;
    size_t size = 0;

    // Wraps to 0 for a range at the very top of the address space; compare offsets, not ends.
    constexpr uintptr_t end() const { return base + size; }
    constexpr uintptr_t last() const { return base + size - 1; }
    constexpr bool contains(uintptr_t address) const { return address - base < size; }
    constexpr bool covers(Range other) const {
        return contains(other.base) && other.size <= size - (other.base - base);
    }
    constexpr bool operator==(const Range&) const = default;
    void* pointer() const { return pointer_to(base); }
};

// Empty, at 0, if they have no address in common.
constexpr Range overlap(Range a, Range b) {
    const uintptr_t base = a.base > b.base ? a.base : b.base;
    const size_t in_a = a.contains(base) ? a.size - (base - a.base) : 0;
    const size_t in_b = b.contains(base) ? b.size - (base - b.base) : 0;
    return in_a != 0 && in_b != 0 ? Range{base, in_a < in_b ? in_a : in_b} : Range{};
}

// These take any non-zero unit, not only powers of two.
constexpr size_t round_down(size_t value, size_t unit) {
    return (unit & (unit - 1)) == 0 ? value & ~(unit - 1) : value - value % unit;
}

constexpr bool rounding_overflows(size_t value, size_t unit) {
    return value > SIZE_MAX - (unit - 1);
}

constexpr size_t round_up(size_t value, size_t unit) {
    return round_down(value + (unit - 1), unit);
}

// An overflow gives a size that no allocator has.
constexpr size_t saturating_product(size_t count, size_t size) {
    return count != 0 && size > SIZE_MAX / count ? SIZE_MAX : count * size;
}

constexpr bool is_zero_or_power_of_two(size_t value) {
    return (value & (value - 1)) == 0;
}

} // namespace umf
