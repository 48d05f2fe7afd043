#include "provider/cuda/virtual_memory.hpp"

#include <bit>

namespace umf::cuda {
namespace {

// Holes that were given back under pressure leave addresses unused, and addresses cost nothing.
constexpr size_t kAddressesPerDeviceByte = 4;

constexpr size_t kUsualChunk = 32 * kMiB;
constexpr size_t kChunksPerBlock = 16;

// The tags of a taken piece. In transit, its chunks are being mapped or unmapped. From kAllocated
// on, a client has it.
enum : uint8_t { kInTransit, kStale, kAllocated, kPooled, kStaleOnceFreed };

umf_result_t fail_no_allocation(const void* pointer, size_t size) {
    return fail(kInvalidArgument, "the %zu bytes at %p are no one allocation", size, pointer);
}

// Without this, a hopeless request would take all of the device before it failed. The free pages
// of chunks that are mapped already may make up for some of it.
umf_result_t check_device_has_room(size_t size) {
    constexpr size_t kSpare = 2 * VirtualMemory::kLargestChunk;
    if (size <= kSpare) {
        return kOk;
    }
    auto free = free_device_bytes();
    UMF_TRY(free);
    return size - kSpare <= *free
               ? kOk
               : fail(kOutOfMemory, "%zu bytes were asked, and the device has %zu free", size,
                      *free);
}

umf_result_t check_ordinal(CUdevice device) {
    return device >= 0 && static_cast<size_t>(device) < Devices().size()
               ? kOk
               : fail(kInvalidArgument, "there is no CUDA device %d", device);
}

} // namespace

Result<Owned<VirtualMemory>> VirtualMemory::create(CUdevice device, size_t page,
                                                   size_t address_space) {
    UMF_TRY(check_ordinal(device));
    if (address_space == 0) {
        UMF_TRY(UMF_CUDA_CALL(cuDeviceTotalMem, &address_space, device));
        address_space *= kAddressesPerDeviceByte;
    }
    if (rounding_overflows(address_space, page)) {
        return fail(kInvalidArgument, "%zu bytes are more than any address space", address_space);
    }
    auto exportable = device_has(
        device, os::kIsWindows ? CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED
                               : CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
    UMF_TRY(exportable);
    auto rdma = device_has(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    UMF_TRY(rdma);
    CUmemAllocationProp kind = device_memory(device);
    kind.requestedHandleTypes = *exportable ? kHandleType : CU_MEM_HANDLE_TYPE_NONE;
    kind.allocFlags.gpuDirectRDMACapable = *rdma ? 1 : 0;
    return make<VirtualMemory>(kind, page, round_up(address_space, page));
}

umf_result_t VirtualMemory::release_all() {
    umf_result_t result = kOk;
    for (Chunk& chunk : chunks_) {
        keep_first_failure(result, chunk.release());
    }
    chunks_.delete_all();
    keep_first_failure(result, reservation_.release());
    return result;
}

bool VirtualMemory::contains(const void* pointer) {
    const Lock lock(mutex);
    return reservation_.range().contains(address_of(pointer));
}

VirtualMemory::Usage VirtualMemory::usage() {
    const Lock lock(mutex);
    return usage_;
}

size_t VirtualMemory::chunk_size_for(size_t block_size) const {
    const size_t share = std::max(std::bit_floor(block_size / kChunksPerBlock), page_);
    return round_up(block_size >= kLeastOnLargestChunks ? kLargestChunk : share, page_);
}

Range VirtualMemory::chunk_at(uintptr_t address) {
    const Lock lock(mutex);
    const Chunk* chunk = chunks_.containing(address);
    return chunk != nullptr ? chunk->range : Range{};
}

// Reserving this late costs a provider that only imports no addresses.
umf_result_t VirtualMemory::prepare_for(size_t size) {
    if (size > address_space_) {
        return fail(kOutOfMemory, "%zu bytes are more than the provider's %zu bytes of addresses",
                    size, address_space_);
    }
    if (reservation_.range().size == 0) {
        const Unlock unlocked(mutex);
        Reservation made;
        UMF_TRY(made.reserve(address_space_, page_));
        const Lock lock(mutex);
        if (reservation_.range().size == 0) {
            reservation_.swap(made);
        }
    }
    return addresses_.total_bytes() == 0 ? addresses_.add_extent(reservation_.range()).code() : kOk;
}

// `range` is empty if none was found.
Result<void*> VirtualMemory::take_and_map(Range range, const Placement& placement, uint8_t tag) {
    if (range.size == 0) {
        return fail(kOutOfMemory, "the provider's %zu bytes of addresses have no room for %zu more",
                    address_space_, placement.size);
    }
    auto piece = addresses_.take_part(*addresses_.containing(range.base), range);
    UMF_TRY(piece);
    (*piece)->tag = kInTransit;
    if (const umf_result_t mapped = map_missing(range, placement); mapped != kOk) {
        give_back(**piece);
        return mapped;
    }
    (*piece)->tag = tag;
    usage_.peak = std::max(usage_.peak, usage_.mapped);
    return range.pointer();
}

Result<void*> VirtualMemory::allocate(size_t size, size_t alignment) {
    if (size == 0) {
        return fail(kInvalidArgument, "the size is 0");
    }
    if (!is_zero_or_power_of_two(alignment)) {
        return fail(kInvalidAlignment, "the alignment %zu is not a power of two", alignment);
    }
    UMF_TRY(check_device_has_room(size));
    const Lock lock(mutex);
    UMF_TRY(prepare_for(size));
    Placement placement;
    placement.size = round_up(size, page_);
    placement.chunk_size = std::max(chunk_size_for(size), round_up(kUsualChunk, page_));
    Range lowest;
    for (const heap::Piece& piece : addresses_.pieces()) {
        const Range part{round_up(piece.range.base, std::max(alignment, page_)), placement.size};
        if (piece.free && piece.range.covers(part)) {
            lowest = part;
            break;
        }
    }
    return take_and_map(lowest, placement, kAllocated);
}

Result<void*> VirtualMemory::allocate(const Placement& placement) {
    const Lock lock(mutex);
    UMF_TRY(prepare_for(placement.size));
    return take_and_map(find_unused(placement), placement, kPooled);
}

bool VirtualMemory::is_unused(Range range) const {
    const heap::Piece* piece = addresses_.containing(range.base);
    return piece != nullptr && piece->free && piece->range.covers(range) &&
           chunks_.overlapping(range) == nullptr;
}

bool VirtualMemory::has_room_for(Range range) {
    const Lock lock(mutex);
    return is_unused(range);
}

Range VirtualMemory::find_unused(const Placement& placement) const {
    const size_t size = placement.size;
    if (is_unused({placement.address, size})) {
        return {placement.address, size};
    }
    const bool down = placement.from_top;
    for (const heap::Piece* piece = down ? addresses_.pieces().last() : addresses_.pieces().first();
         piece != nullptr; piece = down ? piece->in_order.previous : piece->in_order.next) {
        if (!piece->free || piece->range.size < size) {
            continue;
        }
        Range part{down ? piece->range.end() - size : piece->range.base, size};
        // A neighbour's chunk may reach into the piece.
        if (const Chunk* shared = chunks_.containing(down ? part.last() : part.base)) {
            part.base = down ? shared->range.base - size : shared->range.end();
        }
        if (is_unused(part)) {
            return part;
        }
    }
    return {};
}

Chunk* VirtualMemory::first_chunk_from(uintptr_t address) const {
    Chunk* before = chunks_.at_or_before(address);
    if (before == nullptr) {
        return chunks_.first();
    }
    return before->range.contains(address) ? before : AddressTree<Chunk>::next(*before);
}

VirtualMemory::Run VirtualMemory::whole_chunks_in(Range range, size_t wanted) {
    const Lock lock(mutex);
    Run run;
    for (const Chunk* chunk = first_chunk_from(range.base);
         chunk != nullptr && chunk->range.end() <= range.end() && run.range.size < wanted;
         chunk = AddressTree<Chunk>::next(*chunk)) {
        if (chunk->range.base >= range.base) {
            run.range.base = run.chunks++ == 0 ? chunk->range.base : run.range.base;
            run.range.size += chunk->range.size;
        }
    }
    return run;
}

umf_result_t VirtualMemory::map_missing(Range range, const Placement& placement) {
    uintptr_t address = range.base;
    for (const Range stale : placement.donors) {
        for (uintptr_t next = stale.base; next < stale.end();) {
            Chunk& donor = *first_chunk_from(next);
            next = donor.range.end();
            if (donor.has_memory() && donor.range.size <= range.end() - address) {
                UMF_TRY(map_new({address, donor.range.size}, &donor));
                address += donor.range.size;
            }
        }
    }
    while (address < range.end()) {
        const Chunk* next = first_chunk_from(address);
        if (next != nullptr && next->range.contains(address)) {
            address = next->range.end();
            continue;
        }
        const uintptr_t end = std::min({range.end(), address + placement.chunk_size,
                                        next != nullptr ? next->range.base : UINTPTR_MAX});
        UMF_TRY(map_new({address, end - address}, nullptr));
        address = end;
    }
    return kOk;
}

// After a failure the chunk is listed all the same, and goes with its addresses.
umf_result_t VirtualMemory::map_new(Range range, Chunk* donor) {
    auto made = make<Chunk>(range);
    UMF_TRY(made);
    Chunk& chunk = *made->release();
    if (donor != nullptr) {
        donor->attachment.reset();
        chunk.take_memory_of(*donor);
    }
    chunks_.insert(chunk);
    return change(chunk, true);
}

// Maps or unmaps, and catches up with any access that was allowed meanwhile.
umf_result_t VirtualMemory::change(Chunk& chunk, bool mapped) {
    const bool had_memory = chunk.has_memory();
    const Devices devices = devices_;
    umf_result_t result = kOk;
    chunk.attachment.reset();
    chunk.changing = true;
    {
        const Unlock unlocked(mutex);
        result = mapped && !had_memory ? chunk.create(kind_) : kOk;
        if (result == kOk) {
            result = mapped ? chunk.map(devices) : chunk.release();
        }
    }
    chunk.changing = false;
    usage_.mapped += chunk.has_memory() ? chunk.range.size : 0;
    usage_.mapped -= had_memory ? chunk.range.size : 0;
    keep_first_failure(result, chunk.is_mapped() ? chunk.grant(devices_ & ~devices) : kOk);
    return result;
}

umf_result_t VirtualMemory::set_asleep(Range range, bool asleep) {
    const Lock lock(mutex);
    for (Chunk* chunk = first_chunk_from(range.base); chunk && range.covers(chunk->range);
         chunk = AddressTree<Chunk>::next(*chunk)) {
        UMF_TRY(change(*chunk, !asleep));
    }
    usage_.peak = std::max(usage_.peak, usage_.mapped);
    return kOk;
}

// The lock is held for one chunk at a time, so that it can't be unmapped under the call.
umf_result_t VirtualMemory::allow_access(CUdevice device) {
    UMF_TRY(check_ordinal(device));
    Devices added;
    added[static_cast<size_t>(device)] = true;
    for (uintptr_t address = 0;;) {
        const Lock lock(mutex);
        devices_ |= added;
        const Chunk* chunk = first_chunk_from(address);
        if (chunk == nullptr) {
            return kOk;
        }
        UMF_TRY(!chunk->changing && chunk->is_mapped() ? chunk->grant(added) : kOk);
        address = chunk->range.end();
    }
}

// A chunk that can't be unmapped stays, and serves a later allocation.
umf_result_t VirtualMemory::unmap_if_free(Chunk& chunk) {
    const Range range = chunk.range;
    heap::Piece& around = *addresses_.containing(range.base);
    if (!around.free || !around.range.covers(range)) {
        return kOk;
    }
    auto piece = addresses_.take_part(around, range);
    UMF_TRY(piece);
    (*piece)->tag = kInTransit;
    const umf_result_t result = change(chunk, false);
    if (!chunk.is_mapped()) {
        chunks_.remove(chunk);
        delete &chunk;
    }
    addresses_.give_back(**piece);
    return result;
}

void VirtualMemory::give_back(heap::Piece& piece) {
    const Range free = addresses_.give_back(piece).range;
    for (Chunk* next = first_chunk_from(free.base); next && next->range.base < free.end();) {
        const uintptr_t end = next->range.end();
        report_cleanup(unmap_if_free(*next));
        next = first_chunk_from(end);
    }
}

Result<heap::Piece*> VirtualMemory::allocation_at(const void* pointer, size_t size) {
    heap::Piece* piece = addresses_.taken_at(address_of(pointer));
    if (piece == nullptr || piece->tag < kAllocated ||
        (size != 0 && piece->range.size - size >= page_)) {
        return fail_no_allocation(pointer, size);
    }
    return piece;
}

umf_result_t VirtualMemory::free(void* pointer, size_t size) {
    const Lock lock(mutex);
    auto piece = allocation_at(pointer, size);
    UMF_TRY(piece);
    if ((*piece)->tag == kStaleOnceFreed) {
        (*piece)->tag = kStale;
    } else {
        give_back(**piece);
    }
    return kOk;
}

void VirtualMemory::mark_pooled(const void* pointer) {
    const Lock lock(mutex);
    if (heap::Piece* piece = addresses_.taken_at(address_of(pointer))) {
        piece->tag = kPooled;
    }
}

bool VirtualMemory::is_pooled(const void* pointer) {
    const Lock lock(mutex);
    const heap::Piece* piece = addresses_.taken_at(address_of(pointer));
    return piece != nullptr && piece->tag >= kPooled;
}

void VirtualMemory::keep_mapped(const void* pointer) {
    const Lock lock(mutex);
    addresses_.taken_at(address_of(pointer))->tag = kStaleOnceFreed;
}

void VirtualMemory::unmap_stale(const void* pointer) {
    const Lock lock(mutex);
    give_back(*addresses_.taken_at(address_of(pointer)));
}

umf_result_t VirtualMemory::split(void* pointer, size_t total, size_t first) {
    if (first == 0 || first >= total || first % page_ != 0) {
        return fail(kInvalidArgument, "%zu bytes can't be split after %zu: pages have %zu bytes",
                    total, first, page_);
    }
    const Lock lock(mutex);
    auto lower = allocation_at(pointer, total);
    UMF_TRY(lower);
    return addresses_.divide(**lower, first).code();
}

umf_result_t VirtualMemory::merge(void* lower, void* upper, size_t total) {
    const size_t first = address_of(upper) - address_of(lower);
    const Lock lock(mutex);
    auto low = allocation_at(lower, first);
    UMF_TRY(low);
    auto high = allocation_at(upper, total - first);
    UMF_TRY(high);
    if (first != (*low)->range.size || first >= total) {
        return fail_no_allocation(lower, total);
    }
    addresses_.unite(**low, **high);
    return kOk;
}

umf_result_t VirtualMemory::check_allocated(Range range, bool whole) {
    const Lock lock(mutex);
    const heap::Piece* piece = addresses_.containing(range.base);
    if (piece == nullptr || piece->free || piece->tag < kAllocated || range.size == 0 ||
        !piece->range.covers(range)) {
        return fail_no_allocation(range.pointer(), range.size);
    }
    return whole ? allocation_at(range.pointer(), range.size).code() : kOk;
}

} // namespace umf::cuda
