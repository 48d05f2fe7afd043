// One reserved range of device addresses, with physical memory mapped where it is allocated.
#pragma once

#include "heap/range_allocator.hpp"
#include "provider/cuda/chunk.hpp"

namespace umf::cuda {

// Allocations are whole pages, and independent of the chunks under them. A chunk goes when all of
// its pages are free; until then its free pages serve later allocations. The caller sees to it that
// no work uses what is freed.
//
// Thread-safe. The driver is called without the lock, by a thread that has taken the addresses.
class VirtualMemory : public metadata::Object, Pinned {
public:
    // A model's weights then need few descriptors.
    static constexpr size_t kLeastOnLargestChunks = 256 * kMiB;
    static constexpr size_t kLargestChunk = 64 * kMiB;

    struct Usage {
        size_t mapped = 0;
        size_t peak = 0;
    };

    // For an allocation that shares no chunk with another, so that it can be moved or put to sleep.
    struct Placement {
        size_t size = 0;
        size_t chunk_size = 0;
        // Tried first, unless it is 0.
        uintptr_t address = 0;
        // Keeps it out of the way of allocations that extend one another.
        bool from_top = false;
        // Stale ranges, whose memory is used before any new.
        std::span<const Range> donors;
    };

    // An address space of 0 asks for the default.
    static Result<Owned<VirtualMemory>> create(CUdevice device, size_t page, size_t address_space);
    VirtualMemory(const CUmemAllocationProp& kind, size_t page, size_t address_space)
        : kind_(kind), page_(page), address_space_(address_space) {
        devices_[static_cast<size_t>(kind.location.id)] = true;
    }
    ~VirtualMemory() { chunks_.delete_all(); }
    umf_result_t release_all() UMF_UNCHECKED_LOCKS;

    size_t page_size() const { return page_; }
    size_t page_count() const { return address_space_ / page_; }
    bool is_exportable() const { return kind_.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE; }
    bool contains(const void* pointer);
    Usage usage();

    // The driver's costs, and the descriptors of an export, go by the chunk and not by the byte;
    // but one live page keeps a whole chunk.
    size_t chunk_size_for(size_t block_size) const;
    Range chunk_at(uintptr_t address);

    Result<void*> allocate(size_t size, size_t alignment);
    Result<void*> allocate(const Placement& placement);
    bool has_room_for(Range range);

    // These take the starts of allocations. Sizes may be as they were asked for, and that of a free
    // may be 0.
    umf_result_t free(void* pointer, size_t size);
    umf_result_t split(void* pointer, size_t total, size_t first);
    umf_result_t merge(void* lower, void* upper, size_t total);

    // A pool frees only what no work uses. Placed allocations are a pool's from the start.
    void mark_pooled(const void* pointer);
    bool is_pooled(const void* pointer);

    // Makes the free of a placed allocation leave it stale: still mapped, for work that is queued
    // already, while its memory may go to another placement.
    void keep_mapped(const void* pointer);
    void unmap_stale(const void* pointer);

    // Refuses a range that is not one allocation, or with `whole` false, a part of one.
    umf_result_t check_allocated(Range range, bool whole);

    // The first chunks inside a range that make up `wanted` bytes, or else all of them.
    struct Run {
        Range range;
        size_t chunks = 0;
    };
    Run whole_chunks_in(Range range, size_t wanted);

    // A placed allocation gives up its memory, and gets new. Both may be repeated after a failure.
    umf_result_t set_asleep(Range range, bool asleep);

    // For present and later chunks.
    umf_result_t allow_access(CUdevice device);

    // For those who attach things to chunks. Those under a live allocation stay without the lock.
    Mutex mutex;
    uintptr_t base() const UMF_REQUIRES(mutex) { return reservation_.range().base; }
    // The first chunk that ends after the address.
    Chunk* first_chunk_from(uintptr_t address) const UMF_REQUIRES(mutex);

private:
    umf_result_t prepare_for(size_t size) UMF_REQUIRES(mutex);
    bool is_unused(Range range) const UMF_REQUIRES(mutex);
    Range find_unused(const Placement& placement) const UMF_REQUIRES(mutex);
    Result<void*> take_and_map(Range range, const Placement& placement, uint8_t tag)
        UMF_REQUIRES(mutex);
    Result<heap::Piece*> allocation_at(const void* pointer, size_t size) UMF_REQUIRES(mutex);
    umf_result_t map_missing(Range range, const Placement& placement) UMF_REQUIRES(mutex);
    umf_result_t map_new(Range range, Chunk* donor) UMF_REQUIRES(mutex);
    umf_result_t change(Chunk& chunk, bool mapped) UMF_REQUIRES(mutex);
    umf_result_t unmap_if_free(Chunk& chunk) UMF_REQUIRES(mutex);
    void give_back(heap::Piece& piece) UMF_REQUIRES(mutex);

    const CUmemAllocationProp kind_;
    const size_t page_;
    const size_t address_space_;
    Devices devices_ UMF_GUARDED_BY(mutex);
    // Memory that is mapped twice counts once.
    Usage usage_ UMF_GUARDED_BY(mutex);
    // Empty before the first allocation.
    Reservation reservation_ UMF_GUARDED_BY(mutex);
    heap::RangeAllocator addresses_ UMF_GUARDED_BY(mutex);
    AddressTree<Chunk> chunks_ UMF_GUARDED_BY(mutex);
};

} // namespace umf::cuda
