// Reserved ranges, physical allocations, their mappings and their shareable handles.
#include "core/control.h"
#include "driver.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

namespace test_driver {
namespace {

struct Physical {
    Physical(std::shared_ptr<Backing> backing, CUdevice device, const char* kind)
        : backing(std::move(backing)), device(device), counted(kind) {}

    std::shared_ptr<Backing> backing;
    CUdevice device;
    // None for an import, which can't be exported again.
    unsigned shareable_as = CU_MEM_HANDLE_TYPE_NONE;
    bool rdma = false;
    std::optional<Charge> charge;
    Counted counted;
};

struct Range {
    Range(std::unique_ptr<Reservation> reservation, size_t size)
        : reservation(std::move(reservation)), size(size) {}

    std::unique_ptr<Reservation> reservation;
    size_t size;
    Counted counted{"reservation"};
};

// A mapping keeps its physical memory alive after the handle is released.
struct Mapped {
    Mapped(CUdeviceptr address, std::shared_ptr<Physical> memory)
        : physical(std::move(memory)), mapping(host_form(address), physical->backing) {}

    std::shared_ptr<Physical> physical;
    size_t size = physical->backing->size();
    Mapping mapping;
    std::array<CUmemAccess_flags, kDeviceCount> access{};
    Counted counted{"mapping"};
};

using Handles = std::map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>>;
using Ranges = std::map<CUdeviceptr, Range>;
using Mappings = std::map<CUdeviceptr, Mapped>;

template <class Map>
typename Map::value_type* containing(CUdeviceptr address) {
    auto& map = lasting<Map>();
    auto found = map.upper_bound(address);
    if (found == map.begin()) {
        return nullptr;
    }
    --found;
    return address - found->first < found->second.size ? &*found : nullptr;
}

bool overlaps_mapping(CUdeviceptr address, size_t size) {
    const auto next = lasting<Mappings>().lower_bound(address);
    return containing<Mappings>(address) != nullptr ||
           (next != lasting<Mappings>().end() && next->first < address + size);
}

// Visits the mappings of a range, which must be made of whole ones.
template <class Visit>
CUresult for_whole_mappings(CUdeviceptr address, size_t size, Visit visit) {
    auto& all = lasting<Mappings>();
    CUdeviceptr end = address;
    while (end < address + size && all.count(end) != 0) {
        end += all.at(end).size;
    }
    if (size == 0 || end != address + size) {
        return forbidden("the range is not made of whole mappings");
    }
    for (auto next = all.find(address); next != all.end() && next->first < end;) {
        visit(next++);
    }
    return CUDA_SUCCESS;
}

CUmemGenericAllocationHandle new_handle(std::shared_ptr<Physical> physical) {
    static CUmemGenericAllocationHandle last;
    lasting<Handles>().emplace(++last, std::move(physical));
    return last;
}

bool names_device(const CUmemLocation& location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(location.id);
}

bool offers(CUdevice device, const CUmemAllocationProp& prop) {
    // CU_MEM_HANDLE_TYPE_FABRIC and its attribute, which the headers of CUDA 12.0 lack.
    constexpr std::pair<unsigned, int> kFabric{8, 128};
    constexpr std::pair<unsigned, int> kTypes[] = {
        {CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
         CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED},
        {CU_MEM_HANDLE_TYPE_WIN32, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED},
        {CU_MEM_HANDLE_TYPE_WIN32_KMT, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED},
        kFabric};
    for (const auto& [type, attribute] : kTypes) {
        if ((prop.requestedHandleTypes & type) != 0 &&
            device_attribute(device, static_cast<CUdevice_attribute>(attribute)) == 0) {
            return false;
        }
    }
    return prop.allocFlags.gpuDirectRDMACapable == 0 ||
           device_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) !=
               0;
}

} // namespace

CUdevice device_of_page(CUdeviceptr address) {
    const auto* found = containing<Mappings>(address);
    return found != nullptr ? found->second.physical->device : -1;
}

bool is_rdma_page(CUdeviceptr address) {
    const auto* found = containing<Mappings>(address);
    return found != nullptr && found->second.physical->rdma;
}

bool pages_admit(CUdevice device, CUdeviceptr address, size_t size) {
    for (auto page = address - address % kPageBytes; page < address + size; page += kPageBytes) {
        const auto* found = containing<Mappings>(page);
        if (found != nullptr && found->second.access.at(static_cast<size_t>(device)) !=
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
            return false;
        }
    }
    return true;
}

bool check_access(CUdevice device, CUdeviceptr address, size_t size) {
    const CUdevice home = device_of_allocation(address);
    const bool allowed = is_mapped(host_form(address), size) &&
                         pages_admit(device, address, size) &&
                         (home < 0 || home == device || primary_context(device)->reaches_peer);
    if (!allowed) {
        misuse("the device touched memory that is not mapped for it");
    }
    return allowed;
}

} // namespace test_driver

using namespace test_driver;

