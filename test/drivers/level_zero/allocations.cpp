// Allocation, residency, and the two ways to share: IPC handles and external memory.
#include "core/memory.hpp"
#include "driver.hpp"

#include <bit>
#include <cstring>
#include <map>
#include <optional>

namespace os = test_driver::os;
using test_driver::Backing;
using test_driver::Mapping;
using ze_driver::chained;
using ze_driver::reject;

namespace {

constexpr size_t kLargestAllocation = size_t{16} << 30;
constexpr uint32_t kIpcMagic = 0x4350495a;

// An IPC handle's bytes. As in Intel's driver, the first four hold a descriptor.
struct IpcHandle {
    int32_t descriptor;
    uint32_t magic;
    uint64_t offset;
    uint64_t size;
    ze_memory_type_t type;
    uint32_t id;
};

// The descriptor that all exports of an allocation share. It is the driver's to close.
struct Export {
    explicit Export(os::Handle object) : handle(os::duplicate(object)) {}
    ~Export() { os::close(handle); }
    Export(const Export&) = delete;
    Export& operator=(const Export&) = delete;

    os::Handle handle;
    size_t references = 0;
    test_driver::Counted counted{"export"};
};

enum class Origin { kAllocated, kImported, kOpened };

struct Allocation {
    Allocation(ze_context_handle_t owner, ze_memory_type_t memory_type, Origin from)
        : context(owner), type(memory_type), origin(from),
          counted(from == Origin::kAllocated ? "memory" : "import") {}

