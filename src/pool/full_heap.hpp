// A heap with C semantics: slabs for small blocks, and both they and large blocks from one keeper.
#pragma once

#include "core/block_contents.hpp"
#include "heap/arena.hpp"
#include "pool/block_pool.hpp"

#include <array>

namespace umf::full_heap {

using heap::Arena;

inline constexpr size_t kLargestSmallBlock = 64 * kKiB;
inline constexpr size_t kLeastSlabSize = 64 * kKiB;
inline constexpr size_t kLeastBlocksPerSlab = 4;
inline constexpr size_t kLeastCachedBlocks = 32;
inline constexpr size_t kClassCount = 81;

// 8, then steps of 16 up to 256, then eight steps to each doubling. A size that is a multiple of
// a power of two therefore lands in a class that is one too.
constexpr std::array<heap::ClassSpec, kClassCount> make_classes() {
    std::array<heap::ClassSpec, kClassCount> classes;
    size_t size = 8;
    for (heap::ClassSpec& spec : classes) {
        const size_t blocks = std::max(kLeastSlabSize / size, kLeastBlocksPerSlab);
        const size_t slab_size = round_up(blocks * size, Arena::kSlabAlignment);
        spec = {size, slab_size, slab_size <= kLeastSlabSize ? 1U : 0U,
                heap::usual_cached_blocks(size, kLeastCachedBlocks)};
        size = size == 8 ? 16 : size + std::max<size_t>(16, std::bit_floor(size) / 8);
    }
    return classes;
}

inline constexpr auto kClasses = make_classes();
static_assert(kClasses.back().block_size == kLargestSmallBlock);

// `Large` has the interface of heap::Arena.
template <class Large>
class FullHeap : public BlockPool, heap::SlabSource {
protected:
    FullHeap(Provider& provider, const heap::ArenaSpec& spec)
        : BlockPool(provider, &slabs_, &arena_), keep_all_(spec.keep_all),
          release_idle_(spec.release_idle),
          first_slab_size_(spec.granularity < kLeastSlabSize ? kLeastSlabSize : 0),
          arena_(regions(), spec, slabs_), slabs_(*this, regions().live_blocks) {}

    umf_result_t start() {
        return slabs_.start({.classes = kClasses,
                             .largest_request = kLargestSmallBlock,
                             .slab_alignment = Arena::kSlabAlignment,
                             .first_slab_size = first_slab_size_,
                             .writable = provider().traits().host_accessible == true});
    }

    // What a full buffer leaves in caches would shift the next blocks, and fewer would fit. So
    // after each refusal the heap starts afresh once, when it is next found empty.
    void start_afresh_if_due() {
        if (was_refused_.load(std::memory_order_relaxed) && arena_.usage().live_blocks == 0 &&
            slabs_.usage().live_blocks == 0 && was_refused_.exchange(false)) [[unlikely]] {
            report_cleanup(trim_to(0));
        }
    }

    Result<Arena::Allocation> allocate_large(size_t size, size_t alignment) {
        UMF_TRY(enter_slow_path());
        start_afresh_if_due();
        auto allocation = arena_.allocate(size, alignment);
        if (!allocation) {
            return as_out_of_memory(allocation.code());
        }
        return allocation;
    }

    Result<void*> allocate_aligned(size_t size, size_t alignment) override {
        if (size == 0 || alignment == 0) {
            return fail(kUnknown, "an aligned allocation needs a size and an alignment above 0");
        }
        return is_zero_or_power_of_two(alignment) ? allocate(size, alignment)
                                                  : Pool::allocate_aligned(size, alignment);
    }

    Result<Arena::Allocation> allocate_any(size_t size, size_t alignment) {
        const size_t unit = std::max<size_t>(alignment, 1);
        size = std::max<size_t>(size, 1);
        if (void* block = allocate_among_claims(size, alignment)) [[unlikely]] {
            return Arena::Allocation{{address_of(block), size}, {}};
        }
        if (size <= kLargestSmallBlock && unit <= Arena::kSlabAlignment) {
            if (auto block = slabs_.allocate(round_up(size, unit))) [[likely]] {
                return Arena::Allocation{{address_of(*block), size}, {}};
            }
            // Where no slab fits, the block alone still may.
        }
        return allocate_large(size, unit);
    }

