#include "pool/disjoint_pool.hpp"

#include "utils/log.hpp"
#include "utils/os/memory_checker.hpp"

namespace umf {
namespace {

constexpr size_t kSmallestClass = 8;
constexpr size_t kLargestClass = heap::SlabHeap::kLargestBlock;

// A cached block may pin a whole slab. Under a shared limit, the slabs that one thread can pin in
// one class are at most this share of it.
constexpr size_t kPinnedShareOfLimit = 64;

} // namespace

DisjointPool::DisjointPool(Provider& provider, const DisjointParams& params)
    : BlockPool(provider, &slabs_, &direct_), params_(params),
      provider_page_(provider.min_page_size_or_zero()), direct_(regions()),
      slabs_(*this, regions().live_blocks) {}

Result<Owned<DisjointPool>> DisjointPool::create(Provider& provider, const DisjointParams& params) {
    auto pool = make<DisjointPool>(provider, params);
    UMF_TRY(pool);
    size_t& smallest = (*pool)->params_.min_bucket_size;
    if (smallest == 0 &&
        (provider.cache_line_size(&smallest) != kOk || !std::has_single_bit(smallest))) {
        smallest = kSmallestClass;
    }
    UMF_TRY((*pool)->configure());
    return pool;
}

umf_result_t DisjointPool::add_class(size_t block_size) {
    if (!classes_.empty() && classes_.back().block_size >= block_size) {
        return kOk;
    }
    const size_t slab_size = std::max(block_size, params_.slab_min_size);
    // With one block to a slab, a free must at once retain the slab or give it back.
    const bool shares_slab = block_size <= params_.slab_min_size / 2;
    size_t cached =
        shares_slab && params_.trace == 0 ? heap::usual_cached_blocks(block_size, 8) : 0;
    if (params_.shared_limit != nullptr) {
        cached = std::min(cached, params_.shared_limit->limit() / kPinnedShareOfLimit / slab_size);
    }
    const size_t retained = shares_slab ? 1 : std::min<size_t>(params_.capacity, UINT32_MAX);
    return classes_.push_back(
        {block_size, slab_size, static_cast<uint32_t>(retained), static_cast<uint32_t>(cached)});
}

umf_result_t DisjointPool::configure() {
    slabs_.finish();
    classes_.clear();
    // Tracing sees every call, so it leaves nothing to the thread caches.
    cached_heap_ = params_.trace == 0 ? &slabs_ : nullptr;
    const size_t unit = std::min(params_.min_bucket_size, kLargestClass);
    for (size_t size = std::max(unit, kSmallestClass); size < kLargestClass; size *= 2) {
        UMF_TRY(add_class(size));
        UMF_TRY(add_class(round_up(size + size / 2, unit)));
    }
    UMF_TRY(add_class(kLargestClass));
    const size_t largest = std::min(params_.max_poolable_size, kLargestClass);
    const auto* last = std::find_if(classes_.begin(), classes_.end(),
                                    [&](const auto& spec) { return spec.block_size >= largest; });
    return slabs_.start(
        {.classes = {classes_.data(), static_cast<size_t>(last + 1 - classes_.data())},
         .largest_request = largest,
         .slab_alignment = provider_page_,
         .limit = params_.shared_limit,
         .frugal = true});
}

Result<uintptr_t> DisjointPool::acquire_slab(size_t size) {
    void* memory = nullptr;
    UMF_TRY(regions().alloc(size, 0, &memory));
    if (memory == nullptr) {
        return fail(kOutOfMemory, "the provider gave NULL for %zu bytes", size);
    }
    os::forbid_access({address_of(memory), size});
    return address_of(memory);
}

void DisjointPool::release_slab(Range memory) {
    os::allow_access(memory);
    report_cleanup(regions().free(memory.pointer(), memory.size));
}

UMF_INLINE Result<void*> DisjointPool::allocate_pooled(size_t size) {
    auto block = slabs_.allocate(size);
    return block ? block : as_out_of_memory(block.code());
}

Result<void*> DisjointPool::allocate_direct(size_t size, size_t alignment) {
    UMF_TRY(enter_slow_path());
    auto block = direct_.allocate(size, alignment);
    if (block && *block == nullptr) {
        return fail(kOutOfMemory, "the provider gave NULL for %zu bytes", size);
    }
    return block;
}

UMF_INLINE Result<void*> DisjointPool::allocate_with_alignment(size_t size, size_t alignment) {
    if (rounding_overflows(size, alignment)) {
        return fail(kOutOfMemory, "%zu bytes aligned to %zu are more than any memory", size,
                    alignment);
    }
    if (alignment <= provider_page_) {
        if (!slabs_.serves(round_up(size, alignment))) {
            return allocate_direct(size, alignment);
        }
        auto block = allocate_pooled(round_up(size, alignment));
        if (!block || (address_of(*block) & (alignment - 1)) == 0) {
            return block;
        }
        // The provider's memory is worse aligned than its page size says.
        UMF_TRY(BlockPool::deallocate(*block));
    }
    if (!slabs_.serves(size + alignment - 1)) {
        return allocate_direct(size, alignment);
    }
    auto block = allocate_pooled(size + alignment - 1);
    UMF_TRY(block);
    return slabs_.align_within(*block, alignment);
}

Result<void*> DisjointPool::allocate(size_t size, size_t alignment) {
    if (void* block = allocate_among_claims(size, std::max(alignment, params_.min_bucket_size)))
        [[unlikely]] {
        return block;
    }
    Result<void*> block = nullptr;
    if (size != 0 && alignment > 1) {
        block = allocate_with_alignment(size, alignment);
    } else if (slabs_.serves(size)) {
        block = allocate_pooled(size);
    } else if (size != 0) {
        block = allocate_direct(size, 0);
    }
    if (params_.trace >= 3) [[unlikely]] {
        log::write(log::Level::Debug, "pool \"%s\": %zu bytes aligned to %zu at %p",
                   params_.name.c_str(), size, alignment, block.value_or(nullptr));
    }
    return block;
}

umf_result_t DisjointPool::deallocate(void* pointer) {
    if (params_.trace >= 3) [[unlikely]] {
        log::write(log::Level::Debug, "pool \"%s\": free of %p", params_.name.c_str(), pointer);
    }
    return BlockPool::deallocate(pointer);
}

umf_result_t DisjointPool::trim_to(size_t keep) {
    slabs_.trim(keep);
    return kOk;
}

umf_result_t DisjointPool::finalize() {
    for (size_t index = 0; params_.trace >= 2 && index < classes_.size(); ++index) {
        if (const auto counters = slabs_.counters(index); counters.blocks_taken != 0) {
            log::write(log::Level::Debug,
                       "pool \"%s\", blocks of %zu bytes: %zu allocated, %zu freed; slabs: %zu "
                       "made, at most %zu in use and %zu retained",
                       params_.name.c_str(), classes_[index].block_size, counters.blocks_taken,
                       counters.blocks_returned, counters.slabs_made, counters.most_slabs_in_use,
                       counters.most_slabs_retained);
        }
    }
    return BlockPool::finalize();
}

const umf_memory_pool_ops_t* disjoint_pool_ops() {
    return PoolTable::of<DisjointPool>();
}

} // namespace umf
