#include "provider/cuda/provider.hpp"

namespace umf::cuda {
namespace {

Result<int> attribute_of(uintptr_t address, CUpointer_attribute attribute) {
    int value = 0;
    UMF_TRY(UMF_CUDA_CALL(cuPointerGetAttribute, &value, attribute, address));
    return value;
}

Result<umf_usm_memory_type_t> type_at(uintptr_t address) {
    auto managed = attribute_of(address, CU_POINTER_ATTRIBUTE_IS_MANAGED);
    UMF_TRY(managed);
    auto type = attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    UMF_TRY(type);
    if (*managed != 0) {
        return UMF_MEMORY_TYPE_SHARED;
    }
    return *type == CU_MEMORYTYPE_HOST ? UMF_MEMORY_TYPE_HOST : UMF_MEMORY_TYPE_DEVICE;
}

// Where a device has no concurrent access, as on Windows, the host faults on managed memory while
// any kernel runs, unless that memory is attached to the host.
Result<bool> is_host_accessible(const CudaParams& params) {
    if (params.place.type != UMF_MEMORY_TYPE_SHARED || params.flags == CU_MEM_ATTACH_HOST ||
        driver().cuDeviceGetAttribute == nullptr) {
        return params.place.type != UMF_MEMORY_TYPE_DEVICE;
    }
    return device_has(params.place.device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
}

} // namespace

constinit const umf_memory_provider_ops_t CudaProvider::kOps = ops<CudaProvider>(true);

Result<Owned<CudaProvider>> CudaProvider::create(const CudaParams& params) {
    UMF_TRY(params.place.check());
    if (params.place.device < 0) {
        return fail(kInvalidArgument, "set a device in the params");
    }
    if (params.address_space && params.place.type != UMF_MEMORY_TYPE_DEVICE) {
        return fail(kInvalidArgument, "virtual-memory mode needs the memory type DEVICE");
    }
    UMF_TRY(params.address_space ? load_extended_driver() : load_driver());
    auto made = make<CudaProvider>(params);
    UMF_TRY(made);
    CudaProvider& provider = **made;
    UMF_TRY(provider.granularity(CU_MEM_ALLOC_GRANULARITY_MINIMUM).store(&provider.page_));
    UMF_TRY(is_host_accessible(params).store(&provider.host_accessible_));
    if (params.address_space) {
        UMF_TRY(VirtualMemory::create(params.place.device, provider.page_, *params.address_space)
                    .store(&provider.virtual_));
    }
    return made;
}

Result<Provider*> CudaProvider::create_for_device(int ordinal) {
    UMF_TRY(load_extended_driver());
    CudaParams params;
    params.place.type = UMF_MEMORY_TYPE_DEVICE;
    params.address_space = 0;
    CUresult found = driver().cuInit(0);
    found = found == CUDA_SUCCESS ? driver().cuDeviceGet(&params.place.device, ordinal) : found;
    if (found == CUDA_ERROR_INVALID_DEVICE || found == CUDA_ERROR_NO_DEVICE) {
        return fail(kInvalidArgument, "there is no CUDA device %d", ordinal);
    }
    UMF_TRY(check(found, "starting the CUDA driver"));
    UMF_TRY(UMF_CUDA_CALL(cuDevicePrimaryCtxRetain, &params.place.context, params.place.device));
    auto provider = Provider::create(kOps, &params);
    if (provider) {
        static_cast<CudaProvider*>((*provider)->builtin())->holds_primary_context_ = true;
    } else {
        report_cleanup(UMF_CUDA_CALL(cuDevicePrimaryCtxRelease, params.place.device));
    }
    return provider;
}

Result<CudaProvider*> CudaProvider::behind(const Provider& provider) {
    BuiltinProvider* builtin = provider.builtin();
    if (builtin == nullptr || !builtin->is<CudaProvider>()) {
        return fail(kInvalidArgument, "the provider is not the library's CUDA provider");
    }
    return static_cast<CudaProvider*>(builtin);
}

umf_result_t CudaProvider::finalize() {
    umf_result_t result = kOk;
    const RelaxedCapture relaxed;
    while (const auto import = imports_.take_oldest()) {
        keep_first_failure(result, close_import(import->facts));
    }
    if (own_stream_ != nullptr) {
        keep_first_failure(result, UMF_CUDA_CALL(cuStreamDestroy, own_stream_));
    }
    if (virtual_) {
        directory_.reset();
        // After a failed wait the context is dead or gone, and its memory must still be returned.
        keep_first_failure(result,
                           virtual_->usage().mapped != 0 ? synchronize(place().context) : kOk);
        keep_first_failure(result, virtual_->release_all());
    }
    if (holds_primary_context_) {
        keep_first_failure(result, UMF_CUDA_CALL(cuDevicePrimaryCtxRelease, place().device));
    }
    return result;
}

Result<size_t> CudaProvider::granularity(CUmemAllocationGranularity_flags which) const {
    const CUmemAllocationProp properties = device_memory(place().device);
    size_t size = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemGetAllocationGranularity, &size, &properties, which));
    return size;
}

