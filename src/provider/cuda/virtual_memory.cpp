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

Result<Owned<Chunk>> Chunk::create(Range range, CUdevice device) {
    auto made = make<Chunk>();
    UMF_TRY(made);
    Chunk& chunk = **made;
    chunk.range = range;
    Win32ObjectAttributes attributes;
    CUmemAllocationProp properties = device_memory(device);
    properties.requestedHandleTypes = kHandleType;
    properties.win32HandleMetaData = os::kIsWindows ? &attributes : nullptr;
    UMF_TRY(UMF_CUDA_CALL(cuMemCreate, &chunk.handle_, range.size, &properties, 0));
    UMF_TRY(chunk.map(device));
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
    attachment.reset();
    if (mapped_) {
        UMF_TRY(UMF_CUDA_CALL(cuMemUnmap, range.base, range.size));
        mapped_ = false;
    }
    return std::exchange(has_handle_, false) ? UMF_CUDA_CALL(cuMemRelease, handle_) : kOk;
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

Result<heap::Piece*> VirtualMemory::take_lowest(size_t size, size_t alignment) {
    // Reserving this late costs a provider that only imports no addresses.
    if (reservation_.range().size == 0) {
        UMF_TRY(reservation_.reserve(address_space_, page_));
    }
    if (addresses_.total_bytes() == 0) {
        UMF_TRY(addresses_.add_extent(reservation_.range()));
    }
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
    auto piece = take_lowest(round_up(size, page_), std::max(alignment, page_));
    UMF_TRY(piece);
    if (const umf_result_t mapped = map_missing((*piece)->range); mapped != kOk) {
        give_back(**piece);
        return mapped;
    }
    peak_mapped_bytes_ = std::max(peak_mapped_bytes_, mapped_bytes_);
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
        auto chunk = Chunk::create({address, end - address}, device_);
        UMF_TRY(chunk);
        chunks_.insert(*chunk->release());
        mapped_bytes_ += end - address;
        address = end;
    }
    return kOk;
}

// A chunk that can't be unmapped stays, and serves a later allocation.
void VirtualMemory::give_back(heap::Piece& piece) {
    const Range free = addresses_.give_back(piece).range;
    for (Chunk* next = first_chunk_from(free.base); next && next->range.base < free.end();) {
        Chunk& chunk = *std::exchange(next, AddressTree<Chunk>::next(*next));
        if (free.covers(chunk.range)) {
            report_cleanup(chunk.release());
        }
        if (!chunk.is_mapped()) {
            mapped_bytes_ -= chunk.range.size;
            chunks_.remove(chunk);
            delete &chunk;
        }
    }
}

void VirtualMemory::free(void* pointer) {
    give_back(*addresses_.taken_at(address_of(pointer)));
}

umf_result_t VirtualMemory::split(void* pointer, size_t first) {
    if (first % page_ != 0) {
        return fail(kInvalidArgument, "%zu is not a multiple of the %zu-byte page", first, page_);
    }
    return addresses_.divide(*addresses_.taken_at(address_of(pointer)), first).code();
}

void VirtualMemory::merge(void* lower, void* upper) {
    addresses_.unite(*addresses_.taken_at(address_of(lower)),
                     *addresses_.taken_at(address_of(upper)));
}

bool VirtualMemory::is_allocated(Range range) const {
    const heap::Piece* piece = addresses_.containing(range.base);
    return piece != nullptr && !piece->free && piece->range.covers(range) && range.size != 0;
}

} // namespace umf::cuda
