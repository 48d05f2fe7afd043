// Slabs and large blocks from the jemalloc arenas of one pool.
#pragma once

#include "heap/direct_blocks.hpp"
#include "pool/jemalloc/library.hpp"
#include "utils/vector.hpp"

namespace umf::jemalloc {

// The arenas share one store of provider memory. jemalloc cuts extents at any of its pages, which
// a provider with larger pages, or a region with exported blocks, would refuse.
class Blocks final : public heap::DirectBlocks {
public:
    Blocks(Regions& regions, const heap::ArenaSpec& spec, heap::SlabHeap& /*slabs*/)
        : DirectBlocks(regions), store_(regions, spec) {}
    ~Blocks() { retire_arenas(); }

    umf_result_t start(size_t arena_count);

    Result<heap::Arena::Allocation> allocate(size_t size, size_t alignment);
    Result<uintptr_t> acquire_slab(size_t size);
    void release_slab(Range memory) { report_cleanup(give_back(memory)); }
    static bool resize_in_place(const heap::Block& /*block*/, size_t /*size*/) { return false; }

    // Returns all that is unused, whatever `keep` is.
    Result<size_t> trim(size_t keep);

    void decay(bool quiet);

    // For a provider that has run out: extents that arenas keep would lie between later blocks.
    void stop_caching();

    umf_result_t release(const heap::Block& block) override;
    umf_result_t finish() override;

private:
    umf_result_t obtain(size_t size, size_t alignment, void** block) override;
    umf_result_t give_back(Range block) override;
    ExtentArena& own_arena();
    void for_each_arena(FunctionRef<void(ExtentArena&)> visit);
    void retire_arenas();

    heap::Arena store_;
    Reservation reservation_;
    // The first is made with the pool, and the others on first use.
    Vector<std::atomic<ExtentArena*>> arenas_;
    std::atomic<bool> caching_{true};
};

} // namespace umf::jemalloc
