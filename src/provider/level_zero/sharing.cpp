#include "provider/level_zero/sharing.hpp"

#include "provider/level_zero/ipc_handle.hpp"
#include "utils/os/system.hpp"

namespace umf::level_zero {
namespace {

constexpr auto kWin32 = ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32;

static_assert(sizeof(Blob) == 168 && std::has_unique_object_representations_v<Blob>);

constexpr int kMostExportAttempts = 8;

// Some drivers close a descriptor that they import, which shows only as a change of what its number
// stands for. So meanwhile no other thread may bring the same memory to that number.
constinit Mutex external_descriptors;

Result<bool> are_one_object(const os::Handle& first, const os::Handle& second) {
    auto one = os::identify(first.native());
    UMF_TRY(one);
    auto other = os::identify(second.native());
    UMF_TRY(other);
    return *one == *other;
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

umf_result_t Sharing::get_handle(const void* pointer, ze_ipc_mem_handle_t& handle) const {
    handle = {};
    const ze_result_t result = ze_.zeMemGetIpcHandle(place_.context, pointer, &handle);
    if (place_.type == UMF_MEMORY_TYPE_SHARED) {
        return check(result, "export SHARED memory (its API covers HOST and DEVICE memory)");
    }
    return check(result, result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                             ? "export memory (allocate it with ze_external_memory_export_desc_t)"
                             : "export memory");
}

umf_result_t Sharing::put_handle(const ze_ipc_mem_handle_t& handle) const {
    if (ze_.zeMemPutIpcHandle == nullptr) {
        return kOk;
    }
    const ze_result_t result = ze_.zeMemPutIpcHandle(place_.context, handle);
    // A loader that has the function answers so for a driver that does not.
    return result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ? kOk : check(result, "end an export");
}

// Small allocations share a descriptor, which the free of any of them may close, even before we
// have copied it. So a copy counts once the next one has turned out to be of the same object.
Result<os::Handle> Sharing::copy_from_handle(const void* pointer,
                                             ze_ipc_mem_handle_t& handle) const {
    Result<os::Handle> previous = os::Handle();
    for (int attempt = 0; attempt < kMostExportAttempts; ++attempt) {
        UMF_TRY(get_handle(pointer, handle));
        auto copy = os::duplicate(descriptor_in(handle));
        report_cleanup(put_handle(handle));
        if (copy.code() == kOutOfMemory) {
            return copy;
        }
        if (copy && previous && *previous) {
            auto confirmed = are_one_object(*previous, *copy);
            UMF_TRY(confirmed);
            if (*confirmed) {
                return copy;
            }
        }
        previous = std::move(copy);
    }
    UMF_TRY(previous);
    return fail(kOutOfResources, "the driver keeps closing the descriptor of %p; try again",
                pointer);
}

Result<os::Handle> Sharing::copy_external(const void* pointer, Way way) const {
    const Lock lock(external_descriptors);
    ze_external_memory_export_fd_t file{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, .flags = kWin32, .fd = -1};
    ze_external_memory_export_win32_handle_t win32{
        .stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_WIN32, .flags = kWin32};
    const bool as_win32 = way == Way::ExternalWin32Handle;
    ze_memory_allocation_properties_t properties{
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
        .pNext = as_win32 ? static_cast<void*>(&win32) : &file};
    UMF_TRY(check(ze_.zeMemGetAllocProperties(place_.context, pointer, &properties, nullptr),
                  "export external memory"));
    if (as_win32 ? win32.handle == nullptr : file.fd < 0) {
        return fail(kNotSupported,
                    "the driver gave no handle for %p; set the provider's "
                    "params.use_import_export_for_IPC to 0",
                    pointer);
    }
    return os::duplicate(as_win32 ? static_cast<os::Handle::Native>(address_of(win32.handle))
                                  : file.fd);
}

Result<os::Handle> Sharing::descriptor_for(Blob& blob, Export& exported) const {
    const void* pointer = pointer_to(blob.address);
    if (blob.external()) {
        return copy_external(pointer, blob.way);
    }
    if (blob.way == Way::NtIpcHandle) {
        UMF_TRY(get_handle(pointer, blob.handle));
        exported.nt_handle = blob.handle;
        return os::create_fixed_object("umf-level-zero-token", 1);
    }
    auto copy = copy_from_handle(pointer, blob.handle);
    erase_process_id(blob.handle, os::process_id(), place_.type == UMF_MEMORY_TYPE_HOST);
    return copy;
}

umf_result_t Sharing::end(Export& exported) const {
    exported.offer.withdraw();
    umf_result_t result = exported.descriptor.close();
    keep_first_failure(result, exported.nt_handle ? put_handle(*exported.nt_handle) : kOk);
    return result;
}

umf_result_t Sharing::get(Range allocation, size_t offset, Way way, void* bytes) {
    auto entry = make<Exports::Entry>();
    UMF_TRY(entry);
    Export& exported = (*entry)->facts;
    Blob blob{.provider = address_of(this),
              .address = allocation.base,
              .size = allocation.size,
              .offset = offset,
              .type = static_cast<uint32_t>(place_.type),
              .way = way};
    auto descriptor = descriptor_for(blob, exported);
    if (descriptor) {
        exported.descriptor.reset(std::move(*descriptor));
    }
    const umf_result_t offered =
        descriptor ? exported.offer.publish(exported.descriptor) : descriptor.code();
    if (offered != kOk) {
        report_cleanup(end(exported));
        return offered;
    }
    blob.route = exported.offer.route();
    std::memcpy(bytes, &blob, sizeof blob);
    ipc::seal_blob(bytes, sizeof blob, ipc::BlobKind::LevelZero);
    const Lock lock(mutex_);
    exports_.insert(allocation.pointer(), std::move(*entry));
    return kOk;
}

// Ends exports, outside the lock, for as long as `take` gives any.
template <class Take>
umf_result_t Sharing::end_each(Take take) {
    umf_result_t result = kOk;
    const Lock lock(mutex_);
    while (const Owned<Exports::Entry> entry = take(exports_)) {
        const Unlock unlocked(mutex_);
        keep_first_failure(result, end(entry->facts));
    }
    return result;
}

umf_result_t Sharing::put(const Blob& blob) {
    if (!ipc::is_this_process(blob.route) || blob.provider != address_of(this)) {
        return fail(kInvalidArgument, "put a handle to the provider that made it");
    }
    return end_each([&](Exports& exports) {
        return exports.take_if(pointer_to(blob.address), [&](const Export& exported) {
            return exported.offer.route().secret == blob.route.secret;
        });
    });
}

umf_result_t Sharing::put_all_of(const void* pointer) {
    return end_each([&](Exports& exports) { return exports.take(pointer); });
}

umf_result_t Sharing::put_all() {
    return end_each([](Exports& exports) { return exports.take_oldest(); });
}

Result<void*> Sharing::import_external(const Blob& blob, const Target& target) const {
    const Lock lock(external_descriptors);
    auto fetched = ipc::fetch(blob.route);
    UMF_TRY(fetched);
    const os::WatchedHandle unless_the_driver_closes_it(std::move(*fetched));
    const os::Handle::Native descriptor = unless_the_driver_closes_it.get().native();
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
    const ze_host_mem_alloc_desc_t host{.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                                        .pNext = &relaxed};
    void* pointer = nullptr;
    UMF_TRY(check(
        blob.type == UMF_MEMORY_TYPE_HOST
            ? ze_.zeMemAllocHost(place_.context, &host, blob.size, 0, &pointer)
            : ze_.zeMemAllocDevice(place_.context, &local, blob.size, 0, target.device, &pointer),
        "import external memory"));
    return pointer;
}

Result<void*> Sharing::open_handle(const Blob& blob, const Target& target) const {
    auto descriptor = ipc::fetch(blob.route);
    UMF_TRY(descriptor);
    ze_ipc_mem_handle_t handle = blob.handle;
    if (blob.way == Way::IpcHandle) {
        if (descriptor->native() == descriptor_in(handle)) {
            UMF_TRY(os::duplicate(descriptor->native()).store(&*descriptor));
        }
        replace_descriptor(handle, descriptor->native());
    }
    void* pointer = nullptr;
    UMF_TRY(check(ze_.zeMemOpenIpcHandle(place_.context, target.device, handle, 0, &pointer),
                  "open an IPC handle"));
    // Had the export ended meanwhile, the NT handle's value might have come to mean other memory.
    const umf_result_t standing =
        blob.way == Way::NtIpcHandle ? ipc::fetch(blob.route).code() : kOk;
    if (standing != kOk) {
        report_cleanup(
            check(ze_.zeMemCloseIpcHandle(place_.context, pointer), "close an opened handle"));
        return standing;
    }
    return pointer;
}

Result<void*> Sharing::open(const Blob& blob, const Target& target) {
    auto entry = make<Imports::Entry>();
    UMF_TRY(entry);
    auto allocation = blob.external() ? import_external(blob, target) : open_handle(blob, target);
    UMF_TRY(allocation);
    (*entry)->facts = {*allocation, blob.external()};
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
        result = external ? ze_.zeMemFree(place_.context, allocation)
                          : ze_.zeMemCloseIpcHandle(place_.context, allocation);
    }
    if (result != ZE_RESULT_SUCCESS) {
        imports_.insert(pointer, std::move(entry));
    }
    return check(result, "close an opened handle");
}

} // namespace umf::level_zero
