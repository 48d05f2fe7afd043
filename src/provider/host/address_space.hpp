// Where an OS provider's mappings lie. Each has offsets, which lead to its addresses, so that
// allocations ascend and touch, and the system counts them as one mapping.
//
// A gap between two allocations costs one more of the process's mappings. When those run short, a
// small gap stays mapped as a filler: it has no pages, and goes when its place is needed again or
// it no longer lies between two allocations.
#pragma once

#include "heap/range_allocator.hpp"
#include "provider/host/address_lanes.hpp"
#include "provider/host/range_set.hpp"
#include "utils/function_ref.hpp"
#include "utils/mutex.hpp"

namespace umf {

// Thread-safe, and holds its lock across no system call. Ranges are whole pages.
class AddressSpace : Pinned {
public:
    static constexpr uint64_t kOffsetLimit = uint64_t{1} << 46;

    // Makes a mapping, at the hint if that is free.
    using Mapper = FunctionRef<Result<void*>(Range offsets, size_t alignment, void* hint)>;

    ~AddressSpace();

    // `joinable` is false for memory whose mappings the system never joins, or charges for.
    void start(uint64_t first_offset, bool joinable);

    // Fails with the cause in os::last_error().
    Result<Range> take_offsets(size_t size, size_t alignment);
    // Any offsets; those that are not taken are passed over.
    void give_back_offsets(Range offsets);

    Result<void*> map(Range offsets, size_t alignment, Mapper mapper);
    // Any pages, ours or not.
    umf_result_t unmap(Range pages);

    // For memory with no object behind it, whose offsets nobody else needs to know.
    Result<void*> map_private(size_t size, size_t alignment, Mapper mapper);
    umf_result_t unmap_private(Range pages);

    size_t filler_size_at(uintptr_t address);

private:
    bool steers(size_t alignment) const UMF_REQUIRES(mutex_);
    void evict_fillers(Range place) UMF_REQUIRES(mutex_);
    void fill_gap_before(Range offsets, uintptr_t address, size_t alignment, Mapper mapper)
        UMF_REQUIRES(mutex_);
    void note_mapped(Range pages) UMF_REQUIRES(mutex_);
    void note_unmapped(Range pages) UMF_REQUIRES(mutex_);

    uint64_t first_offset_ = 0;
    bool joinable_ = false;
    Mutex mutex_;
    heap::RangeAllocator offsets_ UMF_GUARDED_BY(mutex_);
    // No offset from here on has been mapped yet.
    uint64_t frontier_ UMF_GUARDED_BY(mutex_) = 0;
    AddressLanes lanes_ UMF_GUARDED_BY(mutex_);
    // With the fillers.
    RangeSet mapped_ UMF_GUARDED_BY(mutex_);
    RangeSet fillers_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf
