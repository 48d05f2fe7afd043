/** @file
 *  Options for each provider, for the constructor of umfx::provider. What is left empty keeps
 *  the C API's default, and that API documents each setting. */
#ifndef UMFX_CPP_PROVIDERS_HPP
#define UMFX_CPP_PROVIDERS_HPP

#include <umf/ext/cpp/core.hpp>
#include <umf/ext/cuda.h>
#include <umf/ext/huge_pages.h>
#include <umf/ext/persistence.h>
#include <umf/ext/proxy.h>
#include <umf/providers/provider_devdax_memory.h>
#include <umf/providers/provider_file_memory.h>
#include <umf/providers/provider_fixed_memory.h>
#include <umf/providers/provider_level_zero.h>

#include <vector>

namespace umfx {

/** The operating system's memory. */
struct os_options {
    std::optional<umf_memory_visibility_t> visibility =
        {};                                  ///< ::UMF_MEM_MAP_SHARED makes blocks exportable.
    std::optional<unsigned> protection = {}; ///< A set of `UMF_PROTECTION_*` bits.
    std::string shm_name = {};               ///< Of the shared object; none by default.
    std::optional<umf_numa_mode_t> numa_mode = {}; ///< How pages are placed on `numa_nodes`.
    std::vector<unsigned> numa_nodes = {};         ///< For that mode.
    std::optional<std::size_t> part_size = {};     ///< The stripe of an interleaving.
    std::vector<umf_numa_split_partition_t> partitions = {}; ///< For a split.
    std::optional<umfx_huge_pages_t> huge_pages = {};        ///< Their kind.
    std::optional<bool> copy_on_fork = {}; ///< A forked child gets a copy of shared memory.
    std::string scratch_folder = {};       ///< For a nameless file to hold the memory.
    std::string name = {};                 ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() { return umfOsMemoryProviderOps(); }
    auto params() const {
        detail::settings<umf_os_memory_provider_params_handle_t, umfOsMemoryProviderParamsDestroy>
            made(umfOsMemoryProviderParamsCreate);
        made.set(umfOsMemoryProviderParamsSetVisibility, visibility);
        made.set(umfOsMemoryProviderParamsSetProtection, protection);
        made.set(umfOsMemoryProviderParamsSetNumaMode, numa_mode);
        made.set(umfOsMemoryProviderParamsSetPartSize, part_size);
        made.set(umfxOsMemoryProviderParamsSetHugePages, huge_pages);
        made.set(umfxOsMemoryProviderParamsSetCopyOnFork, copy_on_fork);
        made.set_list(umfOsMemoryProviderParamsSetNumaList, numa_nodes);
        made.set_list(umfOsMemoryProviderParamsSetPartitions, partitions);
        made.set_text(umfOsMemoryProviderParamsSetShmName, shm_name);
        made.set_text(umfxOsMemoryProviderParamsSetScratchFolder, scratch_folder);
        made.set_text(umfOsMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** A file, on a disk or on persistent memory. */
struct file_options {
    std::string path; ///< A missing file is created.
    std::optional<umf_memory_visibility_t> visibility =
        {};                                  ///< ::UMF_MEM_MAP_SHARED makes blocks exportable.
    std::optional<unsigned> protection = {}; ///< A set of `UMF_PROTECTION_*` bits.
    std::string name = {};                   ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() { return umfFileMemoryProviderOps(); }
    auto params() const {
        detail::settings<umf_file_memory_provider_params_handle_t,
                         umfFileMemoryProviderParamsDestroy>
            made(umfFileMemoryProviderParamsCreate, path.c_str());
        made.set(umfFileMemoryProviderParamsSetVisibility, visibility);
        made.set(umfFileMemoryProviderParamsSetProtection, protection);
        made.set_text(umfFileMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** A DAX device. */
struct devdax_options {
    std::string path;                        ///< Such as `/dev/dax0.0`.
    std::size_t size = 0;                    ///< The bytes to use.
    std::optional<unsigned> protection = {}; ///< A set of `UMF_PROTECTION_*` bits.
    std::string name = {};                   ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() { return umfDevDaxMemoryProviderOps(); }
    auto params() const {
        detail::settings<umf_devdax_memory_provider_params_handle_t,
                         umfDevDaxMemoryProviderParamsDestroy>
            made(umfDevDaxMemoryProviderParamsCreate, path.c_str(), size);
        made.set(umfDevDaxMemoryProviderParamsSetProtection, protection);
        made.set_text(umfDevDaxMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** Memory of the caller's. */
struct fixed_options {
    void* memory = nullptr; ///< Must outlive the provider.
    std::size_t size = 0;   ///< In bytes.
    std::string name = {};  ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() { return umfFixedMemoryProviderOps(); }
    auto params() const {
        detail::settings<umf_fixed_memory_provider_params_handle_t,
                         umfFixedMemoryProviderParamsDestroy>
            made(umfFixedMemoryProviderParamsCreate, memory, size);
        made.set_text(umfFixedMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** CUDA memory in a context of the caller's. cuda_provider() needs none. */
struct cuda_options {
    std::optional<void*> context = {}; ///< A `CUcontext`; the calling thread's by default.
    std::optional<int> device = {};    ///< That context's device.
    umf_usm_memory_type_t memory_type = UMF_MEMORY_TYPE_DEVICE; ///< Where the memory lives.
    std::optional<unsigned> alloc_flags = {}; ///< For the driver's allocation calls.
    std::optional<std::size_t> virtual_memory =
        {};                ///< Turns that mode on; 0 for its default range.
    std::string name = {}; ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() { return umfCUDAMemoryProviderOps(); }
    auto params() const {
        detail::settings<umf_cuda_memory_provider_params_handle_t,
                         umfCUDAMemoryProviderParamsDestroy>
            made(umfCUDAMemoryProviderParamsCreate);
        made.set(umfCUDAMemoryProviderParamsSetContext, context);
        made.set(umfCUDAMemoryProviderParamsSetDevice, device);
        made.set(umfCUDAMemoryProviderParamsSetMemoryType, std::optional(memory_type));
        made.set(umfCUDAMemoryProviderParamsSetAllocFlags, alloc_flags);
        made.set(umfxCUDAMemoryProviderParamsSetVirtualMemory, virtual_memory);
        made.set_text(umfCUDAMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** Level Zero memory. */
struct level_zero_options {
    ze_context_handle_t context = nullptr;                      ///< Must outlive the provider.
    std::optional<ze_device_handle_t> device = {};              ///< None for host memory.
    umf_usm_memory_type_t memory_type = UMF_MEMORY_TYPE_DEVICE; ///< Where the memory lives.
    std::vector<ze_device_handle_t> resident_devices = {}; ///< Where allocations are made resident.
    std::optional<umf_level_zero_memory_provider_free_policy_t> free_policy =
        {};                                      ///< Whether a free waits.
    std::optional<uint32_t> device_ordinal = {}; ///< Which of the device's memories.
    std::string name = {};                       ///< For statistics and control paths.

    /// @cond
    static const umf_memory_provider_ops_t* provider_ops() {
        return umfLevelZeroMemoryProviderOps();
    }
    auto params() const {
        detail::settings<umf_level_zero_memory_provider_params_handle_t,
                         umfLevelZeroMemoryProviderParamsDestroy>
            made(umfLevelZeroMemoryProviderParamsCreate);
        made.set(umfLevelZeroMemoryProviderParamsSetContext, std::optional(context));
        made.set(umfLevelZeroMemoryProviderParamsSetDevice, device);
        made.set(umfLevelZeroMemoryProviderParamsSetMemoryType, std::optional(memory_type));
        made.set(umfLevelZeroMemoryProviderParamsSetFreePolicy, free_policy);
        made.set(umfLevelZeroMemoryProviderParamsSetDeviceOrdinal, device_ordinal);
        made.set_list(umfLevelZeroMemoryProviderParamsSetResidentDevices, resident_devices);
        made.set_text(umfLevelZeroMemoryProviderParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** Creates the recommended provider for a GPU, as umfxCUDAMemoryProviderCreate() does.
 *  @param device its ordinal
 *  @return the provider */
inline provider cuda_provider(int device = 0) {
    return provider(
        detail::result_of<umf_memory_provider_handle_t>(umfxCUDAMemoryProviderCreate, device));
}

} // namespace umfx

#endif
