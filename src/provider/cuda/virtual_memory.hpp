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

    static Result<Owned<Chunk>> create(Range range, const CUmemAllocationProp& kind);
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
// its pages are free; until then its free pages serve later allocations. The caller sees to it that
// no work uses what is freed.
//
// Thread-safe. The driver is called without the lock, by a thread that has taken the addresses.
class VirtualMemory : public metadata::Object, Pinned {
public:
    // The driver's costs, and the descriptors of an export, go by the chunk and not by the byte;
    // but one live page keeps a whole chunk.
    static constexpr size_t kLargestChunk = 32 * kMiB;

    struct Usage {
        size_t mapped = 0;
        size_t peak = 0;
    };

    // An address space of 0 asks for the default.
    static Result<Owned<VirtualMemory>> create(CUdevice device, size_t page, size_t address_space);
    VirtualMemory(const CUmemAllocationProp& kind, size_t page, size_t address_space)
        : kind_(kind), page_(page), address_space_(address_space) {}
    ~VirtualMemory() { chunks_.delete_all(); }
    umf_result_t release_all() UMF_UNCHECKED_LOCKS;

    size_t page_size() const { return page_; }
    size_t page_count() const { return address_space_ / page_; }
    bool is_exportable() const { return kind_.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE; }
    bool contains(const void* pointer);
    Usage usage();

    Result<void*> allocate(size_t size, size_t alignment);

    // These take the starts of allocations. Sizes may be as they were asked for, and that of a free
    // may be 0.
    umf_result_t free(void* pointer, size_t size);
    umf_result_t split(void* pointer, size_t total, size_t first);
    umf_result_t merge(void* lower, void* upper, size_t total);

    // Refuses a range that is not one allocation, or with `whole` false, a part of one.
    umf_result_t check_allocated(Range range, bool whole);

    // For those who attach things to chunks. Those under a live allocation stay without the lock.
    Mutex mutex;
    uintptr_t base() const UMF_REQUIRES(mutex) { return reservation_.range().base; }
    // The first chunk that ends after the address.
    Chunk* first_chunk_from(uintptr_t address) const UMF_REQUIRES(mutex);

private:
    umf_result_t reserve() UMF_REQUIRES(mutex);
    Result<heap::Piece*> take_lowest(size_t size, size_t alignment) UMF_REQUIRES(mutex);
    Result<heap::Piece*> allocation_at(const void* pointer, size_t size) UMF_REQUIRES(mutex);
    umf_result_t map_missing(Range range) UMF_REQUIRES(mutex);
    umf_result_t unmap_if_free(Chunk& chunk) UMF_REQUIRES(mutex);
    void give_back(heap::Piece& piece) UMF_REQUIRES(mutex);

    const CUmemAllocationProp kind_;
    const size_t page_;
    const size_t address_space_;
    Usage usage_ UMF_GUARDED_BY(mutex);
    // Empty before the first allocation.
    Reservation reservation_ UMF_GUARDED_BY(mutex);
    heap::RangeAllocator addresses_ UMF_GUARDED_BY(mutex);
    AddressTree<Chunk> chunks_ UMF_GUARDED_BY(mutex);
};

} // namespace umf::cuda
