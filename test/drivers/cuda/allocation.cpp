// cuMemAlloc and its kin, and their cuIpc handles.
#include "core/control.h"
#include "driver.hpp"

#include <cstring>
#include <map>
#include <optional>

namespace test_driver {
namespace {

enum class Kind { kDevice, kHost, kManaged, kImport };

// A handle that is open in some process.
struct Holder {
    uint32_t process;
    os::Handle object;
};

// The first bytes of a device allocation's backing, shared with its importers.
struct Header {
    uint64_t serial;
    Holder importer;
};

// The contents of a CUipcMemHandle.
struct Exported {
    Holder exporter;
    uint64_t serial;
    size_t size;
};

struct Allocation {
    Allocation(Kind kind, size_t size, std::unique_ptr<Mapping> mapping)
        : kind(kind), size(size), mapping(std::move(mapping)),
          counted(kind == Kind::kImport ? "import" : "memory") {}

    Header& header() const { return *reinterpret_cast<Header*>(mapping->backing()->bytes()); }

    Kind kind;
    size_t size;
    std::unique_ptr<Mapping> mapping;
    CUdevice device = current_context()->device;
    int opens = 1;
    std::optional<Charge> charge;
    Counted counted;
};

using Allocations = std::map<CUdeviceptr, Allocation>;

// As on a GPU, small device allocations are aligned to 512 bytes and large ones to a page.
size_t header_bytes(size_t size) {
    return size < kPageBytes ? 512 : kPageBytes;
}

Allocations::iterator find_containing(CUdeviceptr address) {
    auto& all = lasting<Allocations>();
    auto found = all.upper_bound(address);
    if (found == all.begin()) {
        return all.end();
    }
    --found;
    return address - found->first < found->second.size ? found : all.end();
}

CUresult allocate(Kind kind, size_t size, CUdeviceptr* out) {
    static uint64_t serial;
    const CUdevice device = current_context()->device;
    if (const CUresult refused = check_no_capture()) {
        return refused;
    }
    if (size == 0) {
        return kind == Kind::kHost ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    if (kind == Kind::kHost ? size > Charge::capacity : !Charge::fits(device, size)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    const size_t offset = kind == Kind::kDevice ? header_bytes(size) : 0;
    auto backing = Backing::create(offset + size);
    auto mapping = kind == Kind::kDevice ? Mapping::for_device(backing, kPageBytes)
                                         : Mapping::for_host(backing);
    if (!mapping) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *out = device_form(mapping->address()) + offset;
    Allocation& made =
        lasting<Allocations>().try_emplace(*out, kind, size, std::move(mapping)).first->second;
    if (kind == Kind::kDevice) {
        made.charge.emplace(device, size);
        made.header().serial = ++serial;
    }
    return CUDA_SUCCESS;
}

bool is_open(const Holder& holder) {
    const os::Handle copy =
        holder.process != 0 ? os::duplicate_from(holder.process, holder.object) : os::kNoHandle;
    if (copy != os::kNoHandle) {
        os::close(copy);
    }
    return copy != os::kNoHandle;
}

CUresult release(CUdeviceptr address, bool as_host_memory) {
    auto& all = lasting<Allocations>();
    const auto found = all.find(address);
    if (found == all.end() || found->second.kind == Kind::kImport ||
        (found->second.kind == Kind::kHost) != as_host_memory) {
        return forbidden("free of an address that starts no allocation of that kind");
    }
    if (const CUresult refused = check_no_capture()) {
        return refused;
    }
    finish_queued_work(primary_context(found->second.device));
    if (found->second.kind == Kind::kDevice && is_open(found->second.header().importer)) {
        misuse("free of memory that another process has open");
    }
    all.erase(found);
    return CUDA_SUCCESS;
}

} // namespace

CUdevice device_of_allocation(CUdeviceptr address) {
    const auto found = find_containing(address);
    return found != lasting<Allocations>().end() && found->second.kind == Kind::kDevice
               ? found->second.device
               : -1;
}

} // namespace test_driver

using namespace test_driver;

// For a test that has rightly left memory behind.
extern "C" TEST_DRIVER_EXPORT void testDriverFreeDeviceMemory() {
    const std::lock_guard lock(lasting<std::mutex>());
    std::erase_if(lasting<Allocations>(),
                  [](const auto& entry) { return entry.second.kind == Kind::kDevice; });
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
    return context_entry(__func__, [&] { return allocate(Kind::kDevice, bytesize, dptr); });
}

CUresult cuMemAllocManaged(CUdeviceptr* dptr, size_t bytesize, unsigned int flags) {
    return context_entry(__func__, [&] {
        const bool known = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
        return known ? allocate(Kind::kManaged, bytesize, dptr) : CUDA_ERROR_INVALID_VALUE;
    });
}

CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned int flags) {
    return context_entry(__func__, [&] {
        constexpr unsigned kKnownFlags =
            CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
        CUdeviceptr address = 0;
        const CUresult result = (flags & ~kKnownFlags) == 0
                                    ? allocate(Kind::kHost, bytesize, &address)
                                    : CUDA_ERROR_INVALID_VALUE;
        *pp = host_form(address);
        return result;
    });
}

CUresult cuMemFree(CUdeviceptr dptr) {
    return context_entry(__func__, [&] { return release(dptr, false); });
}

CUresult cuMemFreeHost(void* p) {
    return context_entry(__func__, [&] { return release(device_form(p), true); });
}

CUresult cuMemGetAddressRange(CUdeviceptr* pbase, size_t* psize, CUdeviceptr dptr) {
    return context_entry(__func__, [&] {
        const auto found = find_containing(dptr);
        if (found == lasting<Allocations>().end()) {
            return CUDA_ERROR_NOT_FOUND;
        }
        *pbase = found->first;
        *psize = found->second.size;
        return CUDA_SUCCESS;
    });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    return entry(__func__, [&] {
        const auto found = find_containing(ptr);
        const bool known = found != lasting<Allocations>().end();
        const CUdevice device = known ? found->second.device : device_of_page(ptr);
        const Kind kind = known ? found->second.kind : Kind::kDevice;
        const std::map<CUpointer_attribute, int> values{
            {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device},
            {CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
             known ? kind == Kind::kDevice : is_rdma_page(ptr)},
            {CU_POINTER_ATTRIBUTE_IS_MANAGED, kind == Kind::kManaged},
            {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
             kind == Kind::kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE}};
        if (device < 0 || !values.contains(attribute)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        *static_cast<int*>(data) = values.at(attribute);
        return CUDA_SUCCESS;
    });
}

// As on a GPU, the handle of an inner address names the whole allocation.
CUresult cuIpcGetMemHandle(CUipcMemHandle* pHandle, CUdeviceptr dptr) {
    return context_entry(__func__, [&] {
        const auto found = find_containing(dptr);
        if (found == lasting<Allocations>().end() || found->second.kind != Kind::kDevice) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        const Allocation& allocation = found->second;
        Exported exported{};
        exported.exporter.process = os::process_id();
        exported.exporter.object = allocation.mapping->backing()->handle();
        exported.serial = allocation.header().serial;
        exported.size = allocation.size;
        *pHandle = {};
        std::memcpy(pHandle->reserved, &exported, sizeof exported);
        return CUDA_SUCCESS;
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pdptr, CUipcMemHandle handle, unsigned int flags) {
    return context_entry(__func__, [&] {
        Exported exported{};
        std::memcpy(&exported, handle.reserved, sizeof exported);
        if (exported.exporter.process == os::process_id()) {
            return CUDA_ERROR_INVALID_CONTEXT;
        }
        auto mapping = Mapping::for_device(
            Backing::adopt(os::duplicate_from(exported.exporter.process, exported.exporter.object)),
            kPageBytes);
        if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS || !mapping) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        auto& header = *reinterpret_cast<Header*>(mapping->backing()->bytes());
        if (header.serial != exported.serial) {
            return CUDA_ERROR_INVALID_HANDLE;
        }
        // A second open in one process shares the first one's mapping.
        for (auto& [address, open] : lasting<Allocations>()) {
            if (open.kind == Kind::kImport && header.importer.process == os::process_id() &&
                header.importer.object == open.mapping->backing()->handle()) {
                ++open.opens;
                *pdptr = address;
                return CUDA_SUCCESS;
            }
        }
        header.importer = {os::process_id(), mapping->backing()->handle()};
        *pdptr = device_form(mapping->address()) + header_bytes(exported.size);
        lasting<Allocations>().try_emplace(*pdptr, Kind::kImport, exported.size,
                                           std::move(mapping));
        return CUDA_SUCCESS;
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr) {
    return context_entry(__func__, [&] {
        auto& all = lasting<Allocations>();
        const auto found = all.find(dptr);
        if (found == all.end() || found->second.kind != Kind::kImport) {
            return forbidden("close of an address that starts no import");
        }
        if (--found->second.opens == 0) {
            found->second.header().importer = {};
            all.erase(found);
        }
        return CUDA_SUCCESS;
    });
}
