// Small blocks: size classes over slabs, with a cache for each thread in front.
#pragma once

#include "core/pool.hpp"
#include "heap/slab_class.hpp"
#include "heap/thread_cache.hpp"

namespace umf::heap {

// Where a heap gets its slabs. It is called with no lock held.
class SlabSource {
public:
    virtual Result<uintptr_t> acquire_slab(size_t size) = 0;
    virtual void release_slab(Range memory) = 0;

    // Called when an allocation leaves the fast path; a failure refuses it.
    virtual umf_result_t on_slow_allocation() = 0;

protected:
    ~SlabSource() = default;
};

struct HeapSpec {
    // Ascending; at most 255. A block size is a multiple of 4 that has at most four significant
    // bits, and at most kLargestBlock. They must last as long as the heap.
    std::span<const ClassSpec> classes;
    // Requests above this are not the heap's.
    size_t largest_request = 0;
    // What slabs are expected to be aligned to.
    size_t slab_alignment = 0;
    RetentionLimit* limit = nullptr;
    // Makes a slab only when no slab of the class has a free block, whichever thread uses it.
    bool frugal = false;
};

class SlabHeap final : CacheSet {
public:
    static constexpr size_t kLargestBlock = size_t{1} << 31;

    explicit SlabHeap(SlabSource& source) : source_(source) {}
    ~SlabHeap() { finish(); }

    umf_result_t start(const HeapSpec& spec);

    // Releases every slab, live blocks or not. It may then be started again.
    void finish();

    // The fast paths. False means only that the slow path must decide.
    UMF_INLINE bool try_allocate(size_t size, void*& block) {
        return size - 1 < fine_limit_ &&
               try_allocate_in(fine_classes_[(size - 1) / kFineStep], block);
    }

    UMF_INLINE bool try_allocate(size_t size, size_t alignment, void*& block) {
        // A size that is a multiple of the alignment lands in a class that is one too.
        return alignment - 1 < slab_alignment_.load(std::memory_order_relaxed) &&
               is_zero_or_power_of_two(alignment) &&
               try_allocate((size + alignment - 1) & ~(alignment - 1), block);
    }

    UMF_INLINE bool try_free(void* pointer) {
        const uintptr_t address = address_of(pointer);
        Slab* slab = peek_slab(address);
        BlockState* state = slab != nullptr ? live_state(*slab, address) : nullptr;
        return state != nullptr && with_open_bin(slab->size_class(), [&](Bin& bin) {
                   return bin.push({address, state});
               });
    }

    // 0 unless the address plainly starts a live block.
    UMF_INLINE size_t try_usable_size(const void* pointer) {
        Slab* slab = peek_slab(address_of(pointer));
        return slab != nullptr && live_state(*slab, address_of(pointer)) ? slab->block_size() : 0;
    }

    UMF_INLINE bool try_allocate_any(size_t size, void*& block) {
        return serves(size) && try_allocate_in(class_for(size), block);
    }

    bool serves(size_t size) const { return size - 1 < largest_request_; }

    // For a size that it serves.
    UMF_INLINE Result<void*> allocate(size_t size) {
        const size_t size_class = class_for(size);
        void* block = nullptr;
        return try_allocate_in(size_class, block) ? block : allocate_slowly(size_class);
    }

    // Moves the start of a block that was just allocated up to an alignment that fits in it.
    void* align_within(void* block, size_t alignment);

    Slab* find_slab(uintptr_t address) {
        return static_cast<Slab*>(slab_map.find_owned(address, this));
    }

    static Result<Block> access(Slab& slab, uintptr_t address, Access access);

    // These take a withdrawn block.
    static void restore(const Block& block);
    void release(const Block& block);

    // Drains the threads' caches, then releases unused slabs beyond `keep` bytes, small classes
    // being kept first. True if a block or a slab came back.
    bool trim(size_t keep, bool thorough = true);

    // Withdrawn blocks count as live.
    PoolUsage usage();
    ClassCounters counters(size_t size_class);
    void for_each_live_block(FunctionRef<void(Range)> visit);

    size_t slab_bytes();

private:
    static constexpr size_t kFineSizes = 4 * kKiB;
    static constexpr size_t kFineStep = 4;
    static constexpr unsigned kCoarseStepBits = 3;

    static constexpr size_t coarse_index(size_t size) {
        const auto shift = static_cast<unsigned>(std::bit_width(size - 1)) - 1 - kCoarseStepBits;
        return (size_t{shift} << kCoarseStepBits) + ((size - 1) >> shift);
    }

    size_t class_for(size_t size) const {
        return size <= kFineSizes ? fine_classes_[(size - 1) / kFineStep]
                                  : coarse_classes_[coarse_index(size)];
    }

    UMF_INLINE bool try_allocate_in(size_t size_class, void*& block) {
        return with_open_bin(size_class, [&](Bin& bin) { return bin.pop(block); });
    }

    UMF_INLINE Slab* peek_slab(uintptr_t address) const {
        MapEntry* entry = slab_map.peek(address);
        return entry != nullptr && static_cast<Slab*>(entry)->heap() == this
                   ? static_cast<Slab*>(entry)
                   : nullptr;
    }

    static UMF_INLINE BlockState* live_state(Slab& slab, uintptr_t address) {
        const size_t index = slab.index_of_start(address);
        return index < slab.block_count() &&
                       slab.states()[index].load(std::memory_order_relaxed) == kLiveState
                   ? slab.states() + index
                   : nullptr;
    }

    UMF_NOINLINE Result<void*> allocate_slowly(size_t size_class);
    Result<SlabClass*> provide_class(size_t size_class);
    void* take_block(size_t size_class, bool frugal, Slab* new_slab);
    Result<Slab*> make_slab(size_t size_class);
    bool provide_stack(size_t size_class, Bin& bin) const;
    void for_each_class(FunctionRef<void(size_t, SlabClass&)> visit);
    SlabClass& class_at(size_t size_class) const { return *classes_[size_class].load(); }

    void empty_bin(size_t size_class, Bin& bin, SlabList& surplus) override;
    void release_slabs(SlabList& surplus) override;

    size_t fine_limit_ = 0;
    // The least that any slab has shown.
    std::atomic<size_t> slab_alignment_{0};
    size_t largest_request_ = 0;
    uint8_t fine_classes_[kFineSizes / kFineStep] = {};
    uint8_t coarse_classes_[32 << kCoarseStepBits] = {};
    SlabSource& source_;
    bool checked_ = false;
    HeapSpec spec_;
    // Each is made on first use, which keeps an idle pool small.
    Vector<std::atomic<SlabClass*>> classes_;
};

} // namespace umf::heap
