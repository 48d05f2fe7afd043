#include "heap/slab_heap.hpp"

#include "utils/os/memory_checker.hpp"

#include <algorithm>

namespace umf::heap {
namespace {

constexpr size_t kSlabPage = 4 * kKiB;

// Each time that this many bytes of slabs have been made, idle threads give up theirs.
constexpr size_t kGrowthPerSweep = 16 * kMiB;

constexpr size_t kShardSlack = 512 * kKiB;

// The least from `wanted` on that wastes no more than an eighth.
size_t fitting_slab_size(const ClassSpec& spec, size_t wanted) {
    size_t size = round_up(std::max(wanted, spec.block_size), kSlabPage);
    while (size < spec.slab_size && size % spec.block_size > size / 8) {
        size += kSlabPage;
    }
    return std::min(size, spec.slab_size);
}

} // namespace

umf_result_t SlabHeap::start(const HeapSpec& spec) {
    spec_ = spec;
    UMF_TRY(provide_shard(0));
    UMF_TRY(start_caches(2 * spec.classes.size()));
    // A checker must hear of every block, and only the slow paths tell it.
    checked_ = os::under_memory_checker();
    if (checked_) {
        shut_for_good();
    }
    slab_alignment_ = spec.slab_alignment;
    path_ = {.fine_limit = std::min(spec.largest_request, FastPath::kFineSizes),
             .largest_request = spec.largest_request,
             .heap = this,
             .class_count = spec.classes.size(),
             .writable = spec.writable};
    uint8_t size_class = 0;
    for (size_t size = 1; size <= spec.largest_request;) {
        while (spec.classes[size_class].block_size < size) {
            ++size_class;
        }
        if (size <= FastPath::kFineSizes) {
            path_.fine_classes[(size - 1) / FastPath::kFineStep] = size_class;
            size += FastPath::kFineStep;
        } else {
            path_.coarse_classes[FastPath::coarse_index(size)] = size_class;
            size += std::bit_floor(size) >> FastPath::kCoarseStepBits;
        }
    }
    return kOk;
}

void SlabHeap::finish() {
    end_caches();
    SlabList slabs;
    for_each_class([&](size_t /*index*/, SlabClass& one) { one.take_all_slabs(slabs); });
    for_each_class([&](size_t /*index*/, SlabClass& one) { delete &one; });
    for (auto& shard : shards_) {
        delete shard.exchange(nullptr);
    }
    path_.largest_request = path_.fine_limit = 0;
    release_slabs(slabs);
}

// Small classes first. Shards are made in order.
void SlabHeap::for_each_class(FunctionRef<void(size_t, SlabClass&)> visit) {
    for (size_t index = 0; shards_[0] != nullptr && index < spec_.classes.size(); ++index) {
        for (size_t shard = 0; shard < Shard::kMost && shards_[shard] != nullptr; ++shard) {
            if (SlabClass* slab_class = shards_[shard].load()->classes[index]) {
                visit(index, *slab_class);
            }
        }
    }
}

Result<Shard*> SlabHeap::provide_shard(size_t index) {
    Shard* existing = shards_[index];
    if (existing != nullptr) {
        return existing;
    }
    auto made = make<Shard>();
    UMF_TRY(made);
    UMF_TRY((*made)->classes.start_with(spec_.classes.size()));
    (*made)->index = index;
    (*made)->live.become_part_of(taken_, index != 0 ? kShardSlack : 0);
    return shards_[index].compare_exchange_strong(existing, made->get()) ? made->release()
                                                                         : existing;
}

Result<SlabClass*> SlabHeap::provide_class(Shard& shard, size_t size_class) {
    SlabClass* existing = shard.classes[size_class];
    if (existing != nullptr) [[likely]] {
        return existing;
    }
    SlabClass* leader = nullptr;
    if (spec_.frugal && shard.index != 0) {
        UMF_TRY(provide_class(*shards_[0], size_class).store(&leader));
    }
    auto made = make<SlabClass>(shard, spec_.classes[size_class], spec_.limit, leader);
    UMF_TRY(made);
    return shard.classes[size_class].compare_exchange_strong(existing, made->get())
               ? made->release()
               : existing;
}

// Unless `from_any`, only from a shard that no thread refills from.
bool SlabHeap::take_over_slab(Shard& shard, size_t size_class, bool from_any) {
    for (size_t index = 0; index < Shard::kMost && shards_[index] != nullptr; ++index) {
        Shard& other = *shards_[index];
        SlabClass* donor = &other != &shard && (from_any || other.threads == 0)
                               ? other.classes[size_class].load()
                               : nullptr;
        if (donor != nullptr && donor->may_have_free_blocks() &&
            donor->give_slab_to(*shard.classes[size_class])) {
            return true;
        }
    }
    return false;
}

Result<Slab*> SlabHeap::make_slab(size_t size_class, size_t size) {
    auto base = source_.acquire_slab(size);
    UMF_TRY(base);
    size_t alignment = slab_alignment_.load();
    while (alignment > alignment_of(*base) &&
           !slab_alignment_.compare_exchange_weak(alignment, alignment_of(*base))) {
    }
    auto slab = Slab::create(this, {*base, size}, spec_.classes[size_class].block_size,
                             static_cast<uint8_t>(size_class));
    if (!slab) {
        source_.release_slab({*base, size});
    }
    return slab;
}

Result<Slab*> SlabHeap::add_slab(SlabClass& slab_class, size_t size_class) {
    const ClassSpec& spec = spec_.classes[size_class];
    if (spec_.frugal) {
        return make_slab(size_class, spec.slab_size);
    }
    const size_t size =
        fitting_slab_size(spec, std::max(slab_class.counters().slab_bytes, spec_.first_slab_size));
    if (slab_bytes_made_.fetch_add(size) % kGrowthPerSweep + size >= kGrowthPerSweep) {
        drain_caches(Drain::IdleIfLarge);
    }
    auto slab = make_slab(size_class, size);
    const size_t least = fitting_slab_size(spec, 0);
    return slab || least == size ? slab : make_slab(size_class, least);
}

Result<void*> SlabHeap::allocate(size_t size) {
    void* block = nullptr;
    if (try_allocate(size, block)) {
        return block;
    }
    UMF_TRY(source_.on_slow_allocation());
    claim_after_fork();
    const size_t size_class = path_.class_for(size);
    ThreadCache* cache = spec_.classes[size_class].cached_blocks != 0 ? own_cache() : nullptr;
    Shard* shard = &own_shard(cache);
    auto provided = provide_class(*shard, size_class);
    UMF_TRY(provided);
    SlabClass& slab_class = **provided;
    block = take_block(cache, slab_class, size_class, nullptr);
    while (block == nullptr && take_over_slab(*shard, size_class, spec_.frugal)) {
        block = take_block(cache, slab_class, size_class, nullptr);
    }
    if (block == nullptr) {
        keep_time();
        auto slab = add_slab(slab_class, size_class);
        if (slab || take_over_slab(*shard, size_class, true) || slab_class.may_have_free_blocks()) {
            block = take_block(cache, slab_class, size_class, slab.value_or(nullptr));
        }
        if (block == nullptr) {
            return slab.code();
        }
    }
    if (checked_) [[unlikely]] {
        os::allow_access({address_of(block), spec_.classes[size_class].block_size});
    }
    return block;
}

void* SlabHeap::align_within(void* block, size_t alignment) {
    const uintptr_t address = address_of(block);
    if (address % alignment == 0) {
        return block;
    }
    Slab& slab = *Slab::find(address, this);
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
    release(slab, {address, slab.states() + slab.index_of_start(address)});
}

bool SlabHeap::free(Slab& slab, uintptr_t address) {
    BlockState* state = slab.live_state(address);
    if (state != nullptr) {
        release(slab, {address, state});
    }
    return state != nullptr;
}

// It takes one lock for each shard that the blocks belong to.
void SlabHeap::put(std::span<LooseBlock> blocks, size_t size_class, SlabList& surplus) {
    Range memory;
    Slab* slab = nullptr;
    for (LooseBlock& block : blocks) {
        if (!memory.contains(block.address)) {
            slab = Slab::find(block.address, this);
            memory = {slab->first_block(), slab->block_count() * slab->block_size()};
        }
        block.address = address_of(slab);
    }
    while (!blocks.empty()) {
        Shard& shard = *static_cast<Slab*>(pointer_to(blocks[0].address))->shard();
        blocks = blocks.first(shard.classes[size_class].load()->put(blocks, surplus));
    }
}

void SlabHeap::release_slabs(SlabList& surplus) {
    while (Slab* slab = surplus.pop_front()) {
        const Range memory = slab->range;
        slab->destroy();
        source_.release_slab(memory);
    }
}

bool SlabHeap::release_unused_slabs(size_t keep) {
    SlabList surplus;
    for_each_class([&](size_t /*index*/, SlabClass& one) {
        if (one.may_have_free_blocks()) {
            one.trim(keep, surplus);
        }
    });
    const bool any = !surplus.empty();
    release_slabs(surplus);
    return any;
}

bool SlabHeap::trim(size_t keep, bool thorough) {
    const bool drained = drain_caches(thorough ? Drain::All : Drain::Own);
    return release_unused_slabs(keep) || drained;
}

void SlabHeap::purge_sparse_slabs(uint8_t idle_periods, size_t page,
                                  FunctionRef<void(Range)> purge) {
    SlabList surplus;
    for_each_class([&](size_t /*index*/, SlabClass& one) {
        if (one.may_have_free_blocks()) {
            one.purge_sparse_slabs(idle_periods, page, purge, surplus);
        }
    });
    release_slabs(surplus);
}

// A heap whose counters are asked for has no caches, and so one shard.
ClassCounters SlabHeap::counters(size_t size_class) {
    const Shard* shard = size_class < spec_.classes.size() ? shards_[0].load() : nullptr;
    SlabClass* slab_class = shard != nullptr ? shard->classes[size_class].load() : nullptr;
    return slab_class != nullptr ? slab_class->counters() : ClassCounters{};
}

PoolUsage SlabHeap::usage() {
    const size_t class_count = spec_.classes.size();
    size_t cached[UINT8_MAX] = {};
    for_each_cache([&](ThreadCache& cache) {
        for (size_t index = 0; index < class_count; ++index) {
            cached[index] += cache.bins()[index].size() + cache.bins()[class_count + index].size();
        }
    });
    // A block may be taken from one shard and returned to another, so only the sums make sense.
    ptrdiff_t out[UINT8_MAX] = {};
    for_each_class([&](size_t index, SlabClass& slab_class) {
        const ClassCounters counters = slab_class.counters();
        out[index] += static_cast<ptrdiff_t>(counters.blocks_taken - counters.blocks_returned);
    });
    PoolUsage usage;
    for (size_t index = 0; index < class_count; ++index) {
        // Other threads may move blocks between the readings.
        const auto outside = static_cast<size_t>(std::max<ptrdiff_t>(out[index], 0));
        const size_t live = outside - std::min(outside, cached[index]);
        usage.live_blocks += live;
        usage.live_bytes += live * spec_.classes[index].block_size;
        usage.cached_bytes += (outside - live) * spec_.classes[index].block_size;
    }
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
    for_each_class([&](size_t /*index*/, SlabClass& one) { bytes += one.counters().slab_bytes; });
    return bytes;
}

} // namespace umf::heap