// For a test that has made a release fail. Mappings stay, since an unmapping can be repeated.
extern "C" TEST_DRIVER_EXPORT void testDriverFreeVirtualMemory() {
    const std::lock_guard lock(lasting<std::mutex>());
    lasting<Handles>().clear();
    lasting<Ranges>().clear();
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* prop,
                                       CUmemAllocationGranularity_flags /*option*/) {
    return entry(__func__, [&] {
        if (prop->type != CU_MEM_ALLOCATION_TYPE_PINNED || !names_device(prop->location)) {
            return CUDA_ERROR_INVALID_DEVICE;
        }
        *granularity = kPageBytes;
        return CUDA_SUCCESS;
    });
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t alignment, CUdeviceptr /*addr*/,
                             unsigned long long /*flags*/) {
    return entry(__func__, [&] {
        if (size == 0 || size % kPageBytes != 0) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        auto reservation = Reservation::create(size, std::max(alignment, kPageBytes));
        if (!reservation) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        *ptr = device_form(reservation->address());
        lasting<Ranges>().try_emplace(*ptr, std::move(reservation), size);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    return entry(__func__, [&] {
        const auto found = lasting<Ranges>().find(ptr);
        if (found == lasting<Ranges>().end() || found->second.size != size ||
            overlaps_mapping(ptr, size)) {
            return forbidden("release of a range that is not one whole, unmapped reservation");
        }
        lasting<Ranges>().erase(found);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* prop, unsigned long long /*flags*/) {
    return entry(__func__, [&] {
        if (size == 0 || size % kPageBytes != 0 || !names_device(prop->location)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        const CUdevice device = prop->location.id;
        if (!offers(device, *prop)) {
            return CUDA_ERROR_NOT_SUPPORTED;
        }
        if (const CUresult refused = check_no_capture()) {
            return refused;
        }
        auto backing = Charge::fits(device, size) ? Backing::create(size) : nullptr;
        if (!backing) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        auto physical = std::make_shared<Physical>(std::move(backing), device, "memory");
        physical->charge.emplace(device, size);
        physical->shareable_as = prop->requestedHandleTypes;
        physical->rdma = prop->allocFlags.gpuDirectRDMACapable != 0;
        *handle = new_handle(std::move(physical));
        return CUDA_SUCCESS;
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return entry(__func__, [&] {
        return lasting<Handles>().erase(handle) != 0 ? CUDA_SUCCESS
                                                     : forbidden("release of an unknown handle");
    });
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long /*flags*/) {
    return entry(__func__, [&] {
        const auto physical = lasting<Handles>().find(handle);
        const auto* range = containing<Ranges>(ptr);
        if (physical == lasting<Handles>().end() || range == nullptr || ptr % kPageBytes != 0 ||
            ptr + size > range->first + range->second.size || overlaps_mapping(ptr, size)) {
            return forbidden("mapping of an unknown handle, or at an unsuitable address");
        }
        if (offset != 0 || size != physical->second->backing->size()) {
            return CUDA_ERROR_NOT_SUPPORTED;
        }
        lasting<Mappings>().try_emplace(ptr, ptr, physical->second);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc, size_t count) {
    return entry(__func__, [&] {
        const auto sound = [](const auto& one) { return names_device(one.location); };
        if (count == 0 || !std::all_of(desc, desc + count, sound)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        return for_whole_mappings(ptr, size, [&](Mappings::iterator mapped) {
            std::for_each(desc, desc + count, [&](const CUmemAccessDesc& one) {
                mapped->second.access.at(static_cast<size_t>(one.location.id)) = one.flags;
            });
        });
    });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr ptr) {
    return entry(__func__, [&] {
        const auto* found = containing<Mappings>(ptr);
        if (found == nullptr || !names_device(*location)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        *flags = found->second.access.at(static_cast<size_t>(location->id));
        return CUDA_SUCCESS;
    });
}

// Like the real one, it does not wait for queued work.
CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    return entry(__func__, [&] {
        return for_whole_mappings(
            ptr, size, [](Mappings::iterator mapped) { lasting<Mappings>().erase(mapped); });
    });
}

CUresult cuMemExportToShareableHandle(void* shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long /*flags*/) {
    return entry(__func__, [&] {
        const auto found = lasting<Handles>().find(handle);
        if (found == lasting<Handles>().end() || (found->second->shareable_as & handleType) == 0) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        if (handleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            handleType != CU_MEM_HANDLE_TYPE_WIN32) {
            return CUDA_ERROR_NOT_SUPPORTED;
        }
        const os::Handle copy = os::duplicate(found->second->backing->handle());
        if (copy == os::kNoHandle) {
            return CUDA_ERROR_OPERATING_SYSTEM;
        }
        if (handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
            *static_cast<int*>(shareableHandle) = static_cast<int>(copy);
        } else {
            *static_cast<os::Handle*>(shareableHandle) = copy;
        }
        return CUDA_SUCCESS;
    });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* osHandle,
                                        CUmemAllocationHandleType /*shHandleType*/) {
    return context_entry(__func__, [&] {
        auto backing = Backing::adopt(os::duplicate(reinterpret_cast<os::Handle>(osHandle)));
        if (!backing) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        *handle = new_handle(
            std::make_shared<Physical>(std::move(backing), current_context()->device, "import"));
        return CUDA_SUCCESS;
    });
}
