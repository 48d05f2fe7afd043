#include "heap/slab.hpp"

#include "heap/page_map.hpp"

#include <algorithm>

namespace umf::heap {
namespace {

constexpr uint8_t kStatusMask = (1U << kStatusBits) - 1;

size_t bitmap_words(size_t block_count) {
    return (block_count + 63) / 64;
}

// Newton's iteration doubles the correct bits each round, and an odd number starts with three.
uint64_t inverse_modulo_2_64(uint64_t odd) {
    uint64_t inverse = odd;
    for (int round = 0; round < 5; ++round) {
        inverse *= 2 - odd * inverse;
    }
    return inverse;
}

// Entering a slab in the page map takes a store for each page.
constexpr size_t kLargestInPageMap = kGiB;

// The slabs that the page map does not wholly lead to. It is apart from the region map because
// slabs may be parts of regions, and pools without tracking have none there.
constinit RangeMap slab_map;

} // namespace

Slab* Slab::find(uintptr_t address, const void* heap) {
    Slab* slab = page_map.peek(address);
    if (slab != nullptr && slab->heap() == heap) {
        return slab;
    }
    const MapEntry* entry = slab_map.find_owned(address, heap);
    return entry != nullptr ? static_cast<const Entry*>(entry)->slab : nullptr;
}

size_t Slab::record_size(size_t block_count) {
    return round_up(sizeof(Slab) + round_up(block_count, 8) + 8 * bitmap_words(block_count),
                    kCacheLine);
}

Slab::Slab(void* heap, Range memory, size_t block_size, uint8_t size_class)
    : range(memory), free_count_(static_cast<uint32_t>(memory.size / block_size)),
      first_block_(memory.base), heap_(heap), block_count_(free_count_),
      block_size_(static_cast<uint32_t>(block_size)),
      power_of_two_(static_cast<uint8_t>(std::countr_zero(block_size))), size_class_(size_class) {
    odd_inverse_ = inverse_modulo_2_64(block_size >> power_of_two_);
    std::uninitialized_value_construct_n(states(), block_count_);
    std::fill_n(bitmap(), block_count_ / 64, ~uint64_t{0});
    if (block_count_ % 64 != 0) {
        bitmap()[block_count_ / 64] = (uint64_t{1} << (block_count_ % 64)) - 1;
    }
}

Result<Slab*> Slab::create(void* heap, Range memory, size_t block_size, uint8_t size_class) {
    const size_t block_count = memory.size / block_size;
    if (block_count > UINT32_MAX) {
        return fail(kOutOfResources, "a slab can't hold %zu blocks", block_count);
    }
    void* record = metadata::allocate(record_size(block_count));
    if (record == nullptr) {
        return kOutOfMemory;
    }
    auto* slab = new (record) Slab(heap, memory, block_size, size_class);
    if (slab->belongs_in_page_map() && page_map.enter(*slab, memory)) {
        return slab;
    }
    auto entry = make<Entry>();
    if (entry) {
        (*entry)->range = memory;
        (*entry)->owner = heap;
        (*entry)->slab = slab;
    }
    if (const umf_result_t mapped = entry ? slab_map.insert(**entry) : entry.code();
        mapped != kOk) {
        slab->destroy();
        return mapped;
    }
    slab->entry_ = std::move(*entry);
    return slab;
}

// Only blocks that threads cache need it.
bool Slab::belongs_in_page_map() const {
    return range.size <= kLargestInPageMap && (block_count_ > 1 || range.size <= 64 * kKiB);
}

void Slab::destroy() {
    if (belongs_in_page_map()) {
        page_map.leave(*this, range);
    }
    if (const Owned<Entry> entry = std::move(entry_)) {
        slab_map.remove(*entry);
    }
    heap_ = nullptr;
    metadata::release(this, record_size(block_count_));
}

size_t Slab::index_containing(uintptr_t address) const {
    const size_t index = index_of_start(address);
    return index < block_count_ ? index : (address - first_block_) / block_size_;
}

Block Slab::block_at(size_t index) {
    if (index >= block_count_) {
        return {};
    }
    const uint8_t state = states()[index].load(std::memory_order_relaxed);
    const uintptr_t base = first_block_ + index * block_size_;
    const uintptr_t start = round_up(base, size_t{1} << (state >> kStatusBits));
    return {{start, block_size_ - (start - base)},
            this,
            true,
            static_cast<BlockStatus>(state & kStatusMask)};
}

void Slab::set_status(size_t index, BlockStatus status) {
    const uint8_t alignment = states()[index].load(std::memory_order_relaxed) & ~kStatusMask;
    states()[index].store(alignment | static_cast<uint8_t>(status), std::memory_order_relaxed);
}

size_t Slab::take(std::span<LooseBlock> out) {
    const size_t count = std::min<size_t>(out.size(), free_count_);
    const uintptr_t first_block = first_block_;
    const size_t block_size = block_size_;
    size_t word_index = first_free_word_;
    for (size_t taken = 0; taken != count; word_index += taken != count ? 1 : 0) {
        uint64_t word = bitmap()[word_index];
        for (; word != 0 && taken != count; word &= word - 1) {
            const size_t index = word_index * 64 + static_cast<size_t>(std::countr_zero(word));
            out[taken++] = {first_block + index * block_size, states() + index};
        }
        bitmap()[word_index] = word;
    }
    first_free_word_ = static_cast<uint32_t>(word_index);
    free_count_ -= static_cast<uint32_t>(count);
    return count;
}

Range Slab::free_pages(uintptr_t from, size_t page) {
    const auto is_free = [&](size_t index) {
        return (bitmap()[index / 64] >> index % 64 & 1) != 0;
    };
    for (size_t first = (from - first_block_) / block_size_; first < block_count_; ++first) {
        size_t end = first;
        while (end < block_count_ && is_free(end)) {
            ++end;
        }
        const uintptr_t low = round_up(std::max(from, first_block_ + first * block_size_), page);
        const uintptr_t high =
            round_down(end == block_count_ ? range.end() : first_block_ + end * block_size_, page);
        if (end != first && low < high) {
            return {low, high - low};
        }
        first = end;
    }
    return {};
}

} // namespace umf::heap
