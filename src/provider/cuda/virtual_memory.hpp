// One reserved range of device addresses, with physical memory mapped where it is allocated.
#pragma once

#include "heap/range_allocator.hpp"
#include "provider/cuda/driver.hpp"
#include "utils/os/handle.hpp"

namespace umf::cuda {

// Owns a range of addresses. It must be unmapped before it goes.
class Reservation : Pinned {
public:
    ~Reservation() { report_cleanup(release()); }
    umf_result_t reserve(size_t size, size_t alignment);
    umf_result_t release();
    Range range() const { return range_; }

private:
    Range range_;
};

// One physical allocation, mapped whole at `range`. The driver can neither split it nor unmap a
// part of it.
class Chunk : public TreeNode, public metadata::Object, Pinned {
public:
    // Something that must end before the chunk does.
    struct Attachment : metadata::Object {
        virtual ~Attachment() = default;
    };

    static Result<Owned<Chunk>> create(Range range, CUdevice device);
    // The handle stays the caller's.
    static Result<Owned<Chunk>> import(Range range, CUdevice device, const os::Handle& shared);
    ~Chunk() { report_cleanup(release()); }

    Result<os::Handle> export_handle() const;

    // After a failed unmapping the chunk is still mapped and usable.
    umf_result_t release();
    bool is_mapped() const { return mapped_; }

    Owned<Attachment> attachment;

private:
    umf_result_t map(CUdevice device);

    CUmemGenericAllocationHandle handle_ = 0;
    bool has_handle_ = false;
    bool mapped_ = false;
};

// Allocations are whole pages, and independent of the chunks under them. A chunk goes when all of
// its pages are free; until then its free pages serve later allocations. It does no locking, and
// its caller sees to it that no work uses what is freed.
class VirtualMemory : public metadata::Object, Pinned {
public:
    // The driver's costs, and the descriptors of an export, go by the chunk and not by the byte;
    // but one live page keeps a whole chunk.
    static constexpr size_t kLargestChunk = 32 * kMiB;

    VirtualMemory(CUdevice device, size_t page, size_t address_space)
        : device_(device), page_(page), address_space_(address_space) {}
    ~VirtualMemory() { chunks_.delete_all(); }
    umf_result_t release_all();

    // Empty before the first allocation.
    Range range() const { return reservation_.range(); }
    size_t page_size() const { return page_; }

    Result<void*> allocate(size_t size, size_t alignment);

    // These take the starts of allocations.
    void free(void* pointer);
    umf_result_t split(void* pointer, size_t first);
    void merge(void* lower, void* upper);

    // Whether the range is a part of one allocation.
    bool is_allocated(Range range) const;
    // The first chunk that ends after the address.
    Chunk* first_chunk_from(uintptr_t address) const;

    size_t mapped_bytes() const { return mapped_bytes_; }
    size_t peak_mapped_bytes() const { return peak_mapped_bytes_; }

private:
    Result<heap::Piece*> take_lowest(size_t size, size_t alignment);
    umf_result_t map_missing(Range range);
    void give_back(heap::Piece& piece);

    const CUdevice device_;
    const size_t page_;
    const size_t address_space_;
    size_t mapped_bytes_ = 0;
    size_t peak_mapped_bytes_ = 0;
    Reservation reservation_;
    heap::RangeAllocator addresses_;
    AddressTree<Chunk> chunks_;
};

} // namespace umf::cuda
