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
inline constexpr size_t kLeastBlocksPerSlab = 8;
inline constexpr uint32_t kMostCachedBlocks = 100;
inline constexpr size_t kClassCount = 81;

// 8, then steps of 16 up to 256, then eight steps to each doubling. A size that is a multiple of
// a power of two therefore lands in a class that is one too.
constexpr std::array<heap::ClassSpec, kClassCount> make_classes() {
    std::array<heap::ClassSpec, kClassCount> classes;
    size_t size = 8;
    for (heap::ClassSpec& spec : classes) {
        const size_t blocks = std::max(kLeastSlabSize / size, kLeastBlocksPerSlab);
        spec = {size, round_up(blocks * size, Arena::kSlabAlignment), 1,
                heap::usual_cached_blocks(size), kMostCachedBlocks};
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
        : BlockPool(provider, &slabs_, &arena_), keep_all_(spec.keep_all), arena_(regions(), spec),
          slabs_(*this) {}

    umf_result_t start() {
        return slabs_.start({.classes = kClasses,
                             .largest_request = kLargestSmallBlock,
                             .slab_alignment = Arena::kSlabAlignment});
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
        return Pool::allocate_aligned(size, alignment);
    }

    Result<void*> allocate(size_t size, size_t alignment) final {
        const size_t unit = std::max<size_t>(alignment, 1);
        size = std::max<size_t>(size, 1);
        const bool is_small = size <= kLargestSmallBlock && unit <= Arena::kSlabAlignment;
        if (is_small) {
            if (auto block = slabs_.allocate(round_up(size, unit))) [[likely]] {
                return block;
            }
            // Where no slab fits, the block alone still may.
        }
        auto allocation = allocate_large(size, unit);
        UMF_TRY(allocation);
        return allocation->range.pointer();
    }

    // Gives a block back if it can't be filled.
    Result<void*> fill(void* block, FunctionRef<umf_result_t()> write) {
        const umf_result_t result = write();
        if (result != kOk) {
            report_cleanup(free_quickly(block));
            return result;
        }
        return block;
    }

    Result<void*> allocate_zeroed(size_t count, size_t size) override {
        size = count != 0 && size > SIZE_MAX / count ? SIZE_MAX : count * size;
        if (size <= kLargestSmallBlock) {
            auto block = allocate(size, 0);
            UMF_TRY(block);
            return fill(*block, [&] { return zero_bytes(regions(), {address_of(*block), size}); });
        }
        auto allocation = allocate_large(size, 0);
        UMF_TRY(allocation);
        const Range block{allocation->range.base, size};
        const Range zeros = provider().traits().zeroed ? allocation->fresh : Range{};
        const uintptr_t first = std::clamp(zeros.base, block.base, block.end());
        const uintptr_t end = std::clamp(zeros.end(), first, block.end());
        return fill(block.pointer(), [&] {
            UMF_TRY(zero_bytes(regions(), {block.base, first - block.base}));
            return zero_bytes(regions(), {end, block.end() - end});
        });
    }

    Result<void*> reallocate(void* pointer, size_t size) override {
        if (pointer == nullptr) {
            return allocate(size, 0);
        }
        if (size == 0) {
            UMF_TRY(free_quickly(pointer));
            return nullptr;
        }
        size_t old_size = slabs_.try_usable_size(pointer);
        if (old_size == 0) {
            UMF_TRY(enter_slow_path());
            auto block = access(pointer, heap::Access::Inspect);
            UMF_TRY(block);
            if (block->range.pointer() != pointer) {
                return heap::fail_not_live(address_of(pointer), heap::Access::Withdraw);
            }
            // A peer may be using any byte of an exported block.
            if (!block->in_slab && block->status == heap::BlockStatus::Live &&
                size > kLargestSmallBlock && arena_.resize_in_place(*block, size)) {
                return pointer;
            }
            old_size = block->range.size;
        }
        if (size <= old_size && size >= old_size / 2) {
            return pointer;
        }
        auto moved = allocate(size, 0);
        if (!moved) {
            return size <= old_size ? pointer : moved;
        }
        UMF_TRY(fill(*moved, [&] {
            return copy_bytes(regions(), *moved, pointer, std::min(size, old_size));
        }));
        report_cleanup(free_quickly(pointer));
        return moved;
    }

    umf_result_t free_quickly(void* pointer) {
        return slabs_.try_free(pointer) ? kOk : deallocate(pointer);
    }

    umf_result_t trim_to(size_t keep) override {
        slabs_.trim(0);
        return arena_.trim(keep).code();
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
    void release_slab(Range memory) override { arena_.release_slab(memory); }
    umf_result_t on_slow_allocation() override { return enter_slow_path(); }

    bool keep_all_;
    std::atomic<bool> was_refused_{false};
    Large arena_;
    heap::SlabHeap slabs_;
};

} // namespace umf::full_heap
