#include "utils/metadata.hpp"

#include "utils/mutex.hpp"
#include "utils/os/memory.hpp"
#include "utils/range.hpp"

#include <bit>

namespace umf::metadata {
namespace {

// Sizes go in steps of 16 bytes up to kLargestFine, and in steps of a cache line above.
constexpr size_t kFineStep = 16;
constexpr size_t kLargestFine = kKiB;
constexpr size_t kClassCount =
    kLargestFine / kFineStep + (kLargestPooled - kLargestFine) / kCacheLine + 1;
constexpr size_t kChunkSize = kMiB;

struct FreeBlock {
    FreeBlock* next;
};

struct SizeClass {
    Mutex mutex;
    FreeBlock* free = nullptr;
};

constinit SizeClass classes[kClassCount];
constinit Mutex chunk_mutex;
constinit Range unused;

size_t rounded_size(size_t size) {
    return round_up(std::max(size, kFineStep), size <= kLargestFine ? kFineStep : kCacheLine);
}

SizeClass& class_for(size_t rounded) {
    return classes[rounded <= kLargestFine
                       ? rounded / kFineStep
                       : kLargestFine / kFineStep + (rounded - kLargestFine) / kCacheLine];
}

void* map(size_t size) {
    return os::map_private(size, 0, os::kReadWrite).value_or(nullptr);
}

// NULL if the present chunk has no room. The chunk's lock is held. Whole cache lines come from its
// end, where they stay aligned with no padding.
void* carve_from_chunk(size_t rounded) {
    if (rounded > unused.size) {
        return nullptr;
    }
    unused.size -= rounded;
    return pointer_to(rounded % kCacheLine == 0
                          ? unused.end()
                          : std::exchange(unused.base, unused.base + rounded));
}

// Reporting a failure may allocate the thread's state, so no lock is held across a system call.
void* carve(size_t rounded) {
    os::Mapping chunk;
    const Lock lock(chunk_mutex);
    if (void* block = carve_from_chunk(rounded)) {
        return block;
    }
    {
        const Unlock unlocked(chunk_mutex);
        void* memory = map(kChunkSize);
        chunk = os::Mapping(memory, memory != nullptr ? kChunkSize : 0);
    }
    void* block = carve_from_chunk(rounded);
    if (block == nullptr && chunk.address() != nullptr) {
        unused = {address_of(chunk.release()), kChunkSize};
        block = carve_from_chunk(rounded);
    }
    return block;
}

} // namespace

void* allocate(size_t size) {
    if (size > kLargestPooled) {
        return map(size);
    }
    const size_t rounded = rounded_size(size);
    SizeClass& size_class = class_for(rounded);
    {
        const Lock lock(size_class.mutex);
        if (FreeBlock* block = size_class.free) {
            set_metadata_usable(block, rounded, true);
            size_class.free = block->next;
            return block;
        }
    }
    return carve(rounded);
}

void release(void* memory, size_t size) {
    if (memory == nullptr) {
        return;
    }
    if (size > kLargestPooled) {
        report_cleanup(os::unmap(memory, size));
        return;
    }
    const size_t rounded = rounded_size(size);
    SizeClass& size_class = class_for(rounded);
    const Lock lock(size_class.mutex);
    size_class.free = new (memory) FreeBlock{size_class.free};
    set_metadata_usable(memory, rounded, false);
}

} // namespace umf::metadata