Result<size_t> CudaProvider::recommended_page_size(size_t /*size*/) {
    return granularity(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
}

umf_result_t CudaProvider::last_native_error(const char** message, int32_t* code) {
    return cuda::last_native_error(message, code);
}

Result<void*> CudaProvider::alloc(size_t size, size_t alignment) {
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    if (virtual_) {
        return virtual_->allocate(size, alignment);
    }
    return alloc_in_driver(size, alignment);
}

Result<void*> CudaProvider::alloc_in_driver(size_t size, size_t alignment) {
    if (alignment > page_) {
        return fail(kNotSupported,
                    "the driver aligns to %zu bytes at most; virtual-memory mode "
                    "has no such limit",
                    page_);
    }
    void* pointer = nullptr;
    CUdeviceptr address = 0;
    if (place().type == UMF_MEMORY_TYPE_HOST) {
        UMF_TRY(UMF_CUDA_CALL(cuMemHostAlloc, &pointer, size, flags_));
    } else {
        const unsigned attachment = flags_ != 0 ? flags_ : unsigned{CU_MEM_ATTACH_GLOBAL};
        UMF_TRY(place().type == UMF_MEMORY_TYPE_DEVICE
                    ? UMF_CUDA_CALL(cuMemAlloc, &address, size)
                    : UMF_CUDA_CALL(cuMemAllocManaged, &address, size, attachment));
        pointer = pointer_to(address);
    }
    if (alignment != 0 && address_of(pointer) % alignment != 0) {
        report_cleanup(free_in_driver(pointer));
        return fail(kInvalidAlignment,
                    "the driver's address is no multiple of %zu; "
                    "virtual-memory mode gives any alignment",
                    alignment);
    }
    return pointer;
}

umf_result_t CudaProvider::free_in_driver(void* pointer) {
    return place().type == UMF_MEMORY_TYPE_HOST ? UMF_CUDA_CALL(cuMemFreeHost, pointer)
                                                : UMF_CUDA_CALL(cuMemFree, address_of(pointer));
}

// An address that we don't know may be adopted memory, which the statistics never counted.
umf_result_t CudaProvider::free(void* pointer, size_t size) {
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    if (is_virtual(pointer)) {
        UMF_TRY(virtual_->is_pooled(pointer) ? kOk : synchronize(place().context));
        return virtual_->free(pointer, size);
    }
    return free_in_driver(pointer);
}

void CudaProvider::given_to_pool(void* pointer) {
    if (virtual_) {
        virtual_->mark_pooled(pointer);
    }
}

umf_result_t CudaProvider::split(void* pointer, size_t total, size_t first) {
    return virtual_ ? virtual_->split(pointer, total, first)
                    : unsupported("splitting outside virtual-memory mode");
}

umf_result_t CudaProvider::merge(void* lower, void* upper, size_t total) {
    return virtual_ ? virtual_->merge(lower, upper, total)
                    : unsupported("merging outside virtual-memory mode");
}

// The legacy stream would wait for unrelated work, and ruin a capture on any blocking stream.
umf_result_t CudaProvider::run_in_own_stream(FunctionRef<umf_result_t(CUstream)> enqueue) {
    UMF_TRY(load_extended_driver());
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    if (own_stream_ == nullptr) {
        CUstream made = nullptr;
        UMF_TRY(UMF_CUDA_CALL(cuStreamCreate, &made, CU_STREAM_NON_BLOCKING));
        if (CUstream none = nullptr; !own_stream_.compare_exchange_strong(none, made)) {
            report_cleanup(UMF_CUDA_CALL(cuStreamDestroy, made));
        }
    }
    umf_result_t result = enqueue(own_stream_);
    keep_first_failure(result, UMF_CUDA_CALL(cuStreamSynchronize, own_stream_));
    return result;
}

umf_result_t CudaProvider::fill_with_zeros(Range range) {
    return run_in_own_stream([&](CUstream stream) {
        return UMF_CUDA_CALL(cuMemsetD8Async, range.base, 0, range.size, stream);
    });
}

umf_result_t CudaProvider::copy(void* to, const void* from, size_t size) {
    return run_in_own_stream([&](CUstream stream) {
        return UMF_CUDA_CALL(cuMemcpyAsync, address_of(to), address_of(from), size, stream);
    });
}

umf_result_t CudaProvider::check_adoptable(Range range, bool transferred) {
    if (is_virtual(range.pointer())) {
        return virtual_->check_allocated(range, transferred);
    }
    UMF_TRY(load_extended_driver());
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    auto type = type_at(range.base);
    UMF_TRY(type);
    auto device = attribute_of(range.base, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    UMF_TRY(device);
    if (*type != place().type || (*type == UMF_MEMORY_TYPE_DEVICE && *device != place().device)) {
        return fail(kInvalidArgument, "%p is not of the provider's memory type and device",
                    range.pointer());
    }
    CUdeviceptr base = 0;
    size_t size = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemGetAddressRange, &base, &size, range.base));
    if (!Range{base, size}.covers(range) || (transferred && base != range.base)) {
        return fail(kInvalidArgument, "%p starts no allocation of %zu bytes", range.pointer(),
                    range.size);
    }
    return kOk;
}

