// IPC for one Level Zero provider. Either way of sharing rests on a descriptor of the driver's,
// which travels as those of host memory do.
#pragma once

#include "ipc/blob.hpp"
#include "ipc/offer.hpp"
#include "provider/address_table.hpp"
#include "provider/level_zero/loader.hpp"

namespace umf::level_zero {

// Part of the handle format, so the consumer follows the exporter's choice.
enum class Way : uint32_t { IpcHandle, ExternalDescriptor, ExternalWin32Handle };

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

    // A free closes the driver's descriptors, and their numbers are reused: put them first.
    umf_result_t put_all_of(const void* pointer);
    umf_result_t put_all();

    Result<void*> open(const Blob& blob, const Target& target);
    umf_result_t close(void* pointer);

private:
    struct Export {
        ipc::Offer offer;
        std::optional<ze_ipc_mem_handle_t> handle;
    };
    struct Import {
        void* allocation;
        // External memory is freed, not closed.
        bool external;
    };
    using Exports = AddressTable<Export>;
    using Imports = AddressTable<Import>;

    Result<os::Handle::Native> ask_driver(const void* pointer, Way way, Export& exported) const;
    umf_result_t end(Export& exported) const;
    template <class Take>
    umf_result_t end_each(Take take);
    Result<void*> import_external(const Blob& blob, os::Handle::Native descriptor,
                                  const Target& target) const;
    Result<void*> open_handle(const Blob& blob, os::Handle::Native descriptor,
                              const Target& target) const;

    const Loader& ze_;
    const Place& place_;
    Mutex mutex_;
    // One for each get that has had no put.
    Exports exports_;
    // By the address that the client has.
    Imports imports_;
};

} // namespace umf::level_zero