    size_t good_size(size_t size) final {
        return size > kLargestSmallBlock && size <= Arena::kLargestRequest
                   ? round_up(size, Arena::kBlockGranule)
                   : BlockPool::good_size(std::max<size_t>(size, 1));
    }

    Result<void*> allocate(size_t size, size_t alignment) final {
        auto allocation = allocate_any(size, alignment);
        UMF_TRY(allocation);
        return allocation->range.pointer();
    }

    // Gives a new block back if it could not be written.
    Result<void*> unless_failed(umf_result_t written, Range block) {
        if (written != kOk) {
            report_cleanup(free_quickly(block.pointer()));
            return written;
        }
        return block.pointer();
    }

    Result<void*> allocate_zeroed(size_t count, size_t size) override {
        size = saturating_product(count, size);
        auto made = allocate_any(size, 0);
        UMF_TRY(made);
        return unless_failed(zero_block(regions(), {made->range.base, size}, made->clean),
                             made->range);
    }

    Result<void*> reallocate(void* pointer, size_t size) override {
        if (pointer == nullptr) {
            return allocate(size, 0);
        }
        if (size == 0) {
            UMF_TRY(free_quickly(pointer));
            return nullptr;
        }
        UMF_TRY(enter_slow_path());
        auto block = access(pointer, heap::Access::Inspect);
        UMF_TRY(block);
        if (block->range.pointer() != pointer) {
            return heap::fail_not_live(address_of(pointer), heap::Access::Withdraw);
        }
        const size_t old_size = block->range.size;
        // A peer may be using any byte of an exported block.
        const bool is_private = block->status == heap::BlockStatus::Live;
        const bool resizable =
            !block->in_slab && !block->among_claims && is_private && size > kLargestSmallBlock;
        const bool has_room = size <= old_size && size >= old_size - old_size / 4;
        if (has_room || (resizable && arena_.resize_in_place(*block, size)) ||
            heap::FastPath::may_stay(size, old_size)) {
            return pointer;
        }
        const size_t ample = heap::FastPath::with_room_to_grow(size, old_size);
        auto moved = allocate_any(ample, 0);
        moved = moved || ample == size ? moved : allocate_any(size, 0);
        if (!moved) {
            return size <= old_size ? Result<void*>(pointer) : moved.code();
        }
        const Range contents{block->range.base, std::min(size, old_size)};
        const bool takes_new_pages = moved->clean.size > contents.size / 2;
        UMF_TRY(unless_failed(move_contents(regions(), contents, moved->range.pointer(),
                                            is_private && takes_new_pages),
                              moved->range));
        report_cleanup(free_quickly(pointer));
        return moved->range.pointer();
    }

    umf_result_t free_quickly(void* pointer) {
        return slabs_.try_free(pointer) ? kOk : deallocate(pointer);
    }

    umf_result_t trim_to(size_t keep) override {
        slabs_.trim(0);
        purge_sparse_slabs(0);
        return arena_.trim(keep).code();
    }

    void decay(bool quiet) override {
        if (!keep_all_ && release_idle_ && provider().check_not_parents() == kOk) {
            purge_sparse_slabs(quiet ? 0 : 1);
            arena_.decay(quiet);
        }
    }

    void purge_sparse_slabs(uint8_t idle_periods) {
        if (regions().may_purge() && provider().traits().purgeable) {
            slabs_.purge_sparse_slabs(idle_periods, regions().purge_unit(),
                                      [&](Range pages) { regions().purge(pages); });
        }
    }

    bool give_back_unused(Reclaim step) override {
        const bool drained = slabs_.trim(0, step.thorough);
        if (step.level == Reclaim::WithinPool || keep_all_) {
            return drained;
        }
        was_refused_ = true;
        return arena_.trim(0).value_or(1) != 0 || drained;
    }

    umf_result_t finalize() override {
        keep_all_ = false;
        return BlockPool::finalize();
    }

    Result<uintptr_t> acquire_slab(size_t size) override {
        start_afresh_if_due();
        return arena_.acquire_slab(size);
    }
    void release_slab(Range memory) override {
        arena_.release_slab(memory);
        note_room(true);
    }
    umf_result_t on_slow_allocation() override { return enter_slow_path(); }

    bool keep_all_;
    bool release_idle_;
    // Small slabs must not mean small requests to the provider.
    size_t first_slab_size_;
    std::atomic<bool> was_refused_{false};
    Large arena_;
    heap::SlabHeap slabs_;
};

} // namespace umf::full_heap
