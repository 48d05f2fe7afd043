// IPC handles, with the layouts and the ways of opening that release.hpp lists.
#include "allocations.hpp"
#include "release.hpp"

#include <cstring>
#include <tuple>

namespace os = test_driver::os;
using test_driver::Backing;
using namespace ze_driver;

namespace {

#pragma pack(push, 1)
struct OldHandle {
    uint64_t descriptor;
    uint64_t offset;
    uint8_t is_host;
};

struct Handle26 {
    uint64_t descriptor;
    uint64_t offset;
    uint32_t process;
    uint8_t is_nt_handle;
    uint8_t is_host;
    uint64_t second_descriptor;
};
#pragma pack(pop)

ze_ipc_mem_handle_t encode(const Handle26& handle) {
    ze_ipc_mem_handle_t bytes{};
    if (release().opening == Opening::kAsGiven) {
        const OldHandle old{handle.descriptor, handle.offset, handle.is_host};
        std::memcpy(bytes.data, &old, sizeof old);
    } else {
        std::memcpy(bytes.data, &handle, sizeof handle);
    }
    return bytes;
}

Handle26 decode(const ze_ipc_mem_handle_t& bytes) {
    Handle26 handle{};
    std::memcpy(&handle, bytes.data, sizeof handle);
    if (release().opening == Opening::kAsGiven) {
        handle.is_host = static_cast<uint8_t>(bytes.data[offsetof(OldHandle, is_host)]);
    }
    return handle;
}

// The caller keeps a descriptor that it gave.
std::shared_ptr<Backing> backing_of(const Handle26& handle) {
    const auto number = static_cast<os::Handle>(handle.descriptor);
    const auto given = [&] { return Backing::adopt(os::duplicate(number)); };
    const auto fetched = [&] { return Backing::adopt(os::duplicate_from(handle.process, number)); };
    const bool unchanged = handle.descriptor == handle.second_descriptor;
    switch (release().opening) {
    case Opening::kAsGiven:
        return given();
    case Opening::kByProcess:
        return handle.process == 0 ? given() : fetched();
    case Opening::kByNtHandle:
        return unchanged ? fetched() : nullptr;
    case Opening::kByProcessIfUnchanged:
        break;
    }
    if (!unchanged) {
        return given();
    }
    using Key = std::tuple<uint64_t, uint32_t, uint64_t>;
    static auto& cache = *new std::map<Key, std::shared_ptr<Backing>>;
    auto& cached =
        cache[Key(uint64_t{handle.descriptor}, uint32_t{handle.process}, uint64_t{handle.offset})];
    return cached = cached ? cached : fetched();
}

} // namespace

ze_result_t zeMemGetIpcHandle(ze_context_handle_t context, const void* address,
                              ze_ipc_mem_handle_t* bytes) {
    ZE_ENTER();
    const Allocation* allocation = starting_at(context, address);
    if (allocation == nullptr) {
        return reject("an IPC handle for an address that starts no allocation");
    }
    if (allocation->type == ZE_MEMORY_TYPE_SHARED) {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    if (has_nt_handles() && allocation->facts.export_types == 0) {
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }
    Buffer& buffer = *allocation->buffer;
    const os::Handle descriptor = buffer.descriptor();
    if (descriptor == os::kNoHandle) {
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    ++buffer.exported->references;
    *bytes = encode({.descriptor = static_cast<uint64_t>(descriptor),
                     .offset = static_cast<uint64_t>(allocation->start - buffer.mapping->address()),
                     .process = os::process_id(),
                     .is_nt_handle = has_nt_handles(),
                     .is_host = allocation->type == ZE_MEMORY_TYPE_HOST,
                     .second_descriptor = static_cast<uint64_t>(descriptor)});
    return ZE_RESULT_SUCCESS;
}

// It goes by the number alone. A free may have closed that, so an unknown one is no misuse.
ze_result_t zeMemPutIpcHandle(ze_context_handle_t, ze_ipc_mem_handle_t bytes) {
    ZE_ENTER();
    const auto number = static_cast<os::Handle>(decode(bytes).descriptor);
    for (const auto& [start, allocation] : allocations()) {
        if (Buffer& buffer = *allocation->buffer;
            buffer.exported && buffer.exported->handle == number) {
            buffer.drop_reference();
            break;
        }
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t context, ze_device_handle_t device,
                               ze_ipc_mem_handle_t bytes, ze_ipc_memory_flags_t, void** address) {
    ZE_ENTER();
    if (device == nullptr) {
        return reject("an open without a device");
    }
    const Handle26 handle = decode(bytes);
    auto backing = backing_of(handle);
    if (!backing || handle.offset >= backing->size()) {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    auto allocation = std::make_unique<Allocation>(
        context, device, handle.is_host != 0 ? ZE_MEMORY_TYPE_HOST : ZE_MEMORY_TYPE_DEVICE,
        Origin::kOpened);
    allocation->facts.size = backing->size() - handle.offset;
    return place_at(std::move(allocation), std::move(backing), handle.offset, address);
}

ze_result_t zeMemCloseIpcHandle(ze_context_handle_t context, const void* address) {
    ZE_ENTER();
    const Allocation* allocation = starting_at(context, address);
    if (allocation == nullptr || allocation->origin != Origin::kOpened) {
        return reject("a close of memory that no IPC handle opened");
    }
    allocations().erase(address);
    return ZE_RESULT_SUCCESS;
}
