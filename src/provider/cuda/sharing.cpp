// The CUDA provider's IPC. Virtual memory travels by descriptor and all else by cuIpc handle; a
// provider in either mode opens both.
#include "ipc/blob.hpp"
#include "provider/cuda/provider.hpp"

namespace umf::cuda {
namespace {

// Part of the handle format.
struct Blob {
    ipc::BlobHeader header;
    // From the start of what the driver maps.
    uint64_t offset = 0;
    // It has no chunks for a cuIpc handle.
    SharedSpan span;
    CUipcMemHandle handle{};
    // The driver refuses a cuIpc handle in the process that made it.
    uint64_t exporter = 0;
    uint64_t address = 0;
};

static_assert(std::has_unique_object_representations_v<Blob>, "padding would escape the checksum");

Result<Blob> read_blob(const void* bytes) {
    UMF_TRY(ipc::check_blob(bytes, sizeof(Blob), ipc::BlobKind::Cuda));
    Blob blob;
    std::memcpy(&blob, bytes, sizeof blob);
    return blob;
}

// A handle names a whole allocation, whichever of its addresses it was made from.
umf_result_t describe_by_cu_ipc(uintptr_t address, Blob& blob) {
    CUdeviceptr base = address;
    if (size_t size = 0; driver().cuMemGetAddressRange != nullptr) {
        UMF_TRY(UMF_CUDA_CALL(cuMemGetAddressRange, &base, &size, address));
    }
    blob.offset = address - base;
    blob.address = address;
    UMF_TRY(ipc::exporter_nonce().store(&blob.exporter));
    return UMF_CUDA_CALL(cuIpcGetMemHandle, &blob.handle, base);
}

} // namespace

Result<size_t> CudaProvider::ipc_blob_size() {
    if (place().type != UMF_MEMORY_TYPE_DEVICE) {
        return unsupported("IPC of HOST or SHARED memory");
    }
    return sizeof(Blob);
}

umf_result_t CudaProvider::get_ipc_blob(const void* pointer, size_t size, void* bytes) {
    UMF_TRY(ipc_blob_size());
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    Blob blob;
    if (is_virtual(pointer)) {
        UMF_TRY(ipc::prepare_to_offer());
        const Lock lock(directory_mutex_);
        if (!directory_ || directory_->lost()) {
            directory_.reset();
            UMF_TRY(Directory::create(*virtual_, place().context).store(&directory_));
        }
        UMF_TRY(directory_->offer({address_of(pointer), size}, blob.offset).store(&blob.span));
    } else {
        UMF_TRY(describe_by_cu_ipc(address_of(pointer), blob));
    }
    std::memcpy(bytes, &blob, sizeof blob);
    ipc::seal_blob(bytes, sizeof blob, ipc::BlobKind::Cuda, blob.span.chunk_count == 0);
    return kOk;
}

umf_result_t CudaProvider::put_ipc_blob(void* bytes) {
    UMF_TRY(ipc_blob_size());
    auto blob = read_blob(bytes);
    UMF_TRY(blob);
    if (blob->span.chunk_count == 0) {
        return kOk;
    }
    const Lock lock(directory_mutex_);
    return directory_ ? directory_->withdraw(blob->span)
                      : fail(kInvalidArgument, "the handle is from another provider");
}

Result<void*> CudaProvider::open_ipc_blob(void* bytes) {
    UMF_TRY(ipc_blob_size());
    auto blob = read_blob(bytes);
    UMF_TRY(blob);
    auto entry = make<AddressTable<Import>::Entry>();
    UMF_TRY(entry);
    Import& import = (*entry)->facts;
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    uintptr_t address = blob->address;
    if (blob->span.chunk_count != 0) {
        UMF_TRY(load_extended_driver());
        UMF_TRY(ImportedSpan::open(blob->span, place().device).store(&import.span));
        address = import.span->range().base + blob->offset;
    } else if (!ipc::is_this_process({.nonce = blob->exporter})) {
        CUdeviceptr base = 0;
        UMF_TRY(UMF_CUDA_CALL(cuIpcOpenMemHandle, &base, blob->handle,
                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        import.by_cu_ipc = base;
        address = base + blob->offset;
    }
    const Lock lock(mutex_);
    imports_.insert(pointer_to(address), std::move(*entry));
    return pointer_to(address);
}

umf_result_t CudaProvider::for_each_ipc_route(const void* bytes, RouteVisitor visit) {
    auto blob = read_blob(bytes);
    return !blob || blob->span.chunk_count == 0 ? blob.code() : for_each_route(blob->span, visit);
}

umf_result_t CudaProvider::close_import(Import& import) {
    ProviderScope scope;
    umf_result_t result = scope.enter(place().context);
    if (import.span) {
        keep_first_failure(result, import.span->close());
    } else if (import.by_cu_ipc != 0) {
        keep_first_failure(result, UMF_CUDA_CALL(cuIpcCloseMemHandle, import.by_cu_ipc));
    }
    return result;
}

umf_result_t CudaProvider::close_ipc_mapping(void* pointer, size_t /*size*/) {
    UMF_TRY(ipc_blob_size());
    Owned<AddressTable<Import>::Entry> entry;
    {
        const Lock lock(mutex_);
        entry = imports_.take(pointer);
    }
    return entry ? close_import(entry->facts)
                 : fail(kInvalidArgument, "%p starts no mapping of this provider", pointer);
}

} // namespace umf::cuda
