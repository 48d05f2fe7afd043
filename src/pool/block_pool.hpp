// The base of pools that keep their blocks in the parts of src/heap: it checks each free, and
// makes one that is exported or fenced wait.
#pragma once

#include "core/pool_table.hpp"
#include "heap/claimed_blocks.hpp"
#include "heap/slab_heap.hpp"

namespace umf {

class BlockPool : public Pool {
public:
    ~BlockPool() override { delete claims_.load(); }

    umf_result_t control(const ctl::Query& query) override;
    bool knows_blocks() const final { return true; }
    PoolUsage usage() final;
    Result<Range> find_block(const void* pointer, bool to_export) final;
    void for_each_live_block(FunctionRef<void(Range)> visit) final;
    size_t good_size(size_t size) override;
    Result<void*> claim(Range offsets) final;
    umf_result_t release_unclaimed() final;

protected:
    // The two keepers are members of the derived class, and need not be constructed yet.
    BlockPool(Provider& provider, heap::SlabHeap* slabs, heap::LargeBlocks* large)
        : Pool(provider), slabs_(slabs), large_(large) {
        cached_heap_ = slabs;
    }

    umf_result_t deallocate(void* pointer) override;
    umf_result_t finalize() override;

    // The room between claimed blocks is used first, or a file would grow with each run. NULL if
    // there is none.
    void* allocate_among_claims(size_t size, size_t alignment) {
        return claims_.load(std::memory_order_acquire) != nullptr ? fill_gap(size, alignment)
                                                                  : nullptr;
    }

    Result<heap::Block> access(const void* pointer, heap::Access access);

    // Any refusal by the provider is OUT_OF_HOST_MEMORY, but that of a forked child.
    umf_result_t as_out_of_memory(umf_result_t error) const {
        return error == kNotSupported && provider().real().inherited() ? error : kOutOfMemory;
    }

private:
    class DeferredBlock;

    Result<Owned<Deferred>> withdraw(void* pointer) final;
    void* fill_gap(size_t size, size_t alignment);
    bool trim_claims() final;
    heap::LargeBlocks& keeper_of(const heap::Block& block) const;
    heap::Slab* slab_at(const void* pointer) const;
    umf_result_t release(const heap::Block& block);
    void restore(const heap::Block& block);

    heap::SlabHeap* const slabs_;
    heap::LargeBlocks* const large_;
    // Set once, at the first claim, and owned by this.
    std::atomic<heap::ClaimedBlocks*> claims_{nullptr};
};

} // namespace umf
