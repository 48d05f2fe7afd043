#include "provider/cuda/virtual_memory.hpp"

#include "utils/os/platform.hpp"

namespace umf::cuda {
namespace {

constexpr CUmemAllocationHandleType kHandleType =
    os::kIsWindows ? CU_MEM_HANDLE_TYPE_WIN32 : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// Windows wants an OBJECT_ATTRIBUTES for a shareable allocation. This one asks for the defaults.
struct Win32ObjectAttributes {
    uint32_t length = sizeof(Win32ObjectAttributes);
    uint64_t unset[5] = {};
};

// Holes that were given back under pressure leave addresses unused, and addresses cost nothing.
constexpr size_t kAddressesPerDeviceByte = 4;

// The tags of a taken piece: a client has it, or its chunks are being mapped or unmapped.
enum : uint8_t { kInTransit, kAllocated };

umf_result_t fail_no_allocation(const void* pointer, size_t size) {
    return fail(kInvalidArgument, "the %zu bytes at %p are no one allocation", size, pointer);
}

} // namespace

umf_result_t Reservation::reserve(size_t size, size_t alignment) {
    CUdeviceptr base = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemAddressReserve, &base, size, alignment, 0, 0));
    range_ = {static_cast<uintptr_t>(base), size};
    return kOk;
}

umf_result_t Reservation::release() {
    const Range range = std::exchange(range_, {});
    return range.size != 0 ? UMF_CUDA_CALL(cuMemAddressFree, range.base, range.size) : kOk;
}

Result<Owned<Chunk>> Chunk::create(Range range, const CUmemAllocationProp& kind) {
    auto made = make<Chunk>();
    UMF_TRY(made);
    Chunk& chunk = **made;
    chunk.range = range;
    Win32ObjectAttributes attributes;
    CUmemAllocationProp properties = kind;
    if (kind.requestedHandleTypes == CU_MEM_HANDLE_TYPE_WIN32) {
        properties.win32HandleMetaData = &attributes;
    }
    UMF_TRY(UMF_CUDA_CALL(cuMemCreate, &chunk.handle_, range.size, &properties, 0));
    UMF_TRY(chunk.map(kind.location.id));
    return made;
}

Result<Owned<Chunk>> Chunk::import(Range range, CUdevice device, const os::Handle& shared) {
    auto made = make<Chunk>();
    UMF_TRY(made);
    Chunk& chunk = **made;
    chunk.range = range;
    UMF_TRY(UMF_CUDA_CALL(cuMemImportFromShareableHandle, &chunk.handle_,
                          pointer_to(static_cast<uintptr_t>(shared.native())), kHandleType));
    UMF_TRY(chunk.map(device));
    return made;
}

// From here on the chunk owns `handle_`.
umf_result_t Chunk::map(CUdevice device) {
    has_handle_ = true;
    UMF_TRY(UMF_CUDA_CALL(cuMemMap, range.base, range.size, 0, handle_, 0));
    mapped_ = true;
    CUmemAccessDesc access{};
    access.location = device_memory(device).location;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return UMF_CUDA_CALL(cuMemSetAccess, range.base, range.size, &access, 1);
}

Result<os::Handle> Chunk::export_handle() const {
    std::conditional_t<os::kIsWindows, intptr_t, int> native = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemExportToShareableHandle, &native, handle_, kHandleType, 0));
    return os::Handle(native);
}

umf_result_t Chunk::release() {
    if (mapped_) {
        UMF_TRY(UMF_CUDA_CALL(cuMemUnmap, range.base, range.size));
        mapped_ = false;
    }
    return std::exchange(has_handle_, false) ? UMF_CUDA_CALL(cuMemRelease, handle_) : kOk;
}

