#include "heap/slab_heap.hpp"

#include "utils/os/memory_checker.hpp"
#include "utils/os/system.hpp"

#include <algorithm>

namespace umf::heap {
namespace {

// A bin that has overflowed and run dry by turns this often is too small for its thread's work.
constexpr uint8_t kTurnsBeforeGrowth = 16;

// For an empty bin, which a failure leaves as it is.
void replace_stack(Bin& bin, size_t capacity) {
    const os::KeepLastError kept;
    if (void* stack = metadata::allocate(capacity * sizeof(LooseBlock))) {
        metadata::release(bin.bottom, bin.capacity() * sizeof(LooseBlock));
        bin.top = bin.bottom = static_cast<LooseBlock*>(stack);
        bin.limit = bin.bottom + capacity;
    }
}

void note_ran_dry(Bin& bin, uint8_t& turns, const ClassSpec& spec) {
    if (turns % 2 != 0 && ++turns == kTurnsBeforeGrowth) {
        turns = 0;
        if (bin.capacity() < spec.most_cached_blocks) {
            replace_stack(bin, std::min<size_t>(2 * bin.capacity(), spec.most_cached_blocks));
        }
    }
}

} // namespace

umf_result_t SlabHeap::start(const HeapSpec& spec) {
    UMF_TRY(classes_.start_with(spec.classes.size()));
    UMF_TRY(start_caches(spec.classes.size()));
    // A checker must hear of every block, and only the slow paths tell it.
    checked_ = os::under_memory_checker();
    if (checked_) {
        shut_for_good();
    }
    spec_ = spec;
    slab_alignment_ = spec.slab_alignment;
    largest_request_ = spec.largest_request;
    fine_limit_ = std::min(largest_request_, kFineSizes);
    uint8_t size_class = 0;
    for (size_t size = 1; size <= largest_request_;) {
        while (spec.classes[size_class].block_size < size) {
            ++size_class;
        }
        if (size <= kFineSizes) {
            fine_classes_[(size - 1) / kFineStep] = size_class;
            size += kFineStep;
        } else {
            coarse_classes_[coarse_index(size)] = size_class;
            size += std::bit_floor(size) >> kCoarseStepBits;
        }
    }
    return kOk;
}

void SlabHeap::finish() {
    end_caches();
    SlabList slabs;
    for_each_class([&](size_t /*index*/, SlabClass& slab_class) {
        slab_class.take_all_slabs(slabs);
        delete &slab_class;
    });
    classes_ = {};
    largest_request_ = fine_limit_ = 0;
    release_slabs(slabs);
}

void SlabHeap::for_each_class(FunctionRef<void(size_t, SlabClass&)> visit) {
    for (size_t index = 0; index < classes_.size(); ++index) {
        if (SlabClass* slab_class = classes_[index].load()) {
            visit(index, *slab_class);
        }
    }
}

Result<SlabClass*> SlabHeap::provide_class(size_t size_class) {
    SlabClass* existing = classes_[size_class].load();
    if (existing != nullptr) {
        return existing;
    }
    auto made = make<SlabClass>(spec_.classes[size_class], spec_.limit);
    UMF_TRY(made);
    return classes_[size_class].compare_exchange_strong(existing, made->get()) ? made->release()
                                                                               : existing;
}

bool SlabHeap::provide_stack(size_t size_class, Bin& bin) const {
    if (bin.bottom == nullptr) {
        replace_stack(bin, spec_.classes[size_class].cached_blocks);
    }
    return bin.bottom != nullptr;
}

void* SlabHeap::take_block(size_t size_class, bool frugal, Slab* new_slab) {
    SlabClass& slab_class = class_at(size_class);
    if (ThreadCache* cache = slab_class.spec().cached_blocks != 0 ? own_cache() : nullptr) {
        const Lock lock(cache->mutex);
        Bin& bin = cache->bins[size_class];
        void* block = nullptr;
        if (new_slab == nullptr && bin.pop(block)) {
            open(*cache);
            return block;
        }
        if (bin.size() == 0 && provide_stack(size_class, bin)) {
            note_ran_dry(bin, cache->turns[size_class], slab_class.spec());
            const size_t tolerated_free_slabs = frugal ? 0 : 2 * (thread_count() - 1);
            const size_t count = slab_class.take({bin.bottom, (bin.capacity() + 1) / 2}, &bin,
                                                 tolerated_free_slabs, new_slab);
            // So that blocks are handed out in ascending order.
            std::reverse(bin.bottom, bin.bottom + count);
            bin.top.store(bin.bottom + count, std::memory_order_relaxed);
            if (bin.pop(block)) {
                open(*cache);
            }
            return block;
        }
    }
    LooseBlock block{};
    if (slab_class.take({&block, 1}, nullptr, 0, new_slab) != 0) {
        block.state->store(kLiveState, std::memory_order_relaxed);
    }
    return pointer_to(block.address);
}

Result<Slab*> SlabHeap::make_slab(size_t size_class) {
    const ClassSpec& spec = spec_.classes[size_class];
    auto base = source_.acquire_slab(spec.slab_size);
    UMF_TRY(base);
    size_t alignment = slab_alignment_.load();
    while (alignment > alignment_of(*base) &&
           !slab_alignment_.compare_exchange_weak(alignment, alignment_of(*base))) {
    }
    const Range memory{*base, spec.slab_size};
    auto slab = Slab::create(this, memory, spec.block_size, static_cast<uint8_t>(size_class));
    if (!slab) {
        source_.release_slab(memory);
    }
    return slab;
}

Result<void*> SlabHeap::allocate_slowly(size_t size_class) {
    UMF_TRY(source_.on_slow_allocation());
    claim_after_fork();
    UMF_TRY(provide_class(size_class));
    void* block = take_block(size_class, spec_.frugal, nullptr);
    if (block == nullptr) {
        auto slab = make_slab(size_class);
        block = take_block(size_class, true, slab.value_or(nullptr));
        if (block == nullptr) {
            return slab.code();
        }
    }
    if (checked_) {
        os::allow_access({address_of(block), spec_.classes[size_class].block_size});
    }
    return block;
}

void* SlabHeap::align_within(void* block, size_t alignment) {
    const uintptr_t address = address_of(block);
    if (address % alignment == 0) {
        return block;
    }
    Slab& slab = *find_slab(address);
    const auto state = kLiveState | std::countr_zero(alignment) << kStatusBits;
    slab.states()[slab.index_of_start(address)].store(static_cast<uint8_t>(state),
                                                      std::memory_order_relaxed);
    return pointer_to(round_up(address, alignment));
}

Result<Block> SlabHeap::access(Slab& slab, uintptr_t address, Access access) {
    const size_t index = slab.index_containing(address);
    const Block block = slab.block_at(index);
    auto next = status_after(block, address, access);
    UMF_TRY(next);
    if (*next != block.status) {
        slab.set_status(index, *next);
    }
    return block;
}

void SlabHeap::restore(const Block& block) {
    Slab& slab = *static_cast<Slab*>(block.record);
    slab.set_status(slab.index_containing(block.range.base), block.status);
}

void SlabHeap::release(const Block& block) {
    Slab& slab = *static_cast<Slab*>(block.record);
    const uintptr_t address = block.range.end() - slab.block_size();
    const LooseBlock loose{address, slab.states() + slab.index_of_start(address)};
    const size_t size_class = slab.size_class();
    if (checked_) {
        os::forbid_access({address, slab.block_size()});
    }
    if (with_open_bin(size_class, [&](Bin& bin) { return bin.push(loose); })) {
        return;
    }
    SlabClass& slab_class = class_at(size_class);
    SlabList surplus;
    bool cached = false;
    if (ThreadCache* cache = slab_class.spec().cached_blocks != 0 ? own_cache() : nullptr) {
        const Lock lock(cache->mutex);
        open(*cache);
        Bin& bin = cache->bins[size_class];
        if (provide_stack(size_class, bin) && bin.size() == bin.capacity()) {
            cache->turns[size_class] |= 1U;
            const size_t oldest = (bin.capacity() + 1) / 2;
            slab_class.put({bin.bottom, oldest}, this, surplus);
            bin.top.store(std::copy(bin.bottom + oldest, bin.limit, bin.bottom),
                          std::memory_order_relaxed);
        }
        cached = bin.push(loose);
    }
    if (!cached) {
        loose.state->store(kFreeState, std::memory_order_relaxed);
        slab_class.put({&loose, 1}, this, surplus);
    }
    release_slabs(surplus);
}

void SlabHeap::empty_bin(size_t size_class, Bin& bin, SlabList& surplus) {
    class_at(size_class).put({bin.bottom, bin.size()}, this, surplus);
    bin.top.store(bin.bottom, std::memory_order_relaxed);
}

void SlabHeap::release_slabs(SlabList& surplus) {
    while (Slab* slab = surplus.pop_front()) {
        const Range memory = slab->range;
        slab->destroy();
        source_.release_slab(memory);
    }
}

bool SlabHeap::trim(size_t keep, bool thorough) {
    const bool drained = drain_caches(thorough);
    SlabList surplus;
    for_each_class(
        [&](size_t /*index*/, SlabClass& slab_class) { slab_class.trim(keep, surplus); });
    const bool released = !surplus.empty();
    release_slabs(surplus);
    return drained || released;
}

ClassCounters SlabHeap::counters(size_t size_class) {
    SlabClass* slab_class = size_class < classes_.size() ? classes_[size_class].load() : nullptr;
    return slab_class != nullptr ? slab_class->counters() : ClassCounters{};
}

PoolUsage SlabHeap::usage() {
    size_t cached[UINT8_MAX] = {};
    for_each_cache([&](const ThreadCache& cache) {
        for (size_t index = 0; index < cache.bins.size(); ++index) {
            cached[index] += cache.bins[index].size();
        }
    });
    PoolUsage usage;
    for_each_class([&](size_t index, SlabClass& slab_class) {
        const ClassCounters counters = slab_class.counters();
        const ClassSpec& spec = slab_class.spec();
        const size_t out = counters.blocks_taken - counters.blocks_returned;
        // Other threads may move blocks between the two readings.
        const size_t live = out - std::min(out, cached[index]);
        usage.live_blocks += live;
        usage.live_bytes += live * spec.block_size;
        usage.cached_bytes += (out - live) * spec.block_size;
    });
    return usage;
}

void SlabHeap::for_each_live_block(FunctionRef<void(Range)> visit) {
    for_each_class([&](size_t /*index*/, SlabClass& slab_class) {
        slab_class.for_each_slab_in_use([&](Slab& slab) {
            for (size_t index = 0; index < slab.block_count(); ++index) {
                if (const Block block = slab.block_at(index); is_live(block.status)) {
                    visit(block.range);
                }
            }
        });
    });
}

size_t SlabHeap::slab_bytes() {
    size_t bytes = 0;
    for_each_class([&](size_t /*index*/, SlabClass& slab_class) {
        const ClassCounters counters = slab_class.counters();
        bytes += (counters.slabs_in_use + counters.slabs_retained) * slab_class.spec().slab_size;
    });
    return bytes;
}

} // namespace umf::heap
