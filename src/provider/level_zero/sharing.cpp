#include "provider/level_zero/sharing.hpp"

namespace umf::level_zero {
namespace {

constexpr auto kWin32 = ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32;

static_assert(sizeof(Blob) == 168 && std::has_unique_object_representations_v<Blob>);

// The first four bytes of a driver's IPC handle are a descriptor of the exporting process.
int32_t descriptor_in(const ze_ipc_mem_handle_t& handle) {
    int32_t descriptor = 0;
    std::memcpy(&descriptor, handle.data, sizeof descriptor);
    return descriptor;
}

void replace_descriptor(ze_ipc_mem_handle_t& handle, os::Handle::Native native) {
    const auto descriptor = static_cast<int32_t>(native);
    std::memcpy(handle.data, &descriptor, sizeof descriptor);
}

} // namespace

Result<Blob> Blob::read(const void* bytes) {
    UMF_TRY(ipc::check_blob(bytes, sizeof(Blob), ipc::BlobKind::LevelZero));
    Blob blob;
    std::memcpy(&blob, bytes, sizeof blob);
    if (blob.way > Way::ExternalWin32Handle || blob.offset >= blob.size) {
        return fail(kInvalidArgument, "the handle describes impossible memory");
    }
    return blob;
}

// The descriptor stays the driver's.
Result<os::Handle::Native> Sharing::ask_driver(const void* pointer, Way way,
                                               Export& exported) const {
    if (way == Way::IpcHandle) {
        ze_ipc_mem_handle_t handle{};
        UMF_TRY(check(ze_.mem_get_ipc_handle(place_.context, pointer, &handle),
                      place_.type == UMF_MEMORY_TYPE_SHARED
                          ? "export SHARED memory (its API covers HOST and DEVICE memory)"
                          : "export memory"));
        exported.handle = handle;
        return descriptor_in(handle);
    }
    ze_external_memory_export_fd_t file{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, .flags = kWin32, .fd = -1};
    ze_external_memory_export_win32_handle_t win32{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_WIN32, .flags = kWin32};
    const bool as_win32 = way == Way::ExternalWin32Handle;
    ze_memory_allocation_properties_t properties{
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
        .pNext = as_win32 ? static_cast<void*>(&win32) : &file};
    UMF_TRY(check(ze_.mem_get_alloc_properties(place_.context, pointer, &properties, nullptr),
                  "export external memory"));
    if (as_win32 ? win32.handle == nullptr : file.fd < 0) {
        return fail(kNotSupported,
                    "the driver gave no handle for %p; set the provider's "
                    "params.use_import_export_for_IPC to 0",
                    pointer);
    }
    return as_win32 ? static_cast<os::Handle::Native>(address_of(win32.handle)) : file.fd;
}

umf_result_t Sharing::end(Export& exported) const {
    exported.offer.withdraw();
    if (!exported.handle || ze_.mem_put_ipc_handle == nullptr) {
        return kOk;
    }
    const ze_result_t result = ze_.mem_put_ipc_handle(place_.context, *exported.handle);
    // A loader that has the function answers so for a driver that does not.
    return result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ? kOk : check(result, "end an export");
}

umf_result_t Sharing::get(Range allocation, size_t offset, Way way, void* bytes) {
    const void* pointer = allocation.pointer();
    auto entry = make<Exports::Entry>();
    UMF_TRY(entry);
    Export& exported = (*entry)->facts;
    auto descriptor = ask_driver(pointer, way, exported);
    UMF_TRY(descriptor);
    if (const umf_result_t offered = exported.offer.publish(*descriptor); offered != kOk) {
        report_cleanup(end(exported));
        return offered;
    }
    const Blob blob{.route = exported.offer.route(),
                    .provider = address_of(this),
                    .address = allocation.base,
                    .size = allocation.size,
                    .offset = offset,
                    .type = static_cast<uint32_t>(place_.type),
                    .way = way,
                    .handle = exported.handle.value_or(ze_ipc_mem_handle_t{})};
    std::memcpy(bytes, &blob, sizeof blob);
    ipc::seal_blob(bytes, sizeof blob, ipc::BlobKind::LevelZero);
    const Lock lock(mutex_);
    exports_.insert(pointer, std::move(*entry));
    return kOk;
}

// Ends exports, outside the lock, for as long as `take` gives any.
template <class Take>
umf_result_t Sharing::end_each(Take take) {
    umf_result_t result = kOk;
    const Lock lock(mutex_);
    while (const Owned<Exports::Entry> entry = take()) {
        const Unlock unlocked(mutex_);
        keep_first_failure(result, end(entry->facts));
    }
    return result;
}

umf_result_t Sharing::put(const Blob& blob) {
    if (!ipc::is_this_process(blob.route) || blob.provider != address_of(this)) {
        return fail(kInvalidArgument, "put a handle to the provider that made it");
    }
    return end_each([&] {
        return exports_.take_if(pointer_to(blob.address), [&](const Export& exported) {
            return exported.offer.route().secret == blob.route.secret;
        });
    });
}

umf_result_t Sharing::put_all_of(const void* pointer) {
    return end_each([&] { return exports_.take(pointer); });
}

umf_result_t Sharing::put_all() {
    return end_each([&] { return exports_.take_oldest(); });
}

Result<void*> Sharing::import_external(const Blob& blob, os::Handle::Native descriptor,
                                       const Target& target) const {
    const ze_external_memory_import_fd_t file{.stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
                                              .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
                                              .fd = static_cast<int>(descriptor)};
    const ze_external_memory_import_win32_handle_t win32{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_WIN32,
        .flags = kWin32,
        .handle = pointer_to(static_cast<uintptr_t>(descriptor))};
    const void* source =
        blob.way == Way::ExternalWin32Handle ? static_cast<const void*>(&win32) : &file;
    const ze_relaxed_allocation_limits_exp_desc_t relaxed{
        .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        .pNext = source,
        .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    const ze_device_mem_alloc_desc_t local{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                           .pNext = blob.size > target.largest_plain_size ? &relaxed
                                                                                          : source,
                                           .ordinal = target.ordinal};
    void* pointer = nullptr;
    UMF_TRY(
        check(ze_.mem_alloc_device(place_.context, &local, blob.size, 0, target.device, &pointer),
              "import external memory"));

    return pointer;
}

Result<void*> Sharing::open_handle(const Blob& blob, os::Handle::Native descriptor,
                                   const Target& target) const {
    ze_ipc_mem_handle_t handle = blob.handle;
    if (!ipc::is_this_process(blob.route)) {
        replace_descriptor(handle, descriptor);
    }
    void* pointer = nullptr;
    UMF_TRY(check(ze_.mem_open_ipc_handle(place_.context, target.device, handle, 0, &pointer),
                  "open an IPC handle"));
    return pointer;
}

Result<void*> Sharing::open(const Blob& blob, const Target& target) {
    auto entry = make<Imports::Entry>();
    UMF_TRY(entry);
    auto descriptor = ipc::fetch(blob.route);
    UMF_TRY(descriptor);
    const bool external = blob.way != Way::IpcHandle;
    auto allocation = external ? import_external(blob, descriptor->native(), target)
                               : open_handle(blob, descriptor->native(), target);
    UMF_TRY(allocation);
    (*entry)->facts = {*allocation, external};
    void* pointer = pointer_to(address_of(*allocation) + blob.offset);
    const Lock lock(mutex_);
    imports_.insert(pointer, std::move(*entry));
    return pointer;
}

umf_result_t Sharing::close(void* pointer) {
    const Lock lock(mutex_);
    Owned<Imports::Entry> entry = imports_.take(pointer);
    if (!entry) {
        return fail(kInvalidArgument, "%p starts no mapping that this provider opened", pointer);
    }
    ze_result_t result = ZE_RESULT_SUCCESS;
    {
        const Unlock unlocked(mutex_);
        const auto [allocation, external] = entry->facts;
        result = external ? ze_.mem_free(place_.context, allocation)
                          : ze_.mem_close_ipc_handle(place_.context, allocation);
    }
    if (result != ZE_RESULT_SUCCESS) {
        imports_.insert(pointer, std::move(entry));
    }
    return check(result, "close an opened handle");
}

} // namespace umf::level_zero
