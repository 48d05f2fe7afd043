// Allocation, residency and external memory.
#include "allocations.hpp"

#include "release.hpp"

#include <bit>
#include <cstring>
#include <tuple>

namespace os = test_driver::os;
using test_driver::Backing;
using test_driver::Mapping;
using namespace ze_driver;

namespace {

constexpr size_t kLargestAllocation = size_t{16} << 30;
constexpr size_t kLargestPooled = size_t{1} << 20;
constexpr size_t kPoolBytes = size_t{2} << 20;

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

size_t page_of(ze_memory_type_t type) {
    return type == ZE_MEMORY_TYPE_HOST ? TEST_ZE_HOST_PAGE : TEST_ZE_DEVICE_PAGE;
}

size_t alignment_of(const Allocation& allocation) {
    return std::max(allocation.facts.alignment, page_of(allocation.type));
}

std::shared_ptr<Buffer> map_buffer(const Allocation& allocation, std::shared_ptr<Backing> backing) {
    auto buffer = std::make_shared<Buffer>();
    buffer->mapping = allocation.type == ZE_MEMORY_TYPE_DEVICE
                          ? Mapping::for_device(std::move(backing), alignment_of(allocation))
                          : Mapping::for_host(std::move(backing));
    return buffer->mapping ? buffer : nullptr;
}

ze_result_t admit(std::unique_ptr<Allocation> allocation, std::shared_ptr<Buffer> buffer,
                  size_t offset, void** address) {
    allocation->start = buffer->mapping->address() + offset;
    buffer->used = offset + allocation->facts.size;
    allocation->buffer = std::move(buffer);
    allocation->facts.device = allocation->device != nullptr ? allocation->device->index : -1;
    allocation->id = ++last_id;
    *address = allocation->start;
    allocations().emplace(*address, std::move(allocation));
    return ZE_RESULT_SUCCESS;
}

size_t next_offset(const Buffer& buffer, const Allocation& allocation) {
    const auto end = reinterpret_cast<uintptr_t>(buffer.mapping->address()) + buffer.used;
    return buffer.used + -end % alignment_of(allocation);
}

// The last word of an exportable backing tells an importer where the allocation starts.
size_t& recorded_offset(const Backing& backing) {
    return reinterpret_cast<size_t*>(backing.bytes() + backing.size())[-1];
}

// As in Intel's driver, small allocations share a buffer unless they are exportable.
ze_result_t place_new(std::unique_ptr<Allocation> allocation, void** address) {
    using Key = std::tuple<ze_context_handle_t, ze_device_handle_t, ze_memory_type_t>;
    static auto& pools = *new std::map<Key, std::weak_ptr<Buffer>>;
    const TestZeAllocation& facts = allocation->facts;
    const bool pooled = facts.size <= kLargestPooled && facts.export_types == 0 &&
                        facts.alignment <= TEST_ZE_DEVICE_PAGE;
    auto& pool = pools[{allocation->context, allocation->device, allocation->type}];
    std::shared_ptr<Buffer> buffer = pooled ? pool.lock() : nullptr;
    if (!buffer || next_offset(*buffer, *allocation) + facts.size > kPoolBytes) {
        // A host view is aligned to a system page only, so it needs room to move up.
        const size_t room = facts.size + -facts.size % TEST_ZE_DEVICE_PAGE +
                            alignment_of(*allocation) + TEST_ZE_DEVICE_PAGE;
        buffer = map_buffer(*allocation, Backing::create(pooled ? kPoolBytes : room));
    }
    if (!buffer) {
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    const size_t offset = next_offset(*buffer, *allocation);
    if (pooled) {
        pool = buffer;
    } else if (facts.export_types != 0) {
        recorded_offset(*buffer->mapping->backing()) = offset;
    }
    return admit(std::move(allocation), std::move(buffer), offset, address);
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
    auto allocation = std::make_unique<Allocation>(context, device, type, origin);
    allocation->facts = facts;
    if (origin == Origin::kAllocated) {
        return place_new(std::move(allocation), address);
    }
    auto backing = Backing::adopt(os::duplicate(import.descriptor));
    if (!backing || backing->size() < facts.size) {
        return reject("an import of the wrong type, size or descriptor");
    }
    if (import.type == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF &&
        release().closes_imported_descriptor) {
        os::close(import.descriptor);
    }
    const size_t offset = recorded_offset(*backing);
    return place_at(std::move(allocation), std::move(backing), offset, address);
}

TestZeAllocation request(size_t size, size_t alignment, uint32_t ordinal) {
    TestZeAllocation facts{};
    facts.size = size;
    facts.alignment = alignment;
    facts.ordinal = ordinal;
    return facts;
}

ze_result_t free_allocation(ze_context_handle_t context, const void* address, uint32_t policy) {
    const Allocation* allocation = starting_at(context, address);
    if (allocation == nullptr || allocation->origin == Origin::kOpened) {
        return reject("a free of memory that the context did not allocate");
    }
    last_free_policy = policy;
    allocation->buffer->drop_reference();
    allocations().erase(address);
    return ZE_RESULT_SUCCESS;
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
    const os::Handle handle = allocation.buffer->descriptor();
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

} // namespace

os::Handle Buffer::descriptor() {
    if (!exported) {
        exported.emplace(mapping->backing()->handle());
    }
    const os::Handle handle = exported->handle;
    if (handle == os::kNoHandle) {
        exported.reset();
    }
    return handle;
}

void Buffer::drop_reference() {
    if (exported && exported->references != 0 && --exported->references == 0) {
        exported.reset();
    }
}

Allocations& ze_driver::allocations() {
    static auto* const instance = new Allocations;
    return *instance;
}

Allocation* ze_driver::starting_at(ze_context_handle_t context, const void* address) {
    Allocation* found = containing(address);
    return found != nullptr && found->start == address && found->context == context ? found
                                                                                    : nullptr;
}

ze_result_t ze_driver::place_at(std::unique_ptr<Allocation> allocation,
                                std::shared_ptr<Backing> backing, size_t offset, void** address) {
    auto buffer = map_buffer(*allocation, std::move(backing));
    return buffer ? admit(std::move(allocation), std::move(buffer), offset, address)
                  : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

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
    return free_allocation(context, address, 0);
}

ze_result_t zeMemFreeExt(ze_context_handle_t context, const ze_memory_free_ext_desc_t* how,
                         void* address) {
    ZE_ENTER();
    return how->stype == ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC
               ? free_allocation(context, address, how->freePolicy)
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
