#include "pool/block_pool.hpp"

#include "core/call_context.hpp"

namespace umf {

using heap::Access;
using heap::Block;
using heap::BlockStatus;

// With an empty block it only sees a fence to its end.
class BlockPool::DeferredBlock final : public Deferred {
public:
    explicit DeferredBlock(BlockPool& pool) : pool_(pool) {}

    umf_result_t release() override {
        const umf_result_t result = is_block ? pool_.release(block) : kOk;
        pool_.note_use();
        return result;
    }

    Block block;

private:
    BlockPool& pool_;
};

umf_result_t BlockPool::finalize() {
    {
        // What holds no live block goes first, so that a file need not keep it.
        const KeepContents unused_memory(false);
        give_back_unused({Reclaim::ForBudget, true});
    }
    if (slabs_ != nullptr) {
        slabs_->finish();
    }
    return large_->finish();
}

UMF_INLINE heap::Slab* BlockPool::slab_at(const void* pointer) const {
    return slabs_ != nullptr ? heap::Slab::find(address_of(pointer), slabs_) : nullptr;
}

Result<Block> BlockPool::access(const void* pointer, Access access) {
    heap::Slab* slab = slab_at(pointer);
    return slab != nullptr ? heap::SlabHeap::access(*slab, address_of(pointer), access)
                           : large_->access(address_of(pointer), access);
}

umf_result_t BlockPool::release(const Block& block) {
    if (!block.in_slab) {
        return large_->release(block);
    }
    slabs_->release(block);
    return kOk;
}

void BlockPool::restore(const Block& block) {
    if (block.in_slab) {
        heap::SlabHeap::restore(block);
    } else {
        large_->restore(block);
    }
}

Result<Owned<Deferred>> BlockPool::withdraw(void* pointer) {
    auto made = make<DeferredBlock>(*this);
    UMF_TRY(made);
    DeferredBlock& deferred = **made;
    UMF_TRY(pointer != nullptr ? access(pointer, Access::Withdraw).store(&deferred.block) : kOk);
    deferred.is_block = pointer != nullptr;
    deferred.size = deferred.block.range.size;
    if (Exports* exports = regions().exports;
        exports && deferred.block.status == BlockStatus::Exported) {
        if (const auto ended = exports->end_block(address_of(pointer)).store(&deferred.holders)) {
            restore(deferred.block);
            return ended;
        }
    }
    return Owned<Deferred>(std::move(*made));
}

umf_result_t BlockPool::deallocate(void* pointer) {
    if (pointer == nullptr) {
        return kOk;
    }
    if (heap::Slab* slab = slab_at(pointer)) {
        if (slabs_->free(*slab, address_of(pointer))) [[likely]] {
            return kOk;
        }
    } else if (large_->try_free(address_of(pointer))) {
        slabs_->keep_time();
        return kOk;
    }
    auto block = access(pointer, Access::Withdraw);
    UMF_TRY(block);
    if (block->status != BlockStatus::Exported) [[likely]] {
        return release(*block);
    }
    restore(*block);
    Owned<Fence> no_work;
    return free_when(pointer, no_work);
}

Result<Range> BlockPool::find_block(const void* pointer, bool to_export) {
    auto block = access(pointer, to_export ? Access::Export : Access::Inspect);
    UMF_TRY(block);
    return block->range;
}

umf_result_t BlockPool::control(const ctl::Query& query) {
    if (query.is("stats.used_memory")) {
        const size_t live = usage().live_bytes;
        return query.read_only(live - std::min(live, deferred().bytes()));
    }
    return query.is("stats.reserved_memory") ? query.read_only(regions().bytes()) : kInvalidPath;
}

PoolUsage BlockPool::usage() {
    const PoolUsage large = large_->usage();
    const PoolUsage small = slabs_ != nullptr ? slabs_->usage() : PoolUsage{};
    return {large.live_blocks + small.live_blocks, large.live_bytes + small.live_bytes,
            small.cached_bytes};
}

void BlockPool::for_each_live_block(FunctionRef<void(Range)> visit) {
    if (slabs_ != nullptr) {
        slabs_->for_each_live_block(visit);
    }
    large_->for_each_live_block(visit);
}

} // namespace umf
