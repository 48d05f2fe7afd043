// The Level Zero loader's entry points, and their results as ours.
#pragma once

#include "provider/gpu_driver.hpp"
#include "provider/gpu_provider.hpp"
#include "provider/level_zero/api.hpp"

namespace umf::level_zero {

using Place = GpuPlace<ze_context_handle_t, ze_device_handle_t>;

// clang-format off
#define UMF_ZE_REQUIRED_CALLS(X) \
    X(zeDeviceGetProperties) X(zeMemAllocHost) X(zeMemAllocDevice) X(zeMemAllocShared) \
    X(zeMemFree) X(zeMemGetAllocProperties) X(zeMemGetIpcHandle) X(zeMemOpenIpcHandle) \
    X(zeMemCloseIpcHandle) X(zeContextMakeMemoryResident) X(zeContextEvictMemory)

// These may be NULL.
#define UMF_ZE_OPTIONAL_CALLS(X) \
    X(zeMemFreeExt) X(zeMemPutIpcHandle) X(zeMemGetAddressRange) X(zeDriverGet) \
    X(zeDriverGetExtensionProperties) X(zeDeviceGet) X(zeDeviceGetCacheProperties) \
    X(zeDeviceGetExternalMemoryProperties) X(zeCommandListCreateImmediate) X(zeCommandListDestroy) \
    X(zeCommandListAppendMemoryFill) X(zeCommandListAppendMemoryCopy) X(zeEventQueryStatus) \
    X(zeEventHostSynchronize)
// clang-format on

struct Loader {
    static Result<const Loader*> get();
    static const char* library_name();
    void bind(EntryPoints& entry_points);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define UMF_ZE_MEMBER(name) decltype(&::name) name;
    UMF_ZE_REQUIRED_CALLS(UMF_ZE_MEMBER)
    UMF_ZE_OPTIONAL_CALLS(UMF_ZE_MEMBER)
};

// Makes a failure the thread's native error and last-error text. `action` is what was attempted.
umf_result_t check(ze_result_t result, const char* action);

// The calling thread's latest failure.
int32_t last_native_result();

} // namespace umf::level_zero
