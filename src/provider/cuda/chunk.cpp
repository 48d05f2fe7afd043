#include "provider/cuda/chunk.hpp"

namespace umf::cuda {
namespace {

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

umf_result_t Chunk::create(const CUmemAllocationProp& kind) {
    Win32ObjectAttributes attributes;
    CUmemAllocationProp properties = kind;
    if (kind.requestedHandleTypes == CU_MEM_HANDLE_TYPE_WIN32) {
        properties.win32HandleMetaData = &attributes;
    }
    CUmemGenericAllocationHandle made = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemCreate, &made, range.size, &properties, 0));
    handle_ = made;
    return kOk;
}

umf_result_t Chunk::import(const os::Handle& shared) {
    CUmemGenericAllocationHandle made = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemImportFromShareableHandle, &made,
                          pointer_to(static_cast<uintptr_t>(shared.native())), kHandleType));
    handle_ = made;
    return kOk;
}

umf_result_t Chunk::map(const Devices& devices) {
    if (!mapped_) {
        UMF_TRY(UMF_CUDA_CALL(cuMemMap, range.base, range.size, 0, handle_.value_or(0), 0));
        mapped_ = true;
    }
    return grant(devices);
}

umf_result_t Chunk::grant(const Devices& devices) const {
    Devices left = devices;
    for (CUdevice device = 0; left.any(); ++device, left >>= 1) {
        const CUmemAccessDesc access{device_memory(device).location,
                                     CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        UMF_TRY(left[0] ? UMF_CUDA_CALL(cuMemSetAccess, range.base, range.size, &access, 1) : kOk);
    }
    return kOk;
}

Result<os::Handle> Chunk::export_handle() const {
    std::conditional_t<os::kIsWindows, intptr_t, int> native = 0;
    UMF_TRY(
        UMF_CUDA_CALL(cuMemExportToShareableHandle, &native, handle_.value_or(0), kHandleType, 0));
    return os::Handle(native);
}

umf_result_t Chunk::release() {
    if (mapped_) {
        UMF_TRY(UMF_CUDA_CALL(cuMemUnmap, range.base, range.size));
        mapped_ = false;
    }
    const auto handle = std::exchange(handle_, std::nullopt);
    return handle ? UMF_CUDA_CALL(cuMemRelease, *handle) : kOk;
}

} // namespace umf::cuda
