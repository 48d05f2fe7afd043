#include "pool/jemalloc/blocks.hpp"

#include "utils/hash.hpp"
#include "utils/os/memory.hpp"
#include "utils/os/memory_checker.hpp"
#include "utils/thread_state.hpp"

#include <algorithm>

namespace umf::jemalloc {
namespace {

// From four pages up jemalloc gives a block an extent of its own, which is free when the block is.
constexpr size_t kLeastPages = 4;

} // namespace

umf_result_t Blocks::start(size_t arena_count) {
    UMF_TRY(reservation_.make(arena_count));
    UMF_TRY(arenas_.start_with(reservation_.count()));
    return ExtentArena::acquire(store_).store(&arenas_[0]);
}

ExtentArena& Blocks::own_arena() {
    auto& slot = arenas_[((address_of(this_thread()) * kGoldenRatio) >> 32) % arenas_.size()];
    if (ExtentArena* arena = slot.load()) {
        return *arena;
    }
    auto made = ExtentArena::acquire(store_);
    if (!made) {
        return *arenas_[0].load();
    }
    if (ExtentArena* rival = nullptr; !slot.compare_exchange_strong(rival, *made)) {
        (*made)->retire();
    } else if (!caching_) {
        report_cleanup((*made)->stop_caching());
    }
    return *slot.load();
}

void Blocks::for_each_arena(FunctionRef<void(ExtentArena&)> visit) {
    for (const auto& slot : arenas_) {
        if (ExtentArena* arena = slot.load()) {
            visit(*arena);
        }
    }
}

umf_result_t Blocks::obtain(size_t size, size_t alignment, void** block) {
    alignment = std::max(alignment, os::page_size());
    UMF_TRY(own_arena().allocate(size, alignment).store(block));
    if (store_.status_at(address_of(*block))) [[likely]] {
        return kOk;
    }
    // jemalloc would not use our arena on this thread. The store alone then keeps the block.
    deallocate(*block);
    auto direct = store_.allocate(size, alignment);
    UMF_TRY(direct);
    os::forbid_access(direct->range);
    *block = direct->range.pointer();
    return kOk;
}

umf_result_t Blocks::give_back(Range block) {
    if (store_.status_at(block.base) != heap::BlockStatus::Live) [[likely]] {
        deallocate(block.pointer());
        return kOk;
    }
    auto direct = store_.access(block.base, heap::Access::Withdraw);
    UMF_TRY(direct);
    return store_.release(*direct);
}

Result<heap::Arena::Allocation> Blocks::allocate(size_t size, size_t alignment) {
    if (std::max(size, alignment) > heap::Arena::kLargestRequest) {
        return fail(kOutOfMemory, "no memory has %zu bytes aligned to %zu", size, alignment);
    }
    size = size_class_for(std::max(size, kLeastPages * os::page_size()));
    auto block = DirectBlocks::allocate(size, alignment);
    UMF_TRY(block);
    os::allow_access({address_of(*block), size});
    return heap::Arena::Allocation{{address_of(*block), size}, {}};
}

umf_result_t Blocks::release(const heap::Block& block) {
    os::forbid_access(block.range);
    return DirectBlocks::release(block);
}

Result<uintptr_t> Blocks::acquire_slab(size_t size) {
    void* slab = nullptr;
    UMF_TRY(obtain(size, heap::Arena::kSlabAlignment, &slab));
    return address_of(slab);
}

Result<size_t> Blocks::trim(size_t /*keep*/) {
    for_each_arena([](ExtentArena& arena) { report_cleanup(arena.purge()); });
    return store_.trim(0);
}

// jemalloc's own decay runs only when it is called, so an idle arena would keep its extents.
void Blocks::decay(bool quiet) {
    for_each_arena([](ExtentArena& arena) { report_cleanup(arena.purge()); });
    store_.decay(quiet);
}

void Blocks::stop_caching() {
    if (caching_.exchange(false)) {
        for_each_arena([](ExtentArena& arena) { report_cleanup(arena.stop_caching()); });
    }
}

void Blocks::retire_arenas() {
    for_each_arena([](ExtentArena& arena) { arena.retire(); });
    arenas_ = {};
}

umf_result_t Blocks::finish() {
    const umf_result_t result = DirectBlocks::finish();
    retire_arenas();
    return result;
}

} // namespace umf::jemalloc