    ze_context_handle_t context;
    ze_device_handle_t device = nullptr;
    ze_memory_type_t type;
    Origin origin;
    uint32_t id = 0;
    TestZeAllocation facts{};
    std::unique_ptr<Mapping> mapping;
    std::byte* start = nullptr;
    std::optional<Export> exported;
    test_driver::Counted counted;
};

using Allocations = std::map<const void*, std::unique_ptr<Allocation>>;

Allocations& allocations() {
    static auto* const instance = new Allocations;
    return *instance;
}

uint32_t last_id = 0;
uint32_t last_free_policy = 0;

Allocation* containing(const void* address) {
    const auto after = allocations().upper_bound(address);
    if (after == allocations().begin()) {
        return nullptr;
    }
    Allocation& candidate = *std::prev(after)->second;
    return address < candidate.start + candidate.facts.size ? &candidate : nullptr;
}

Allocation* starting_at(ze_context_handle_t context, const void* address) {
    Allocation* found = containing(address);
    return found != nullptr && found->start == address && found->context == context ? found
                                                                                    : nullptr;
}

size_t page_of(ze_memory_type_t type) {
    return type == ZE_MEMORY_TYPE_HOST ? TEST_ZE_HOST_PAGE : TEST_ZE_DEVICE_PAGE;
}

// Gives an allocation its address and makes it live. Without an offset, it starts at the first
// aligned byte of the backing.
ze_result_t place(std::unique_ptr<Allocation> allocation, ze_device_handle_t device,
                  std::shared_ptr<Backing> backing, std::optional<size_t> offset, void** address) {
    const size_t alignment = std::max(allocation->facts.alignment, page_of(allocation->type));
    allocation->mapping = allocation->type == ZE_MEMORY_TYPE_DEVICE
                              ? Mapping::for_device(std::move(backing), alignment)
                              : Mapping::for_host(std::move(backing));
    if (!allocation->mapping) {
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    std::byte* base = allocation->mapping->address();
    allocation->start = base + offset.value_or(-reinterpret_cast<uintptr_t>(base) % alignment);
    allocation->device = device;
    allocation->facts.device = device != nullptr ? device->index : -1;
    allocation->id = ++last_id;
    *address = allocation->start;
    allocations().emplace(*address, std::move(allocation));
    return ZE_RESULT_SUCCESS;
}

// The caller keeps its descriptor.
std::shared_ptr<Backing> backing_behind(os::Handle descriptor, size_t least_size) {
    auto backing = Backing::adopt(os::duplicate(descriptor));
    return backing && backing->size() >= least_size ? backing : nullptr;
}

// The external memory that an allocation's chain asks for. Each form takes its own type alone.
struct Import {
    uint32_t type = 0;
    os::Handle descriptor = os::kNoHandle;
};

Import import_in(const void* chain) {
    if (const auto* file = chained<ze_external_memory_import_fd_t>(
            chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD)) {
        const bool fits = file->flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
        return {ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, fits ? file->fd : os::kNoHandle};
    }
    if (const auto* win32 = chained<ze_external_memory_import_win32_handle_t>(
            chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_WIN32)) {
        const bool fits = win32->flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32;
        return {ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32,
                fits ? reinterpret_cast<os::Handle>(win32->handle) : os::kNoHandle};
    }
    return {};
}

ze_result_t allocate(ze_context_handle_t context, ze_device_handle_t device, ze_memory_type_t type,
                     const void* chain, TestZeAllocation facts, void** address) {
    const auto* limits = chained<ze_relaxed_allocation_limits_exp_desc_t>(
        chain, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
    const auto* exportable = chained<ze_external_memory_export_desc_t>(
        chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC);
    const Import import = import_in(chain);
    facts.relaxed_limits =
        limits != nullptr && limits->flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
    facts.export_types = exportable != nullptr ? exportable->flags : 0;
    facts.import_type = import.type;

    if (facts.size == 0 || (facts.size > TEST_ZE_MAX_ALLOCATION && !facts.relaxed_limits)) {
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    }
    if (facts.alignment != 0 && !std::has_single_bit(facts.alignment)) {
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    }
    if (std::max(facts.size, facts.alignment) > kLargestAllocation) {
        return type == ZE_MEMORY_TYPE_HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                           : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    const Origin origin = import.type != 0 ? Origin::kImported : Origin::kAllocated;
    auto allocation = std::make_unique<Allocation>(context, type, origin);
    allocation->facts = facts;
    if (origin == Origin::kImported) {
        auto backing = backing_behind(import.descriptor, facts.size);
        return backing ? place(std::move(allocation), device, std::move(backing), 0, address)
                       : reject("an import of the wrong type, size or descriptor");
    }
    // A host view is aligned to a system page only, so it needs room to move up.
    const size_t slack =
        type == ZE_MEMORY_TYPE_DEVICE ? 0 : std::max(facts.alignment, page_of(type));
    return place(std::move(allocation), device, Backing::create(facts.size + slack), {}, address);
}

TestZeAllocation request(size_t size, size_t alignment, uint32_t ordinal) {
    TestZeAllocation facts{};
    facts.size = size;
    facts.alignment = alignment;
    facts.ordinal = ordinal;
    return facts;
}

ze_result_t release(ze_context_handle_t context, const void* address, uint32_t policy) {
    const Allocation* allocation = starting_at(context, address);
    if (allocation == nullptr || allocation->origin == Origin::kOpened) {
        return reject("a free of memory that the context did not allocate");
    }
    last_free_policy = policy;
    allocations().erase(address);
    return ZE_RESULT_SUCCESS;
}

os::Handle export_descriptor(Allocation& allocation) {
    if (!allocation.exported) {
        allocation.exported.emplace(allocation.mapping->backing()->handle());
    }
    const os::Handle handle = allocation.exported->handle;
    if (handle == os::kNoHandle) {
        allocation.exported.reset();
    }
    return handle;
}

// Fills in the export structures of a properties chain.
ze_result_t export_external(Allocation& allocation, const void* chain) {
    auto* file =
        chained<ze_external_memory_export_fd_t>(chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD);
    auto* win32 = chained<ze_external_memory_export_win32_handle_t>(
        chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_WIN32);
    if (file == nullptr && win32 == nullptr) {
        return ZE_RESULT_SUCCESS;
    }
    if ((allocation.facts.export_types & (file != nullptr ? file->flags : win32->flags)) == 0) {
        return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    }
    const os::Handle handle = export_descriptor(allocation);
    if (handle == os::kNoHandle) {
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    if (file != nullptr) {
        file->fd = static_cast<int>(handle);
    } else {
        win32->handle = reinterpret_cast<void*>(handle);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t set_resident(ze_context_handle_t context, ze_device_handle_t device,
                         const void* address, size_t size, bool resident) {
    Allocation* allocation = containing(address);
    if (allocation == nullptr || allocation->context != context ||
        !ze_driver::stays_in_bounds(address, size)) {
        return reject("a residency change outside the context's memory");
    }
    const uint32_t bit = 1U << device->index;
    uint32_t& devices = allocation->facts.resident_devices;
    devices = resident ? devices | bit : devices & ~bit;
    return ZE_RESULT_SUCCESS;
}

std::optional<IpcHandle> decode(const ze_ipc_mem_handle_t& bytes) {
    IpcHandle handle{};
    std::memcpy(&handle, bytes.data, sizeof handle);
    return handle.magic == kIpcMagic ? std::optional(handle) : std::nullopt;
}

} // namespace

bool ze_driver::free_allocations_of(ze_context_handle_t context) {
    return std::erase_if(allocations(),
                         [&](const auto& entry) { return entry.second->context == context; }) != 0;
}

bool ze_driver::stays_in_bounds(const void* address, size_t size) {
    const Allocation* allocation = containing(address);
    return allocation == nullptr ||
           size <= static_cast<size_t>(allocation->start + allocation->facts.size -
                                       static_cast<const std::byte*>(address));
}

ze_result_t zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* host,
                           size_t size, size_t alignment, void** address) {
    ZE_ENTER();
    return allocate(context, nullptr, ZE_MEMORY_TYPE_HOST, host->pNext, request(size, alignment, 0),
                    address);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* local,
                             size_t size, size_t alignment, ze_device_handle_t device,
                             void** address) {
    ZE_ENTER();
    return allocate(context, device, ZE_MEMORY_TYPE_DEVICE, local->pNext,
                    request(size, alignment, local->ordinal), address);
}

ze_result_t zeMemAllocShared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* local,
                             const ze_host_mem_alloc_desc_t*, size_t size, size_t alignment,
                             ze_device_handle_t device, void** address) {
    ZE_ENTER();
    return allocate(context, device, ZE_MEMORY_TYPE_SHARED, local->pNext,
                    request(size, alignment, local->ordinal), address);
}

ze_result_t zeMemFree(ze_context_handle_t context, void* address) {
    ZE_ENTER();
    return release(context, address, 0);
}

ze_result_t zeMemFreeExt(ze_context_handle_t context, const ze_memory_free_ext_desc_t* how,
                         void* address) {
    ZE_ENTER();
    return how->stype == ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC
               ? release(context, address, how->freePolicy)
               : reject("a free descriptor of the wrong type");
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t context, const void* address,
                                    ze_memory_allocation_properties_t* properties,
                                    ze_device_handle_t* device) {
    ZE_ENTER();
    ze_driver::cleared(*properties);
    Allocation* allocation = containing(address);
    if (allocation == nullptr || allocation->context != context) {
        return ZE_RESULT_SUCCESS;
    }
    properties->type = allocation->type;
    properties->id = allocation->id;
    properties->pageSize = page_of(allocation->type);
    if (device != nullptr) {
        *device = allocation->device;
    }
    return export_external(*allocation, properties->pNext);
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t, const void* address, void** base,
                                 size_t* size) {
    ZE_ENTER();
    const Allocation* allocation = containing(address);
    if (allocation == nullptr) {
        return ZE_RESULT_ERROR_UNKNOWN;
    }
    if (base != nullptr) {
        *base = allocation->start;
    }
    if (size != nullptr) {
        *size = allocation->facts.size;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t context, ze_device_handle_t device,
                                        void* address, size_t size) {
    ZE_ENTER();
    return set_resident(context, device, address, size, true);
}

ze_result_t zeContextEvictMemory(ze_context_handle_t context, ze_device_handle_t device,
                                 void* address, size_t size) {
    ZE_ENTER();
    return set_resident(context, device, address, size, false);
}

ze_result_t zeMemGetIpcHandle(ze_context_handle_t context, const void* address,
                              ze_ipc_mem_handle_t* bytes) {
    ZE_ENTER();
    Allocation* allocation = starting_at(context, address);
    if (allocation == nullptr) {
        return reject("an IPC handle for an address that starts no allocation");
    }
    if (allocation->type == ZE_MEMORY_TYPE_SHARED) {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    const os::Handle descriptor = export_descriptor(*allocation);
    if (descriptor == os::kNoHandle) {
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    ++allocation->exported->references;
    const IpcHandle handle{static_cast<int32_t>(descriptor),
                           kIpcMagic,
                           static_cast<size_t>(allocation->start - allocation->mapping->address()),
                           allocation->facts.size,
                           allocation->type,
                           allocation->id};
    *bytes = {};
    std::memcpy(bytes->data, &handle, sizeof handle);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemPutIpcHandle(ze_context_handle_t, ze_ipc_mem_handle_t bytes) {
    ZE_ENTER();
    const std::optional<IpcHandle> handle = decode(bytes);
    for (const auto& [start, allocation] : allocations()) {
        std::optional<Export>& exported = allocation->exported;
        if (handle && allocation->id == handle->id && exported && exported->references != 0 &&
            exported->handle == handle->descriptor) {
            if (--exported->references == 0) {
                exported.reset();
            }
            return ZE_RESULT_SUCCESS;
        }
    }
    return reject("a put of an IPC handle that is not out");
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t context, ze_device_handle_t device,
                               ze_ipc_mem_handle_t bytes, ze_ipc_memory_flags_t, void** address) {
    ZE_ENTER();
    const std::optional<IpcHandle> handle = decode(bytes);
    auto backing =
        handle ? backing_behind(handle->descriptor, handle->offset + handle->size) : nullptr;
    if (device == nullptr || !backing) {
        return reject("an open without a device, or of an IPC handle that names no memory");
    }
    auto allocation = std::make_unique<Allocation>(context, handle->type, Origin::kOpened);
    allocation->facts.size = handle->size;
    return place(std::move(allocation), device, std::move(backing), handle->offset, address);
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

bool testZeDescribe(const void* address, TestZeAllocation* facts) {
    const std::lock_guard lock(ze_driver::mutex());
    const Allocation* allocation = containing(address);
    if (allocation != nullptr) {
        *facts = allocation->facts;
    }
    return allocation != nullptr;
}

void testZeFreeAll(void* context) {
    const std::lock_guard lock(ze_driver::mutex());
    ze_driver::free_allocations_of(static_cast<ze_context_handle_t>(context));
}

uint32_t testZeLastFreePolicy(void) {
    const std::lock_guard lock(ze_driver::mutex());
    return last_free_policy;
}