umf_result_t CudaProvider::check_virtual() const {
    return virtual_ ? kOk : fail(kInvalidArgument, "the provider is not in virtual-memory mode");
}

umf_result_t CudaProvider::allow_access(int ordinal) {
    UMF_TRY(check_virtual());
    ProviderScope scope;
    UMF_TRY(scope.enter(place().context));
    CUdevice device = 0;
    if (driver().cuDeviceGet(&device, ordinal) != CUDA_SUCCESS) {
        return fail(kInvalidArgument, "there is no CUDA device %d", ordinal);
    }
    int reaches = 1;
    if (device != place().device) {
        UMF_TRY(UMF_CUDA_CALL(cuDeviceCanAccessPeer, &reaches, device, place().device));
    }
    return reaches != 0 ? virtual_->allow_access(device)
                        : fail(kNotSupported, "device %d has no path to device %d; copy instead",
                               ordinal, place().device);
}

umf_result_t CudaProvider::mapped_bytes(size_t* bytes, size_t* peak) {
    UMF_TRY(check_virtual());
    const VirtualMemory::Usage usage = virtual_->usage();
    if (bytes != nullptr) {
        *bytes = usage.mapped;
    }
    if (peak != nullptr) {
        *peak = usage.peak;
    }
    return kOk;
}

} // namespace umf::cuda
