#include "heap/arenas.hpp"

namespace umf::heap {
namespace {

uintptr_t base_of(const Arena::Allocation& allocation) {
    return allocation.range.base;
}

uintptr_t base_of(uintptr_t slab) {
    return slab;
}

} // namespace

Arenas::~Arenas() {
    for_each([&](Arena& arena) {
        if (&arena != &first_) {
            delete &arena;
        }
    });
    delete others_.load();
}

void Arenas::for_each(FunctionRef<void(Arena&)> visit) {
    visit(first_);
    Others* others = others_;
    for (size_t index = 1; others != nullptr && index < kMost; ++index) {
        if (Arena* arena = others->arenas[index]) {
            visit(*arena);
        }
    }
}

Arenas::Others* Arenas::spread() {
    Owned<Others> made(new Others);
    if (Others* none = nullptr; made) {
        made->arenas[0] = &first_;
        if (others_.compare_exchange_strong(none, made.get())) {
            return made.release();
        }
    }
    return others_;
}

template <class Take>
UMF_INLINE auto Arenas::take_from_any(Take take) {
    Others* others = others_.load(std::memory_order_acquire);
    if (others == nullptr && (others = spread()) == nullptr) {
        return take(first_);
    }
    const size_t own = slabs_.own_shard_index() % kMost;
    if (others->arenas[own] == nullptr) [[unlikely]] {
        auto* made = new Arena(regions_, spec_, true);
        if (Arena* none = nullptr; !others->arenas[own].compare_exchange_strong(none, made)) {
            delete made;
        }
    }
    decltype(take(first_)) taken = kOutOfMemory;
    for (size_t step = 0; step < kMost && !taken; ++step) {
        const size_t index = (own + step) % kMost;
        if (Arena* arena = others->arenas[index]; arena != nullptr && (taken = take(*arena))) {
            if (auto& hint = hint_for(*others, base_of(*taken)); hint != index) {
                hint.store(static_cast<uint8_t>(index), std::memory_order_relaxed);
            }
        }
    }
    return taken;
}

Result<Arena::Allocation> Arenas::allocate_in_any(size_t size, size_t alignment) {
    return take_from_any([&](Arena& arena) { return arena.allocate(size, alignment); });
}

Result<uintptr_t> Arenas::acquire_slab(size_t size) {
    return first_.crowded() ? take_from_any([&](Arena& arena) { return arena.acquire_slab(size); })
                            : first_.acquire_slab(size);
}

UMF_INLINE Arena& Arenas::hinted(uintptr_t address) {
    Others* others = others_.load(std::memory_order_acquire);
    Arena* arena = others != nullptr ? others->arenas[hint_for(*others, address)].load() : nullptr;
    return arena != nullptr ? *arena : first_;
}

// Any arena, for an address that none has.
Arena& Arenas::owner_of(uintptr_t address) {
    Arena* owner = &hinted(address);
    if (others_ != nullptr && !owner->status_at(address)) {
        for_each([&](Arena& arena) { owner = arena.status_at(address) ? &arena : owner; });
    }
    return *owner;
}

void Arenas::release_slab(Range memory) {
    if (!hinted(memory.base).release_slab(memory)) {
        owner_of(memory.base).release_slab(memory);
    }
}

bool Arenas::try_free(uintptr_t address) {
    return hinted(address).try_free(address);
}

Result<Block> Arenas::access(uintptr_t address, Access access) {
    return owner_of(address).access(address, access);
}

bool Arenas::resize_in_place(const Block& block, size_t size) {
    return owner_of(block.range.base).resize_in_place(block, size);
}

// The first arena keeps what is to be kept.
Result<size_t> Arenas::trim(size_t keep) {
    umf_result_t result = kOk;
    size_t bytes = 0;
    for_each([&](Arena& arena) {
        auto released = arena.trim(std::exchange(keep, 0));
        keep_first_failure(result, released.code());
        bytes += released.value_or(0);
    });
    UMF_TRY(result);
    return bytes;
}

void Arenas::decay(bool quiet) {
    for_each([&](Arena& arena) { arena.decay(quiet); });
}

PoolUsage Arenas::usage() {
    PoolUsage sum;
    for_each([&](Arena& arena) {
        const PoolUsage usage = arena.usage();
        sum.live_blocks += usage.live_blocks;
        sum.live_bytes += usage.live_bytes;
    });
    return sum;
}

void Arenas::for_each_live_block(FunctionRef<void(Range)> visit) {
    for_each([&](Arena& arena) { arena.for_each_live_block(visit); });
}

} // namespace umf::heap
