// The two things that CUDA's virtual memory is made of: addresses, and memory mapped at them.
#pragma once

#include "provider/cuda/driver.hpp"
#include "utils/address_tree.hpp"
#include "utils/metadata.hpp"
#include "utils/os/handle.hpp"

#include <bitset>
#include <optional>

namespace umf::cuda {

// By ordinal.
using Devices = std::bitset<256>;

// Owns a range of addresses. It must be unmapped before it goes.
class Reservation : Pinned {
public:
    ~Reservation() { report_cleanup(release()); }
    umf_result_t reserve(size_t size, size_t alignment);
    umf_result_t release();
    void swap(Reservation& other) { std::swap(range_, other.range_); }
    Range range() const { return range_; }

private:
    Range range_;
};

// One physical allocation, mapped whole at `range`. The driver can neither split it nor unmap a
// part of it.
class Chunk : public TreeNode, public metadata::Object, Pinned {
public:
    // Something that must end before the chunk is released.
    struct Attachment : metadata::Object {
        virtual ~Attachment() = default;
    };

    explicit Chunk(Range place) { range = place; }
    ~Chunk() { report_cleanup(release()); }

    // The three ways to get memory, which `map` follows.
    umf_result_t create(const CUmemAllocationProp& kind);
    // The handle stays the caller's.
    umf_result_t import(const os::Handle& shared);
    // From a chunk of the same size. That one stays mapped, so work can still reach it there.
    void take_memory_of(Chunk& other) { handle_ = std::exchange(other.handle_, std::nullopt); }

    umf_result_t map(const Devices& devices);
    umf_result_t grant(const Devices& devices) const;
    Result<os::Handle> export_handle() const;

    // After a failed unmapping the chunk is still mapped and usable.
    umf_result_t release();
    bool is_mapped() const { return mapped_; }
    bool has_memory() const { return handle_.has_value(); }

    Owned<Attachment> attachment;
    // A thread is mapping or unmapping it with no lock held.
    bool changing = false;

private:
    std::optional<CUmemGenericAllocationHandle> handle_;
    bool mapped_ = false;
};

} // namespace umf::cuda
