#include "provider/level_zero/provider.hpp"

#include "provider/level_zero/discovery.hpp"
#include "utils/log.hpp"

namespace umf::level_zero {
namespace {

constexpr auto kDefaultFree = UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFAULT;
constexpr auto kBlockingFree = UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_BLOCKING_FREE;
constexpr auto kDeferredFree = UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFER_FREE;

Result<Place> validate(const Parameters& params) {
    const auto type =
        static_cast<umf_usm_memory_type_t>(params.type <= UMF_MEMORY_TYPE_SHARED ? params.type : 0);
    const Place place{type, params.context, params.device};
    UMF_TRY(place.check());
    if ((type == UMF_MEMORY_TYPE_HOST) != (params.device == nullptr)) {
        return fail(kInvalidArgument,
                    "set a device for DEVICE and SHARED memory, and none for HOST");
    }
    if (params.free_policy != kDefaultFree && params.free_policy != kBlockingFree &&
        params.free_policy != kDeferredFree) {
        return fail(kInvalidArgument, "there is no free policy %u", params.free_policy);
    }
    return place;
}

} // namespace

constinit const umf_memory_provider_ops_t LevelZeroProvider::kOps = ops<LevelZeroProvider>(true);

Result<Owned<LevelZeroProvider>> LevelZeroProvider::create(const Parameters& params) {
    auto place = validate(params);
    UMF_TRY(place);
    auto ze = Loader::get();
    UMF_TRY(ze);
    if (params.free_policy != kDefaultFree && (*ze)->zeMemFreeExt == nullptr) {
        return fail(kMissingDependency, "the Level Zero loader lacks zeMemFreeExt; use the default "
                                        "free policy, or a newer loader");
    }
    auto made = make<LevelZeroProvider>(**ze, *place, params);
    UMF_TRY(made);
    LevelZeroProvider& provider = **made;
    for (ze_device_handle_t device : params.resident_devices) {
        UMF_TRY(provider.allocations_.change_residency(device, true));
    }
    UMF_TRY(provider.learn_about_device());
    UMF_TRY(provider.learn_page_size());
    return made;
}

Result<LevelZeroProvider*> LevelZeroProvider::behind(Provider& provider) {
    BuiltinProvider* builtin = provider.real().builtin();
    if (builtin == nullptr || !builtin->is<LevelZeroProvider>()) {
        return fail(kInvalidArgument, "the provider is not the Level Zero provider itself");
    }
    return static_cast<LevelZeroProvider*>(builtin);
}

LevelZeroProvider::LevelZeroProvider(const Loader& ze, const Place& place, const Parameters& params)
    : GpuProvider(place), ze_(ze), free_policy_(params.free_policy),
      has_nt_handles_(has_nt_handles(ze, place.device)), target_{place.device, params.ordinal},
      allocations_(ze, place.context), sharing_(ze, this->place()), copier_(ze, this->place()) {}

umf_result_t LevelZeroProvider::finalize() {
    if (made_.inherited()) {
        return kOk;
    }
    umf_result_t result = sharing_.put_all();
    keep_first_failure(result, copier_.release());
    return result;
}

umf_result_t LevelZeroProvider::check_not_inherited() const {
    return made_.inherited()
               ? fail(kNotSupported, "the provider's context is the parent process's; "
                                     "after a fork, make a new context and provider")
               : kOk;
}

umf_result_t LevelZeroProvider::change_residency(ze_device_handle_t device, bool add) {
    UMF_TRY(check_not_inherited());
    return allocations_.change_residency(device, add);
}

umf_result_t LevelZeroProvider::fill_with_zeros(Range range) {
    UMF_TRY(check_not_inherited());
    return copier_.fill_with_zeros(range);
}

umf_result_t LevelZeroProvider::copy(void* to, const void* from, size_t size) {
    UMF_TRY(check_not_inherited());
    return copier_.copy(to, from, size);
}

umf_result_t LevelZeroProvider::learn_about_device() {
    if (place().device == nullptr) {
        return kOk;
    }
    ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    UMF_TRY(check(ze_.zeDeviceGetProperties(place().device, &properties), "describe the device"));
    target_.largest_plain_size = properties.maxMemAllocSize;
    if (const size_t line = cache_line_of(ze_, place().device); line != 0) {
        cache_line_ = line;
    }
    return kOk;
}

// The API tells a page size only for memory that exists.
umf_result_t LevelZeroProvider::learn_page_size() {
    auto probe = alloc(1, 0);
    UMF_TRY(probe);
    const umf_result_t result = min_page_size(*probe).store(&page_size_);
    discard(*probe);
    return result;
}

ze_result_t LevelZeroProvider::allocate_in_driver(size_t size, size_t alignment, bool external,
                                                  void** out) {
    const auto& [type, context, device] = place();
    const ze_relaxed_allocation_limits_exp_desc_t relaxed{
        .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    const void* limits =
        type == UMF_MEMORY_TYPE_HOST || size > target_.largest_plain_size ? &relaxed : nullptr;
    const ze_external_memory_export_desc_t exportable{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
        .pNext = limits,
        .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32};
    // Memory has an NT handle only if it asked for one, whichever way it is then shared.
    const bool shareable = external || (has_nt_handles_ && type != UMF_MEMORY_TYPE_SHARED);
    const void* chain = shareable ? &exportable : limits;
    const ze_host_mem_alloc_desc_t host{.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                                        .pNext = type == UMF_MEMORY_TYPE_HOST ? chain : nullptr};
    if (type == UMF_MEMORY_TYPE_HOST) {
        return ze_.zeMemAllocHost(context, &host, size, alignment, out);
    }
    const ze_device_mem_alloc_desc_t local{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                           .pNext = chain,
                                           .ordinal = target_.ordinal};
    return type == UMF_MEMORY_TYPE_SHARED
               ? ze_.zeMemAllocShared(context, &local, &host, size, alignment, device, out)
               : ze_.zeMemAllocDevice(context, &local, size, alignment, device, out);
}

ze_result_t LevelZeroProvider::free_in_driver(void* pointer) {
    if (free_policy_ == kDefaultFree) {
        return ze_.zeMemFree(place().context, pointer);
    }
    const ze_memory_free_ext_desc_t how{
        .stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
        .freePolicy = free_policy_ == kBlockingFree
                          ? ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
                          : ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE};
    return ze_.zeMemFreeExt(place().context, &how, pointer);
}

// Frees memory that no client has seen. A failure is logged, so that it hides no earlier one.
void LevelZeroProvider::discard(void* pointer) {
    allocations_.withdraw(pointer);
    if (const ze_result_t result = free_in_driver(pointer); result != ZE_RESULT_SUCCESS) {
        log::write(log::Level::Error, "Level Zero failed to free %p with 0x%x", pointer,
                   static_cast<unsigned>(result));
    }
}

Result<void*> LevelZeroProvider::alloc(size_t size, size_t alignment) {
    UMF_TRY(check_not_inherited());
    auto allocation = make<Allocations::Allocation>();
    UMF_TRY(allocation);
    const bool external = exports_external();
    (*allocation)->facts = {.size = size, .external = external};
    void* pointer = nullptr;
    UMF_TRY(check(allocate_in_driver(size, alignment, external, &pointer), "allocate memory"));
    const umf_result_t admitted = allocations_.admit(pointer, std::move(*allocation));
    if (admitted != kOk) {
        discard(pointer);
        return admitted;
    }
    return pointer;
}

umf_result_t LevelZeroProvider::became_region(void* pointer) {
    return allocations_.mark_as_region(pointer);
}

// An unknown address may be an adopted allocation, so the driver is the judge of it.
umf_result_t LevelZeroProvider::free(void* pointer, size_t /*size*/) {
    report_cleanup(sharing_.put_all_of(pointer));
    Owned<Allocations::Allocation> allocation = allocations_.withdraw(pointer);
    const umf_result_t result = check(free_in_driver(pointer), "free memory");
    if (result != kOk && allocation) {
        allocations_.restore(pointer, std::move(allocation));
    }
    return result;
}

umf_result_t LevelZeroProvider::last_native_error(const char** /*message*/, int32_t* code) {
    *code = last_native_result();
    // Not through fail(), which would replace the text of the failure being asked about.
    return kNotSupported;
}

Result<size_t> LevelZeroProvider::min_page_size(const void* pointer) {
    if (pointer == nullptr || made_.inherited()) {
        return page_size_;
    }
    ze_memory_allocation_properties_t properties{
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    UMF_TRY(check(ze_.zeMemGetAllocProperties(place().context, pointer, &properties, nullptr),
                  "describe an allocation"));
    return static_cast<size_t>(properties.pageSize);
}

bool LevelZeroProvider::exports_external() const {
    return place().type == UMF_MEMORY_TYPE_HOST
               ? has_nt_handles_
               : use_import_export_ != 0 && place().type == UMF_MEMORY_TYPE_DEVICE;
}

Result<Range> LevelZeroProvider::allocation_around(Range range) const {
    if (ze_.zeMemGetAddressRange == nullptr) {
        return fail(kMissingDependency, "the Level Zero loader lacks zeMemGetAddressRange");
    }
    void* start = nullptr;
    size_t size = 0;
    if (ze_.zeMemGetAddressRange(place().context, range.pointer(), &start, &size) !=
            ZE_RESULT_SUCCESS ||
        !Range{address_of(start), size}.covers(range)) {
        return fail(kInvalidArgument, "the %zu bytes at %p lie in no one Level Zero allocation",
                    range.size, range.pointer());
    }
    return Range{address_of(start), size};
}

umf_result_t LevelZeroProvider::check_adoptable(Range range, bool transferred) {
    static_assert(int{ZE_MEMORY_TYPE_HOST} == UMF_MEMORY_TYPE_HOST &&
                  int{ZE_MEMORY_TYPE_DEVICE} == UMF_MEMORY_TYPE_DEVICE &&
                  int{ZE_MEMORY_TYPE_SHARED} == UMF_MEMORY_TYPE_SHARED);
    UMF_TRY(check_not_inherited());
    const auto& [type, context, device] = place();
    ze_memory_allocation_properties_t properties{
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_device_handle_t home = nullptr;
    UMF_TRY(check(ze_.zeMemGetAllocProperties(context, range.pointer(), &properties, &home),
                  "describe an allocation"));
    if (static_cast<int>(properties.type) != type ||
        (type == UMF_MEMORY_TYPE_DEVICE && home != device)) {
        return fail(kInvalidArgument, "%p is not of the provider's memory type, context and device",
                    range.pointer());
    }
    auto allocation = allocation_around(range);
    UMF_TRY(allocation);
    if (transferred && allocation->base != range.base) {
        return fail(kInvalidArgument, "%p starts no allocation, so it can only be borrowed",
                    range.pointer());
    }
    return kOk;
}

umf_result_t LevelZeroProvider::get_ipc_blob(const void* pointer, size_t size, void* bytes) {
    UMF_TRY(check_not_inherited());
    Range allocation{address_of(pointer), size};
    auto facts = allocations_.facts_of(pointer);
    if (facts && size <= facts->size) {
        allocation.size = facts->size;
    } else {
        UMF_TRY(allocation_around(allocation).store(&allocation));
        facts = allocations_.facts_of(allocation.pointer());
    }
    // Other code's memory was not allocated for export, as far as we know.
    Way way = has_nt_handles_ ? Way::NtIpcHandle : Way::IpcHandle;
    if (facts && facts->external) {
        way = use_win32_handles_ != 0 || place().type == UMF_MEMORY_TYPE_HOST
                  ? Way::ExternalWin32Handle
                  : Way::ExternalDescriptor;
    }
    return sharing_.get(allocation, address_of(pointer) - allocation.base, way, bytes);
}

umf_result_t LevelZeroProvider::put_ipc_blob(void* bytes) {
    auto blob = Blob::read(bytes);
    UMF_TRY(blob);
    return made_.inherited() ? kOk : sharing_.put(*blob);
}

Result<void*> LevelZeroProvider::open_ipc_blob(void* bytes) {
    UMF_TRY(check_not_inherited());
    auto blob = Blob::read(bytes);
    UMF_TRY(blob);
    if (target_.device != nullptr || (blob->type == UMF_MEMORY_TYPE_HOST && blob->external())) {
        return sharing_.open(*blob, target_);
    }
    if (blob->type != UMF_MEMORY_TYPE_HOST) {
        return fail(kInvalidArgument,
                    "the handle is for device memory; open it with a DEVICE provider");
    }
    // The API wants a device even for host memory.
    Target borrowed{allocations_.first_resident_device()};
    if (borrowed.device == nullptr) {
        UMF_TRY(first_device_of_only_driver(ze_).store(&borrowed.device));
    }
    return sharing_.open(*blob, borrowed);
}

umf_result_t LevelZeroProvider::close_ipc_mapping(void* pointer, size_t /*size*/) {
    return made_.inherited() ? kOk : sharing_.close(pointer);
}

umf_result_t LevelZeroProvider::control(const ctl::Query& query) {
    if (query.is("params.use_import_export_for_IPC")) {
        return query.read_write(use_import_export_, ctl::Fit::Exact);
    }
    if (query.is("params.use_win32_handles")) {
        return query.read_write(use_win32_handles_, ctl::Fit::Exact);
    }
    return kInvalidPath;
}

} // namespace umf::level_zero