Result<Owned<VirtualMemory>> VirtualMemory::create(CUdevice device, size_t page,
                                                   size_t address_space) {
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

// Reserving this late costs a provider that only imports no addresses.
umf_result_t VirtualMemory::reserve() {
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

Result<heap::Piece*> VirtualMemory::take_lowest(size_t size, size_t alignment) {
    UMF_TRY(reserve());
    for (heap::Piece& piece : addresses_.pieces()) {
        const Range part{round_up(piece.range.base, alignment), size};
        if (piece.free && piece.range.covers(part)) {
            return addresses_.take_part(piece, part);
        }
    }
    return fail(kOutOfMemory, "the provider's %zu bytes of addresses have no room for %zu more",
                address_space_, size);
}

Result<void*> VirtualMemory::allocate(size_t size, size_t alignment) {
    if (size == 0) {
        return fail(kInvalidArgument, "the size is 0");
    }
    if (!is_zero_or_power_of_two(alignment)) {
        return fail(kInvalidAlignment, "the alignment %zu is not a power of two", alignment);
    }
    if (size > address_space_) {
        return fail(kOutOfMemory, "%zu bytes are more than the provider's %zu bytes of addresses",
                    size, address_space_);
    }
    const Lock lock(mutex);
    auto piece = take_lowest(round_up(size, page_), std::max(alignment, page_));
    UMF_TRY(piece);
    (*piece)->tag = kInTransit;
    if (const umf_result_t mapped = map_missing((*piece)->range); mapped != kOk) {
        give_back(**piece);
        return mapped;
    }
    (*piece)->tag = kAllocated;
    usage_.peak = std::max(usage_.peak, usage_.mapped);
    return (*piece)->range.pointer();
}

Chunk* VirtualMemory::first_chunk_from(uintptr_t address) const {
    Chunk* before = chunks_.at_or_before(address);
    if (before == nullptr) {
        return chunks_.first();
    }
    return before->range.contains(address) ? before : AddressTree<Chunk>::next(*before);
}

umf_result_t VirtualMemory::map_missing(Range range) {
    for (uintptr_t address = range.base; address < range.end();) {
        const Chunk* next = first_chunk_from(address);
        if (next != nullptr && next->range.contains(address)) {
            address = next->range.end();
            continue;
        }
        const uintptr_t end = std::min({range.end(), address + round_up(kLargestChunk, page_),
                                        next != nullptr ? next->range.base : UINTPTR_MAX});
        Owned<Chunk> chunk;
        {
            const Unlock unlocked(mutex);
            UMF_TRY(Chunk::create({address, end - address}, kind_).store(&chunk));
        }
        chunks_.insert(*chunk.release());
        usage_.mapped += end - address;
        address = end;
    }
    return kOk;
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
    chunk.attachment.reset();
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex);
        result = chunk.release();
    }
    if (!chunk.is_mapped()) {
        usage_.mapped -= range.size;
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
    if (piece == nullptr || piece->tag != kAllocated ||
        (size != 0 && piece->range.size - size >= page_)) {
        return fail_no_allocation(pointer, size);
    }
    return piece;
}

umf_result_t VirtualMemory::free(void* pointer, size_t size) {
    const Lock lock(mutex);
    auto piece = allocation_at(pointer, size);
    UMF_TRY(piece);
    give_back(**piece);
    return kOk;
}

umf_result_t VirtualMemory::split(void* pointer, size_t total, size_t first) {
    if (first == 0 || first >= total || first % page_ != 0) {
        return fail(kInvalidArgument, "%zu bytes can't be split after %zu: pages have %zu bytes",
                    total, first, page_);
    }
    const Lock lock(mutex);
    auto lower = allocation_at(pointer, total);
    UMF_TRY(lower);
    auto upper = addresses_.divide(**lower, first);
    UMF_TRY(upper);
    (*upper)->tag = kAllocated;
    return kOk;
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
    if (piece == nullptr || piece->free || piece->tag != kAllocated || range.size == 0 ||
        !piece->range.covers(range)) {
        return fail_no_allocation(range.pointer(), range.size);
    }
    return whole ? allocation_at(range.pointer(), range.size).code() : kOk;
}

} // namespace umf::cuda
