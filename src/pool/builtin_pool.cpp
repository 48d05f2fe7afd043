#include "pool/builtin_pool.hpp"

#include "core/keep_contents.hpp"
#include "core/parking.hpp"
#include "core/shared_memory_owner.hpp"
#include "ipc/exporter.hpp"

namespace umf {

using heap::Access;
using heap::Block;
using heap::BlockStatus;

struct BuiltinPool::Registry {
    static void after_fork_in_child() {
        for (BuiltinPool& pool : pools) {
            uintptr_t address = pool.large_->any_address();
            if (address == 0 && pool.slabs_ != nullptr) {
                address = pool.slabs_->any_address();
            }
            if (address != 0 && SharedMemoryOwner::parent_owns(address)) {
                pool.memory_is_parents_ = true;
                if (pool.slabs_ != nullptr) {
                    pool.slabs_->shut_for_good();
                }
            }
        }
    }

    static constinit inline Mutex mutex;
    static constinit inline List<BuiltinPool, &BuiltinPool::link_> pools;
    static constinit inline ForkHandler fork_handler{.in_child = after_fork_in_child};
};

// With an empty block it only sees a fence to its end.
class BuiltinPool::DeferredBlock final : public Deferred {
public:
    DeferredBlock(BuiltinPool& pool, const Block& block)
        : Deferred(&pool), pool_(pool), block_(block) {
        pool_.deferred_blocks_.fetch_add(block_.record != nullptr ? 1 : 0);
        pool_.deferred_bytes_.fetch_add(block_.range.size);
    }

    ~DeferredBlock() override {
        pool_.deferred_blocks_.fetch_sub(block_.record != nullptr ? 1 : 0);
        pool_.deferred_bytes_.fetch_sub(block_.range.size);
    }

