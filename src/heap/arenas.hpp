#pragma once

#include "heap/arena.hpp"
#include "heap/slab_heap.hpp"

namespace umf::heap {

// One arena, which wastes least, until threads crowd it; from then on, one for each shard of the
// heap. It has the interface of Arena.
class Arenas final : public LargeBlocks, Pinned {
public:
    // The heap need not be constructed yet.
    Arenas(Regions& regions, const ArenaSpec& spec, SlabHeap& slabs)
        : first_(regions, spec), regions_(regions), spec_(spec), slabs_(slabs) {}
    ~Arenas();

    Result<Arena::Allocation> allocate(size_t size, size_t alignment) {
        return first_.crowded() ? allocate_in_any(size, alignment)
                                : first_.allocate(size, alignment);
    }
    Result<uintptr_t> acquire_slab(size_t size);
    void release_slab(Range memory);
    bool resize_in_place(const Block& block, size_t size);
    Result<size_t> trim(size_t keep);
    void decay(bool quiet);

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override { owner_of(block.range.base).restore(block); }
    umf_result_t release(const Block& block) override {
        return owner_of(block.range.base).release(block);
    }
    bool try_free(uintptr_t address) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;

private:
    static constexpr size_t kMost = 32;
    static constexpr size_t kHints = 16384;

    struct Others : metadata::Object {
        std::atomic<Arena*> arenas[kMost] = {};
        // By address, in units of the usual granule: the arena that last handed out memory there.
        std::atomic<uint8_t> hints[kHints] = {};
    };

    static std::atomic<uint8_t>& hint_for(Others& others, uintptr_t address) {
        return others.hints[address / (2 * kMiB) % kHints];
    }

    template <class Take>
    auto take_from_any(Take take);
    Result<Arena::Allocation> allocate_in_any(size_t size, size_t alignment);
    Others* spread();
    Arena& hinted(uintptr_t address);
    Arena& owner_of(uintptr_t address);
    void for_each(FunctionRef<void(Arena&)> visit);

    Arena first_;
    std::atomic<Others*> others_{nullptr};
    Regions& regions_;
    const ArenaSpec spec_;
    SlabHeap& slabs_;
};

} // namespace umf::heap
