// A provider that acts like a GPU's virtual memory: the host can't touch it, it comes in pages of
// 2 MiB, the lowest free address goes first, and allocations split and merge at page bounds.
#pragma once

#include "support/owners.hpp"

#include <map>
#include <mutex>

namespace umf::test {

class DeviceLikeProvider {
public:
    static constexpr size_t kPage = 2 * kMiB;

    struct Usage {
        size_t bytes = 0; ///< In whole pages.
        size_t peak_bytes = 0;
        size_t allocations = 0; ///< Refused ones too.
        size_t frees = 0;
    };

    /// Refuses with OUT_OF_HOST_MEMORY to hold more than `capacity` bytes at a time.
    explicit DeviceLikeProvider(size_t capacity = SIZE_MAX, size_t address_space = 64 * kGiB);

    /// The result must not outlive this object, unless `owner` keeps it alive.
    Provider create(std::shared_ptr<void> owner = {});
    Usage usage() const;

private:
    umf_result_t allocate(size_t size, size_t alignment, void** out);
    umf_result_t free(uintptr_t address, size_t size);
    umf_result_t split(uintptr_t address, size_t total, size_t first);
    umf_result_t merge(uintptr_t low, uintptr_t high, size_t total);

    size_t capacity_;
    size_t address_space_;
    std::shared_ptr<void> reservation_;
    mutable std::mutex mutex_;
    std::map<uintptr_t, size_t> live_; ///< The size as asked for, by address.
    Usage usage_;
};

} // namespace umf::test
