// IPC for one Level Zero provider. An export offers our own copy of the driver's descriptor, which
// travels as those of host memory do. Only an IPC handle that names an NT handle is opened from the
// exporter by the driver itself; its offer is a token, which shows that the export still stands.
#pragma once

#include "ipc/blob.hpp"
#include "ipc/offer.hpp"
#include "provider/address_table.hpp"
#include "provider/level_zero/loader.hpp"

namespace umf::level_zero {

// Part of the handle format, so the consumer follows the exporter's choice.
enum class Way : uint32_t { IpcHandle, NtIpcHandle, ExternalDescriptor, ExternalWin32Handle };

// Part of the handle format.
struct Blob {
    ipc::BlobHeader header;
    ipc::Route route;
    // The exporting provider and allocation, for the put.
    uint64_t provider = 0;
    uint64_t address = 0;
    uint64_t size = 0;
    // The driver shares whole allocations; the exported part starts this far in.
    uint64_t offset = 0;
    uint32_t type = 0;
    Way way = Way::IpcHandle;
    // Zeros for external memory.
    ze_ipc_mem_handle_t handle{};

    bool external() const { return way >= Way::ExternalDescriptor; }
    static Result<Blob> read(const void* bytes);
};

// Where, and within what limit, a provider makes device memory.
struct Target {
    ze_device_handle_t device = nullptr;
    uint32_t ordinal = 0;
    // Larger sizes need relaxed limits.
    uint64_t largest_plain_size = 0;
};

// Thread-safe.
class Sharing : Pinned {
public:
    Sharing(const Loader& ze, const Place& place) : ze_(ze), place_(place) {}

    umf_result_t get(Range allocation, size_t offset, Way way, void* bytes);
    umf_result_t put(const Blob& blob);

    // For before a free: an export would keep the memory in being, or name its next user's.
    umf_result_t put_all_of(const void* pointer);
    umf_result_t put_all();

    Result<void*> open(const Blob& blob, const Target& target);
    umf_result_t close(void* pointer);

private:
    struct Export {
        os::WatchedHandle descriptor;
        ipc::Offer offer;
        // Until it is put.
        std::optional<ze_ipc_mem_handle_t> nt_handle;
    };
    struct Import {
        void* allocation;
        // External memory is freed, not closed.
        bool external;
    };
    using Exports = AddressTable<Export>;
    using Imports = AddressTable<Import>;

    umf_result_t get_handle(const void* pointer, ze_ipc_mem_handle_t& handle) const;
    umf_result_t put_handle(const ze_ipc_mem_handle_t& handle) const;
    Result<os::Handle> copy_from_handle(const void* pointer, ze_ipc_mem_handle_t& handle) const;
    Result<os::Handle> copy_external(const void* pointer, Way way) const;
    Result<os::Handle> descriptor_for(Blob& blob, Export& exported) const;
    umf_result_t end(Export& exported) const;
    template <class Take>
    umf_result_t end_each(Take take);
    Result<void*> import_external(const Blob& blob, const Target& target) const;
    Result<void*> open_handle(const Blob& blob, const Target& target) const;

    const Loader& ze_;
    const Place& place_;
    Mutex mutex_;
    // One for each get that has had no put.
    Exports exports_ UMF_GUARDED_BY(mutex_);
    // By the address that the client has.
    Imports imports_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf::level_zero
