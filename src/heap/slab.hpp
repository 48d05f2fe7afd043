// Equal blocks in one range of memory that is never touched. All that is known of them is here.
#pragma once

#include "core/range_map.hpp"
#include "heap/block.hpp"
#include "utils/list.hpp"

#include <bit>
#include <span>

namespace umf::heap {

struct Shard;

// The low bits are a BlockStatus. The others, unless 0, are the logarithm of an alignment: the
// client's block then starts at the first such address within the slab's.
using BlockState = std::atomic<uint8_t>;
inline constexpr unsigned kStatusBits = 2;
inline constexpr auto kFreeState = static_cast<uint8_t>(BlockStatus::Free);
inline constexpr auto kLiveState = static_cast<uint8_t>(BlockStatus::Live);

// A free block outside its slab's bitmap.
struct LooseBlock {
    uintptr_t address;
    BlockState* state;
};

// One allocation: this header, a state byte for each block, then a bitmap of the blocks that are
// in the slab, as opposed to live or in a thread's cache.
class Slab : Pinned {
public:
    static Result<Slab*> create(void* heap, Range memory, size_t block_size, uint8_t size_class);
    void destroy();

    // NULL if the address is in no slab of that heap.
    static Slab* find(uintptr_t address, const void* heap);

    // Multiplying by the inverse of the size's odd part and rotating divides exactly. Any address
    // that does not start a block gives an index past the last.
    UMF_INLINE size_t index_of_start(uintptr_t address) const {
        return std::rotr((address - first_block_) * odd_inverse_, power_of_two_);
    }

    // NULL unless the address starts a block that is live, and neither exported nor shifted.
    UMF_INLINE BlockState* live_state(uintptr_t address) {
        return state_if(address, BlockStatus::Live);
    }

    // NULL unless the address starts a block that has this status, and is not shifted.
    UMF_INLINE BlockState* state_if(uintptr_t address, BlockStatus status) {
        const size_t index = index_of_start(address);
        return index < block_count_ && states()[index].load(std::memory_order_relaxed) ==
                                           static_cast<uint8_t>(status)
                   ? states() + index
                   : nullptr;
    }

    UMF_INLINE BlockState* states() { return reinterpret_cast<BlockState*>(this + 1); }
    const void* heap() const { return heap_; }
    uintptr_t first_block() const { return first_block_; }
    size_t block_count() const { return block_count_; }
    size_t size_class() const { return size_class_; }
    size_t block_size() const { return block_size_; }

    // It changes only under the locks of the old shard's class and the new one's.
    Shard* shard() const { return shard_.load(std::memory_order_acquire); }
    bool is_in(const Shard* shard) const { return shard_.load(std::memory_order_relaxed) == shard; }
    void move_to(Shard& shard) { shard_.store(&shard, std::memory_order_release); }

    // Its status is Free if there is no such block.
    Block block_at(size_t index);
    size_t index_containing(uintptr_t address) const;
    void set_status(size_t index, BlockStatus status);

    // The rest is guarded by the lock of the slab's class.
    uint32_t free_count() const { return free_count_; }
    bool unused() const { return free_count_ == block_count_; }

    // Takes the lowest free blocks, and tells how many.
    size_t take(std::span<LooseBlock> out);

    void put(const BlockState* state) {
        const auto index = static_cast<size_t>(state - states());
        bitmap()[index / 64] |= uint64_t{1} << (index % 64);
        first_free_word_ = std::min(first_free_word_, static_cast<uint32_t>(index / 64));
        ++free_count_;
    }

    // The first run of whole pages at or above an address that only free blocks touch; else empty.
    Range free_pages(uintptr_t from, size_t page);

    const Range range;
    Link<Slab> in_class;
    Slab* next_to_purge = nullptr;
    // Decay counts it up, and any use starts it again.
    uint8_t idle_periods = 0;
    // It counts as full while its free pages are purged.
    bool purging = false;

private:
    struct Entry : MapEntry, metadata::Object {
        Slab* slab = nullptr;
    };

    Slab(void* heap, Range memory, size_t block_size, uint8_t size_class);
    bool belongs_in_page_map() const;
    static size_t record_size(size_t block_count);
    uint64_t* bitmap() { return reinterpret_cast<uint64_t*>(states() + round_up(block_count_, 8)); }

    uint32_t free_count_;
    uint32_t first_free_word_ = 0;
    // Only if the page map does not wholly lead to it.
    Owned<Entry> entry_;

    // All that the fast path of free reads, in the second cache line with the first states.
    std::atomic<Shard*> shard_{nullptr};
    uintptr_t first_block_;
    uint64_t odd_inverse_ = 0;
    const void* heap_;
    uint32_t block_count_;
    uint32_t block_size_;
    uint8_t power_of_two_;
    uint8_t size_class_;
};

} // namespace umf::heap