    umf_result_t release() override {
        return block_.record != nullptr ? pool_.release(block_) : kOk;
    }

private:
    BuiltinPool& pool_;
    Block block_;
};

void BuiltinPool::enlist() {
    on_fork(Registry::fork_handler);
    const Lock lock(Registry::mutex);
    Registry::pools.push_back(*this);
}

umf_result_t BuiltinPool::finalize() {
    {
        const Lock lock(Registry::mutex);
        Registry::pools.remove(*this);
    }
    before_finalize();
    {
        // What holds no live block goes first, so that a file need not keep it.
        const KeepContents unused_memory(false);
        deferred_.finish(this);
        make_room();
    }
    const KeepContents live_blocks;
    if (slabs_ != nullptr) {
        slabs_->finish();
    }
    return large_->finish();
}

umf_result_t BuiltinPool::enter_slow_path() {
    if (memory_is_parents_) [[unlikely]] {
        return fail(kNotSupported,
                    "pool \"%s\" is over shared memory that belongs to the parent "
                    "process; create a new provider and pool after fork",
                    name());
    }
    deferred_.poll(DeferredQueue::kGlance);
    parking::poll(DeferredQueue::kGlance);
    return kOk;
}

bool BuiltinPool::collect_all() {
    const bool released = deferred_.poll(DeferredQueue::kAll);
    return parking::poll(DeferredQueue::kAll) || released;
}

bool BuiltinPool::reclaim(Reclaim stage) {
    if (memory_is_parents_) {
        return false;
    }
    const ErrorText refusal(last_error_text());
    bool any = stage == Reclaim::WithinPool ? collect_all() : make_room();
    if (stage == Reclaim::WithinPool && slabs_ != nullptr) {
        any |= slabs_->trim(0);
    }
    if (ThreadState* thread = this_thread()) {
        thread->error_text = refusal;
    }
    return any;
}

void BuiltinPool::give_back_unused() {
    reclaim(Reclaim::WithinPool);
    reclaim(Reclaim::ToProvider);
}

umf_result_t BuiltinPool::as_out_of_memory(umf_result_t error) const {
    return error == kNotSupported && epoch_ != fork_epoch() ? error : kOutOfMemory;
}

void BuiltinPool::set_last_error(umf_result_t error) const {
    if (ThreadState* thread = this_thread()) {
        thread->allocation_errors[static_cast<size_t>(kind_)] = error;
    }
}

UMF_INLINE heap::Slab* BuiltinPool::slab_at(const void* pointer) const {
    return slabs_ != nullptr ? slabs_->find_slab(address_of(pointer)) : nullptr;
}

Result<Block> BuiltinPool::access(const void* pointer, Access access) {
    return this->access(slab_at(pointer), pointer, access);
}

Result<Block> BuiltinPool::access(heap::Slab* slab, const void* pointer, Access access) {
    const uintptr_t address = address_of(pointer);
    return slab != nullptr ? heap::SlabHeap::access(*slab, address, access)
                           : large_->access(address, access);
}

umf_result_t BuiltinPool::release(const Block& block) {
    if (!block.in_slab) {
        return large_->release(block);
    }
    slabs_->release(block);
    return kOk;
}

void BuiltinPool::restore(const Block& block) {
    if (block.in_slab) {
        heap::SlabHeap::restore(block);
    } else {
        large_->restore(block);
    }
}

umf_result_t BuiltinPool::defer(const Block& block, Owned<Fence>& work) {
    auto deferred = make<DeferredBlock>(*this, block);
    umf_result_t result = deferred.code();
    if (result == kOk && block.status == BlockStatus::Exported) {
        result = ipc::retire_block(*this, block.range.base).store(&(*deferred)->holders);
    }
    if (result != kOk) {
        if (block.record != nullptr) {
            restore(block);
        }
        return result;
    }
    if (!work && !(*deferred)->holders) {
        return (*deferred)->release();
    }
    (*deferred)->work = std::move(work);
    deferred_.poll(DeferredQueue::kGlance);
    deferred_.add(std::move(*deferred));
    return kOk;
}

umf_result_t BuiltinPool::free(void* pointer) {
    if (pointer == nullptr) {
        return kOk;
    }
    heap::Slab* slab = slab_at(pointer);
    if (slab == nullptr && large_->try_free(address_of(pointer))) {
        return kOk;
    }
    auto block = access(slab, pointer, Access::Withdraw);
    UMF_TRY(block);
    Owned<Fence> no_work;
    return block->status == BlockStatus::Exported ? defer(*block, no_work) : release(*block);
}

umf_result_t BuiltinPool::free_when(void* pointer, Owned<Fence>& work) {
    auto block = pointer != nullptr ? access(pointer, Access::Withdraw) : Block{};
    UMF_TRY(block);
    return defer(*block, work);
}

Result<Range> BuiltinPool::mark_exported(const void* pointer) {
    auto block = access(pointer, Access::Export);
    UMF_TRY(block);
    return block->range;
}

umf_result_t BuiltinPool::usable_size(const void* pointer, size_t& size) {
    auto block = pointer != nullptr ? access(pointer, Access::Inspect) : Block{};
    UMF_TRY(block);
    size = block->range.end() - address_of(pointer);
    return kOk;
}

Result<void*> BuiltinPool::allocate_zeroed(size_t /*size*/) {
    return fail(kNotSupported, "pool \"%s\" never touches its memory, so it has no calloc", name());
}

Result<void*> BuiltinPool::reallocate(void* /*pointer*/, size_t /*size*/) {
    return fail(kNotSupported, "pool \"%s\" never touches its memory, so it has no realloc",
                name());
}

Result<bool> BuiltinPool::trim(size_t /*keep*/) {
    return fail(kNotSupported, "pool \"%s\" keeps nothing to trim", name());
}

PoolUsage BuiltinPool::usage() {
    PoolUsage usage = large_->usage();
    if (slabs_ != nullptr) {
        const PoolUsage small = slabs_->usage();
        usage.live_blocks += small.live_blocks;
        usage.live_bytes += small.live_bytes;
        usage.cached_bytes += small.cached_bytes;
        usage.reserved_bytes += large_->contains_slabs() ? 0 : small.reserved_bytes;
    }
    usage.deferred_blocks = std::min(deferred_blocks_.load(), usage.live_blocks);
    usage.deferred_bytes = std::min(deferred_bytes_.load(), usage.live_bytes);
    usage.live_blocks -= usage.deferred_blocks;
    usage.live_bytes -= usage.deferred_bytes;
    return usage;
}

void BuiltinPool::for_each_live_block(FunctionRef<void(Range)> visit) {
    if (slabs_ != nullptr) {
        slabs_->for_each_live_block(visit);
    }
    large_->for_each_live_block(visit);
}

} // namespace umf
