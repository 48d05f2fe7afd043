// Virtual memory. After a failure, last_error() holds the system's code.
#pragma once

#include "utils/os/handle.hpp"
#include "utils/os/platform.hpp"
#include "utils/range.hpp"

#include <umf/memory_provider.h>

#include <optional>

namespace umf::os {

// A set of UMF_PROTECTION_* bits.
using Protection = unsigned;
inline constexpr Protection kReadWrite = UMF_PROTECTION_READ | UMF_PROTECTION_WRITE;
inline constexpr Protection kAllProtectionBits = 0xF;

constexpr bool allows_read_and_write(Protection protection) {
    return (protection & kReadWrite) == kReadWrite;
}

size_t page_size();

// Offsets of mappings into an object are multiples of this.
size_t view_granularity();

// A NUMA node for a new mapping; heeded only where kPlacesWholeMappings (numa.hpp).
using PreferredNode = std::optional<unsigned>;

// Addresses that the system will be the last to choose for anyone; the same at each call. Empty
// where it takes no hints, and neither joins mappings nor limits their number.
Range spare_addresses();

// Whether the system refuses memory that it might not have. It charges a shared object's pages only
// when they are touched or reserved.
Result<bool> overcommit_is_strict();

// Whether pages that are mapped and never touched cost nothing: no limit counts their addresses,
// and the system does not fill and lock them. The answer may be a clock tick old.
bool idle_mappings_are_free();

// Mapping a shared object then fails where private memory of its size would.
inline constexpr bool kChargesSharedMappings = kIsWindows;

// With the system's latest error.
inline umf_result_t fail_to_map(size_t size) {
    return fail_os(kOutOfMemory, "cannot map %zu bytes", size);
}

// Fresh zeroed pages. `alignment` is at most a page, or any multiple of one. They lie at the hint
// only if nothing else does.
Result<void*> map_private(size_t size, size_t alignment, Protection protection,
                          PreferredNode node = {}, void* hint = nullptr);

struct View {
    uint64_t offset = 0;
    size_t size = 0;
    size_t alignment = 0;
    Protection protection = kReadWrite;
    bool copy_on_write = false;
    // Stores reach persistent memory with no further call (MAP_SYNC); fails where they wouldn't.
    bool synchronous = false;
    PreferredNode node = {};
    void* hint = nullptr;
    // It will never be touched, so no huge pages are set aside for it.
    bool untouched = false;
};

Result<void*> map_object(const Handle& object, const View& view);

// Any whole pages of one or several adjacent mappings.
umf_result_t unmap(void* address, size_t size);

// The system may drop the pages' contents at any time before their next write.
umf_result_t purge_lazily(void* address, size_t size);

// Private pages read as zeros afterwards; pages of an object read as the object does, except
// that Windows, which can't drop a page that was copied on write, zeroes it.
umf_result_t purge_now(void* address, size_t size);

// discard_storage for writable pages of an object to which there is no handle.
umf_result_t discard_pages(Range pages);

// Makes pages of any kind read as zeros: drops private anonymous ones, and overwrites others.
umf_result_t zero_pages(void* address, size_t size);

// Any bytes. Gives an error, not a signal, where they can't be written.
umf_result_t overwrite_with_zeros(void* address, size_t size);

// Owns mapped pages.
class Mapping {
public:
    constexpr Mapping() = default;
    Mapping(void* address, size_t size) : range_{address_of(address), size} {}
    Mapping(Mapping&& other) noexcept : range_(std::exchange(other.range_, {})) {}
    Mapping& operator=(Mapping&& other) noexcept {
        std::swap(range_, other.range_);
        return *this;
    }
    ~Mapping() {
        if (range_.size != 0) {
            report_cleanup(unmap(range_.pointer(), range_.size));
        }
    }

    static Result<Mapping> of(const Handle& object, const View& view) {
        auto address = map_object(object, view);
        UMF_TRY(address);
        return Mapping(*address, view.size);
    }

    void* address() const { return range_.pointer(); }
    void* release() { return std::exchange(range_, {}).pointer(); }

private:
    Range range_;
};

} // namespace umf::os
