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
        pool_.note_room(false);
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
        trim_claims();
    }
    heap::ClaimedBlocks* claims = claims_;
    umf_result_t result = claims != nullptr ? claims->finish() : kOk;
    if (slabs_ != nullptr) {
        slabs_->finish();
    }
    keep_first_failure(result, large_->finish());
    return result;
}

Result<void*> BlockPool::claim(Range offsets) {
    UMF_TRY(enter_slow_path());
    if (claims_ == nullptr) {
        size_t pools = 0;
        for_each_pool([&](Pool& pool) {
            pools += !pool.has_parts() && pool.provider().storage() == provider().storage() ? 1 : 0;
        });
        auto made = make<heap::ClaimedBlocks>(regions(), pools > 1);
        UMF_TRY(made);
        if (heap::ClaimedBlocks* none = nullptr;
            claims_.compare_exchange_strong(none, made->get())) {
            static_cast<void>(made->release());
        }
    }
    Result<void*> block = nullptr;
    const auto attempt = [&] { return static_cast<bool>(block = claims_.load()->claim(offsets)); };
    if (!attempt() && block.code() == kOutOfMemory) {
        reclaim_and_retry(this, attempt);
    }
    return block;
}

umf_result_t BlockPool::release_unclaimed() {
    heap::ClaimedBlocks* claims = claims_;
    const umf_result_t result = claims != nullptr ? claims->release_old() : kOk;
    note_use();
    note_room(true);
    return result;
}

void* BlockPool::fill_gap(size_t size, size_t alignment) {
    return size != 0 && claims_.load()->may_fit(size) && enter_slow_path() == kOk
               ? claims_.load()->allocate(good_size(size), alignment)
               : nullptr;
}

bool BlockPool::trim_claims() {
    heap::ClaimedBlocks* claims = claims_;
    return claims != nullptr && claims->trim();
}

size_t BlockPool::good_size(size_t size) {
    return slabs_ != nullptr && slabs_->serves(size) ? slabs_->block_size_for(size) : size;
}

heap::LargeBlocks& BlockPool::keeper_of(const Block& block) const {
    return block.among_claims ? *claims_.load() : *large_;
}

UMF_INLINE heap::Slab* BlockPool::slab_at(const void* pointer) const {
    return slabs_ != nullptr ? heap::Slab::find(address_of(pointer), slabs_) : nullptr;
}

Result<Block> BlockPool::access(const void* pointer, Access access) {
    const uintptr_t address = address_of(pointer);
    if (heap::Slab* slab = slab_at(pointer)) {
        return heap::SlabHeap::access(*slab, address, access);
    }
    heap::ClaimedBlocks* claims = claims_;
    return claims != nullptr && claims->covers(address) ? claims->access(address, access)
                                                        : large_->access(address, access);
}

umf_result_t BlockPool::release(const Block& block) {
    if (!block.in_slab) {
        const umf_result_t result = keeper_of(block).release(block);
        note_room(true);
        return result;
    }
    slabs_->release(block);
    return kOk;
}

void BlockPool::restore(const Block& block) {
    if (block.in_slab) {
        heap::SlabHeap::restore(block);
    } else {
        keeper_of(block).restore(block);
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
    const uintptr_t address = address_of(pointer);
    if (heap::page_map.peek(address) == nullptr && large_->try_free(address)) {
        slabs_->keep_time();
        note_room(true);
        return kOk;
    }
    if (heap::Slab* slab = slab_at(pointer); slab != nullptr && slabs_->free(*slab, address)) {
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
    if (heap::Slab* slab = slab_at(pointer);
        slab != nullptr && slab->state_if(address_of(pointer), BlockStatus::Exported)) {
        return Range{address_of(pointer), slab->block_size()};
    }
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
    const PoolUsage claimed = claims_ != nullptr ? claims_.load()->usage() : PoolUsage{};
    return {large.live_blocks + small.live_blocks + claimed.live_blocks,
            large.live_bytes + small.live_bytes + claimed.live_bytes, small.cached_bytes};
}

void BlockPool::for_each_live_block(FunctionRef<void(Range)> visit) {
    if (slabs_ != nullptr) {
        slabs_->for_each_live_block(visit);
    }
    large_->for_each_live_block(visit);
    if (heap::ClaimedBlocks* claims = claims_) {
        claims->for_each_live_block(visit);
    }
}

} // namespace umf
