// The base of pools that keep their blocks in the parts of src/heap: it checks each free, and
// makes one that is exported or fenced wait.
#pragma once

#include "core/pool_table.hpp"
#include "heap/large_blocks.hpp"
#include "heap/slab_heap.hpp"

namespace umf {

class BlockPool : public Pool {
public:
    umf_result_t control(const ctl::Query& query) override;
    bool knows_blocks() const final { return true; }
    PoolUsage usage() final;
    Result<Range> find_block(const void* pointer, bool to_export) final;
    void for_each_live_block(FunctionRef<void(Range)> visit) final;

protected:
    // The two keepers are members of the derived class, and need not be constructed yet.
    BlockPool(Provider& provider, heap::SlabHeap* slabs, heap::LargeBlocks* large)
        : Pool(provider), slabs_(slabs), large_(large) {
        cached_heap_ = slabs;
    }

    umf_result_t deallocate(void* pointer) override;
    umf_result_t finalize() override;

    Result<heap::Block> access(const void* pointer, heap::Access access);

    // Any refusal by the provider is OUT_OF_HOST_MEMORY, but that of a forked child.
    umf_result_t as_out_of_memory(umf_result_t error) const {
        return error == kNotSupported && provider().real().inherited() ? error : kOutOfMemory;
    }

private:
    class DeferredBlock;

    Result<Owned<Deferred>> withdraw(void* pointer) final;
    heap::Slab* slab_at(const void* pointer) const;
    umf_result_t release(const heap::Block& block);
    void restore(const heap::Block& block);

    heap::SlabHeap* const slabs_;
    heap::LargeBlocks* const large_;
};

} // namespace umf
