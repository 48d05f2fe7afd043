#include "provider/cuda/provider.hpp"

namespace umf::cuda {
namespace {

// Holes that were given back under pressure leave addresses unused, and addresses cost nothing.
constexpr size_t kAddressesPerDeviceByte = 4;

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

umf_result_t fail_no_allocation(const void* pointer, size_t size) {
    return fail(kInvalidArgument, "%p starts no allocation of %zu bytes", pointer, size);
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
    if (params.address_space) {
        size_t size = *params.address_space;
        if (size == 0) {
            UMF_TRY(UMF_CUDA_CALL(cuDeviceTotalMem, &size, params.place.device));
            size *= kAddressesPerDeviceByte;
        }
        if (rounding_overflows(size, provider.page_)) {
            return fail(kInvalidArgument, "%zu bytes are more than any address space", size);
        }
        UMF_TRY(
            make<VirtualMemory>(params.place.device, provider.page_, round_up(size, provider.page_))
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
    for (auto& import : imports_) {
        keep_first_failure(result, close_import(import.facts));
    }
    if (virtual_) {
        // After a failed wait the context is dead or gone, and its memory must still be returned.
        keep_first_failure(result,
                           virtual_->mapped_bytes() != 0 ? synchronize(place().context) : kOk);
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
    auto entry = make<Sizes::Entry>();
    UMF_TRY(entry);
    (*entry)->facts = size;
    ContextScope scope;
    UMF_TRY(scope.enter(place().context));
    void* pointer = nullptr;
    if (!virtual_) {
        UMF_TRY(alloc_in_driver(size, alignment).store(&pointer));
    }
    const Lock lock(mutex_);
    if (virtual_) {
        UMF_TRY(virtual_->allocate(size, alignment).store(&pointer));
    }
    if (pointer != nullptr) {
        sizes_.insert(pointer, std::move(*entry));
    }
    return pointer;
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

bool CudaProvider::is_virtual(const void* pointer) {
    const Lock lock(mutex_);
    return virtual_ && virtual_->range().contains(address_of(pointer));
}

// An address that we don't know may be adopted memory, which the statistics never counted.
Result<size_t> CudaProvider::free(void* pointer, size_t size) {
    ContextScope scope;
    UMF_TRY(scope.enter(place().context));
    if (is_virtual(pointer)) {
        return free_virtual(pointer, size);
    }
    const Lock lock(mutex_);
    // Taken first, because the driver may hand the address out again at once.
    Owned<Sizes::Entry> entry = sizes_.take(pointer);
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = free_in_driver(pointer);
    }
    if (result == kOk) {
        return entry ? entry->facts : 0;
    }
    if (entry) {
        sizes_.insert(pointer, std::move(entry));
    }
    return result;
}

Result<size_t> CudaProvider::free_virtual(void* pointer, size_t size) {
    UMF_TRY(synchronize(place().context));
    const Lock lock(mutex_);
    const Sizes::Entry* entry = sizes_.find(pointer);
    if (entry == nullptr || (size != 0 && size != entry->facts)) {
        return fail_no_allocation(pointer, size);
    }
    virtual_->free(pointer);
    return sizes_.take(pointer)->facts;
}

umf_result_t CudaProvider::split(void* pointer, size_t total, size_t first) {
    if (!virtual_) {
        return unsupported("splitting outside virtual-memory mode");
    }
    auto upper = make<Sizes::Entry>();
    UMF_TRY(upper);
    const Lock lock(mutex_);
    Sizes::Entry* lower = sizes_.find(pointer);
    if (lower == nullptr || lower->facts != total || first == 0 || first >= total) {
        return fail_no_allocation(pointer, total);
    }
    UMF_TRY(virtual_->split(pointer, first));
    lower->facts = first;
    (*upper)->facts = total - first;
    sizes_.insert(pointer_to(address_of(pointer) + first), std::move(*upper));
    return kOk;
}

umf_result_t CudaProvider::merge(void* lower, void* upper, size_t total) {
    if (!virtual_) {
        return unsupported("merging outside virtual-memory mode");
    }
    const Lock lock(mutex_);
    Sizes::Entry* low = sizes_.find(lower);
    const Sizes::Entry* high = sizes_.find(upper);
    if (low == nullptr || high == nullptr || address_of(lower) + low->facts != address_of(upper) ||
        low->facts + high->facts != total) {
        return fail(kInvalidArgument, "%p and %p start no adjacent allocations of %zu bytes in all",
                    lower, upper, total);
    }
    virtual_->merge(lower, upper);
    low->facts = total;
    sizes_.take(upper);
    return kOk;
}

umf_result_t CudaProvider::check_adoptable(Range range, bool transferred) {
    if (is_virtual(range.pointer())) {
        const Lock lock(mutex_);
        const Sizes::Entry* entry = sizes_.find(range.pointer());
        const bool fits = transferred ? entry != nullptr && entry->facts == range.size
                                      : virtual_->is_allocated(range);
        return fits ? kOk : fail_no_allocation(range.pointer(), range.size);
    }
    UMF_TRY(load_extended_driver());
    ContextScope scope;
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
        return fail_no_allocation(range.pointer(), range.size);
    }
    return kOk;
}

umf_result_t CudaProvider::mapped_bytes(size_t* bytes, size_t* peak) {
    if (!virtual_) {
        return fail(kInvalidArgument, "the provider is not in virtual-memory mode");
    }
    const Lock lock(mutex_);
    if (bytes != nullptr) {
        *bytes = virtual_->mapped_bytes();
    }
    if (peak != nullptr) {
        *peak = virtual_->peak_mapped_bytes();
    }
    return kOk;
}

} // namespace umf::cuda
